package server

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/remit/remit/internal/identity"
)

// A client certificate is shown once for each connection, so connections are made to end in time
// for a renewed one to be shown.
const maxCertifiedAge = 5 * time.Minute

const (
	// certificateKey carries the HTTP port's client certificate over the inner connection: its SPIFFE id,
	// then its expiry. No HTTP header can set this key, and the gRPC port never reads it.
	certificateKey = "remit-certificate"
	innerNetwork   = "bufconn"
)

func forwardCertificate(r *http.Request) metadata.MD {
	c := identity.ClientCertificate(r.TLS)
	if c == nil {
		return nil
	}
	return metadata.MD{certificateKey: {c.SPIFFEID, strconv.FormatInt(c.Expires.Unix(), 10)}}
}

// certificate is the verified client certificate of a call, or nil.
func certificate(ctx context.Context) *identity.Certificate {
	from, ok := peer.FromContext(ctx)
	if !ok {
		return nil
	}
	if info, ok := from.AuthInfo.(credentials.TLSInfo); ok {
		return identity.ClientCertificate(&info.State)
	}
	values := metadata.ValueFromIncomingContext(ctx, certificateKey)
	if from.Addr.Network() != innerNetwork || len(values) != 2 {
		return nil
	}
	expires, _ := strconv.ParseInt(values[1], 10, 64) // zero has expired
	return &identity.Certificate{SPIFFEID: values[0], Expires: time.Unix(expires, 0)}
}

// closeBeforeExpiry ends an HTTP connection whose client certificate is near its end.
func closeBeforeExpiry(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := identity.ClientCertificate(r.TLS); c != nil && time.Until(c.Expires) < maxCertifiedAge {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
