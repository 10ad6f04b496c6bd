package mcp

import (
	"context"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/client"
)

// listeningRevision is the first in which a client of a stateless server can ask to hear of changes.
const listeningRevision = "2026-07-28"

// Handler serves stateless streamable HTTP, to requests that have been signed in and bounded in size.
// credential gives all the metadata that a request's calls carry. Clients that only listen are let go
// once stopping is done.
func Handler(stopping context.Context, conn grpc.ClientConnInterface, credential func(*http.Request) metadata.MD) http.Handler {
	return newAPI(conn).handler(stopping, credential)
}

func (a api) handler(stopping context.Context, credential func(*http.Request) metadata.MD) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := a
		if text := r.URL.Query().Get("wait"); text != "" {
			var err error
			a.wait, err = ParseWait(text)
			if err != nil {
				http.Error(w, "wait: "+err.Error(), http.StatusBadRequest)
				return
			}
		}
		ctx, hangUp := context.WithCancel(metadata.NewOutgoingContext(r.Context(), credential(r)))
		defer hangUp()
		// A server of its own keeps what is announced to one caller from all others.
		server := a.server(r.Header.Get("Mcp-Protocol-Version") >= listeningRevision)
		events := &eventWriter{ResponseWriter: w}
		defer events.finish()
		server.AddSendingMiddleware(events.carryNotices)
		before(server, "subscriptions/listen", func(context.Context) {
			version := a.version(ctx)
			go func() {
				defer hangUp()
				defer context.AfterFunc(stopping, hangUp)()
				a.announceChanges(ctx, server, version, signedOut)
			}()
		})
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: -1,
			// It would refuse a proxy on the same machine, and a page that rebinds a name has no credential.
			DisableLocalhostProtection: true,
		}).ServeHTTP(events, r.WithContext(ctx))
	})
}

func signedOut(err error) bool { return client.AsCallError(err).Code == codes.Unauthenticated }
