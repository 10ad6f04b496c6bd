package grpcconn_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var env = connector.Envelope{IntentID: "int_1", Action: "do", Attempt: 2}

func payload(text string) connector.Request {
	return &grpcconn.Request{Payload: text}
}

// target does as each payload says.
type target struct {
	remitv1.UnimplementedTargetServiceServer
	server  *grpc.Server
	ended   <-chan struct{}
	applied atomic.Int64
}

func (s *target) Apply(ctx context.Context, r *remitv1.ApplyRequest) (*remitv1.ApplyResponse, error) {
	s.applied.Add(1)
	credential := metadata.ValueFromIncomingContext(ctx, "authorization")[0]
	switch r.Payload {
	case "error":
		return nil, status.Error(codes.InvalidArgument, credential)
	case "huge":
		return &remitv1.ApplyResponse{Outcome: 1, Result: strings.Repeat("1", connector.MaxReplyBytes+1)}, nil
	case "die":
		go s.server.Stop()
		<-s.ended // whatever it returned sooner might still get out
	}
	outcome := remitv1.ApplyOutcome(remitv1.ApplyOutcome_value["APPLY_OUTCOME_"+r.Payload])
	return &remitv1.ApplyResponse{Outcome: outcome, Result: r.IntentId + " " + credential, RetryAfter: durationpb.New(time.Duration(r.Attempt))}, nil
}

func (s *target) Readback(_ context.Context, r *remitv1.ReadbackRequest) (*remitv1.ReadbackResponse, error) {
	return &remitv1.ReadbackResponse{Records: strings.Fields(r.Payload), NextPageToken: r.PageToken}, nil
}

func listen(t *testing.T, settings connector.TLS) (net.Listener, connector.Connector) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	c := connector.Target{Timeout: time.Minute, Kind: &grpcconn.Target{
		Address: listener.Addr().String(), Metadata: map[string]string{"Authorization": "Bearer ${TOKEN}"}, TLS: settings,
	}}.Connect(conntest.Env(map[string]string{"TOKEN": "the-target's-token"}))
	t.Cleanup(c.Close)
	return listener, c
}

func serve(t *testing.T, settings connector.TLS, options ...grpc.ServerOption) (*target, connector.Connector) {
	listener, c := listen(t, settings)
	s := &target{server: grpc.NewServer(options...), ended: t.Context().Done()}
	remitv1.RegisterTargetServiceServer(s.server, s)
	go func() { _ = s.server.Serve(listener) }()
	t.Cleanup(s.server.Stop)
	return s, c
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	s, c := serve(t, connector.TLS{})
	for _, outcome := range []intent.Outcome{"succeeded", "processing", "failed", "refused", "retry", "unknown"} {
		reply := c.Send(t.Context(), env, payload(strings.ToUpper(string(outcome))))
		if reply.Outcome != outcome || string(reply.Body) != `"int_1 Bearer [redacted]"` || reply.RetryAfter != 2 {
			t.Errorf("%s: %+v, %s", outcome, reply, reply.Body)
		}
	}
	for _, fault := range []string{"error", "huge"} {
		if r := c.Send(t.Context(), env, payload(fault)); r.Outcome != intent.OutcomeUnknown || r.Answered || !r.ServerError || bytes.Contains(r.Body, []byte("token")) {
			t.Errorf("%+v, %s", r, r.Body)
		}
	}
	conntest.Expect(t, c.Send(t.Context(), connector.Envelope{Address: "elsewhere:1"}, payload("")), intent.OutcomeRefused, "address has changed")
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	conntest.Expect(t, c.Send(late, env, payload("")), intent.OutcomeRetry, "not sent")
	if s.applied.Load() != 8 {
		t.Errorf("8 attempts made %d calls", s.applied.Load())
	}
}

func TestAProxysErrorIsAServerError(t *testing.T) {
	t.Parallel()
	listener, c := listen(t, connector.TLS{})
	proxy := &http.Server{Protocols: new(http.Protocols), ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "upstream timed out", http.StatusGatewayTimeout)
	})}
	proxy.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = proxy.Serve(listener) }()
	defer proxy.Close()
	if r := c.Send(t.Context(), env, payload("SUCCEEDED")); r.Outcome != intent.OutcomeUnknown || !r.ServerError {
		t.Errorf("%+v", r)
	}
}

func TestBrokenConnectionIsUnknownAndNoneIsRetry(t *testing.T) {
	t.Parallel()
	_, c := serve(t, connector.TLS{})
	reply := c.Send(t.Context(), env, payload("die"))
	if reply.Outcome != intent.OutcomeUnknown || reply.ServerError {
		t.Errorf("%+v", reply)
	}
	listener, c := listen(t, connector.TLS{})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	conntest.Expect(t, c.Send(t.Context(), env, payload("")), intent.OutcomeRetry, "connecting")
}

func TestRefusedStreamIsNotSentAgain(t *testing.T) {
	t.Parallel()
	listener, c := listen(t, connector.TLS{})
	var requests atomic.Int64
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				requests.Add(1)
				_ = framer.WriteRSTStream(data.StreamID, http2.ErrCodeRefusedStream)
			}
		}
	}()
	conntest.Expect(t, c.Send(t.Context(), env, payload("{}")), intent.OutcomeUnknown, "")
	if requests.Load() != 1 {
		t.Errorf("one attempt made %d requests", requests.Load())
	}
}

func TestReadAndFence(t *testing.T) {
	t.Parallel()
	_, c := serve(t, connector.TLS{})
	for request, want := range map[grpcconn.Request]string{
		{}:                                     `{"records":[],"next_page_token":""}`,
		{Payload: `{"a":1} 2`, PageToken: "p"}: `{"records":[{"a":1},2],"next_page_token":"p"}`,
		{Payload: `1,2`}:                       "",
	} {
		if reply, err := c.Read(t.Context(), env, &request); string(reply.Body) != want || (err != nil) != (want == "") {
			t.Errorf("%v: %s, %v", request, reply.Body, err)
		}
	}
	if err := c.Fence(t.Context(), env, nil); err == nil || !strings.Contains(err.Error(), "Unimplemented") {
		t.Errorf("a target with no fence: %v", err)
	}
	if _, err := c.Read(t.Context(), connector.Envelope{Address: "elsewhere:1"}, payload("")); !errors.Is(err, connector.ErrMoved) {
		t.Errorf("a target that moved: %v", err)
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	client, server := conntest.MutualTLS(t)
	stranger, _ := conntest.MutualTLS(t)
	for settings, want := range map[connector.TLS]intent.Outcome{
		client: intent.OutcomeSucceeded, stranger: intent.OutcomeRetry, {CA: client.CA}: intent.OutcomeRetry,
	} {
		_, c := serve(t, settings, grpc.Creds(credentials.NewTLS(server)))
		conntest.Expect(t, c.Send(t.Context(), env, payload("SUCCEEDED")), want, "")
	}
}
