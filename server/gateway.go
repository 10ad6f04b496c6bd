package server

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/telemetry"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
	"github.com/remit/remit/server/mcp"
)

const (
	innerBuffer = 1 << 20
	// innerWorkers keep their grown stacks, as streamWorkers do.
	innerWorkers = 16
)

// startHTTP serves the HTTP port. Its API calls go through a gRPC connection in memory, so they meet
// the same guard as any other.
func (s *Server) startHTTP(ctx context.Context) (err error) {
	pipe := bufconn.Listen(innerBuffer)
	s.innerConn, err = grpc.NewClient("passthrough:///remit",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.ForceCodecV2(newCodec())),
		grpc.WithUnaryInterceptor(s.room.meterAnswer), grpc.WithChainStreamInterceptor(addHeartbeats, s.room.meterStream),
		// A window that grew would fill with what a slow reader has not taken.
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
	)
	if err != nil {
		return err
	}
	handler, err := s.routes(ctx)
	if err != nil {
		return errors.Join(err, s.innerConn.Close())
	}
	s.inner = s.newGRPC(grpc.NumStreamWorkers(innerWorkers), grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow))
	s.http = &http.Server{
		Handler:           closeBeforeExpiry(limitSending(handler)),
		MaxHeaderBytes:    maxHeaderBytes,
		TLSConfig:         s.config.TLS.Clone(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.serve("inner gRPC", func() error { return s.inner.Serve(pipe) })
	s.serve("HTTP", func() error {
		if s.config.TLS != nil {
			return s.http.ServeTLS(s.httpListener, "", "")
		}
		return s.http.Serve(s.httpListener)
	})
	return nil
}

func (s *Server) routes(ctx context.Context) (http.Handler, error) {
	gateway := runtime.NewServeMux(
		// The default drops unknown fields, and a misspelt limit must not be dropped.
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{UnmarshalOptions: protojson.UnmarshalOptions{}}),
		// Of a request, only Authorization, which the gateway always passes on, and what forwarded gives reach the API.
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithMetadata(forwarded),
		runtime.WithErrorHandler(explainBadJSON),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
	)
	err := errors.Join(
		remitv1.RegisterIntentServiceHandler(ctx, gateway, s.innerConn),
		remitv1.RegisterAuthorityServiceHandler(ctx, gateway, s.innerConn),
		remitv1.RegisterExchangeServiceHandler(ctx, gateway, s.innerConn),
		remitv1.RegisterIdentityServiceHandler(ctx, gateway, s.innerConn),
		remitv1.RegisterAuditServiceHandler(ctx, gateway, s.innerConn),
		remitv1.RegisterReviewServiceHandler(ctx, gateway, s.innerConn),
	)
	mux := http.NewServeMux()
	// A browser shows its client certificate for any site's form.
	sameOrigin := http.NewCrossOriginProtection()
	sameOriginAPI := http.NewCrossOriginProtection()
	sameOriginAPI.SetDenyHandler(http.HandlerFunc(refuseCrossOrigin))
	mux.Handle("POST /{service}/{method}", sameOriginAPI.Handler(s.admitAPI(gateway)))
	mux.Handle("/mcp", sameOrigin.Handler(s.admitJSON(mcp.Handler(s.replica.UntilDrain(), s.innerConn, credential), s.refuseAsMCP)))
	s.routeResourceMetadata(mux)
	mux.HandleFunc("GET /openapi.json", serveOpenAPI)
	mux.HandleFunc("GET /healthz", health{}.serveAlive)
	mux.HandleFunc("GET /readyz", health{replica: s.replica}.serveReady)
	mux.Handle("/", s.admitConsole(console.New(s.innerConn, s.replica.Sessions, s.config.Keys, s.config.PublicURL)))
	return mux, err
}

// explainBadJSON gives a reason to the gateway's own refusal of a request that it cannot read, as all of Remit's have.
func explainBadJSON(ctx context.Context, mux *runtime.ServeMux, marshaler runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	if refused := status.Convert(err); refused.Code() == codes.InvalidArgument && len(refused.Details()) == 0 {
		err = statusOf(refusal.New(refusal.Invalid, refusal.InvalidRequest, "%s", refused.Message()))
	}
	runtime.DefaultHTTPErrorHandler(ctx, mux, marshaler, w, r, err)
}

var errCrossOrigin = refusal.New(refusal.Forbidden, refusal.CrossOrigin,
	"a cross-origin request from a browser is refused; call Remit from your server, or serve the page from Remit's origin")

// refuseCrossOrigin answers with a status, as every other refusal of the API does. The library's is plain text.
func refuseCrossOrigin(w http.ResponseWriter, r *http.Request) {
	code, body := refuseAsGateway(r, status.Convert(statusOf(errCrossOrigin)), w.Header())
	answerUnread(w, r, code, body)
}

// credential is all the metadata of an HTTP request's calls.
func credential(r *http.Request) metadata.MD {
	return metadata.Join(forwarded(r.Context(), r), metadata.MD{"authorization": r.Header.Values("Authorization")})
}

// forwarded is the metadata that an HTTP request's calls carry: its certificate, and its trace if that is well formed.
func forwarded(ctx context.Context, r *http.Request) metadata.MD {
	propagator := telemetry.Propagator()
	trace := propagation.MapCarrier{}
	propagator.Inject(propagator.Extract(ctx, propagation.HeaderCarrier(r.Header)), trace)
	return metadata.Join(forwardCertificate(r), metadata.New(trace))
}
