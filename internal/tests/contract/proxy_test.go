package contract

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// proxy stands before both of a server's ports, so that a fault means the same in gRPC and in JSON.
type proxy struct {
	*httptest.Server
	grpc, json http.Handler

	mu sync.Mutex
	// faults are for the next requests. One that ends in "..." is also for all after it.
	faults []string
	seen   int
}

// exchange is one request on its way through the proxy.
type exchange struct {
	*proxy
	w http.ResponseWriter
	r *http.Request
}

var faults = map[string]func(exchange){
	"pass":         func(e exchange) { e.pass(e.w) },
	"lose-request": func(e exchange) { e.hangUp() },
	"lose-reply":   func(e exchange) { e.act().hangUp() },
	"go-away":      func(e exchange) { e.act().Listener.Close(); e.hangUp() },
	"cut-reply":    func(e exchange) { e.pass(cutter{e.w, e, 2}) },
	"break-stream": func(e exchange) { e.pass(cutter{e.w, e, 1}) },
	"drop-token":   func(e exchange) { e.r.Header.Del("Authorization"); e.pass(e.w) },
	"bad-gateway":  func(e exchange) { e.act().page(http.StatusBadGateway) },
	"forbidden":    func(e exchange) { e.act().page(http.StatusForbidden) },
	"misdirected":  func(e exchange) { e.act().page(http.StatusMisdirectedRequest) },
	"too-many":     func(e exchange) { e.act().page(http.StatusTooManyRequests) },
	"login-page":   func(e exchange) { e.act().page(http.StatusOK) },
	"redirect":     func(e exchange) { http.Redirect(e.w, e.r, e.r.URL.Path, http.StatusTemporaryRedirect) },
	"bare-refusal": func(e exchange) { e.act().fail(codes.InvalidArgument, "", "", 0) },
	"other-domain": func(e exchange) { e.act().fail(codes.PermissionDenied, "mesh", "DENIED", 0) },
	"internal":     func(e exchange) { e.act().fail(codes.Internal, "remit", "INTERNAL", 0) },
	"no-database":  func(e exchange) { e.act().fail(codes.Unavailable, "remit", "DATABASE_UNAVAILABLE", 0) },
	"overloaded":   func(e exchange) { e.fail(codes.ResourceExhausted, "remit", "OVERLOADED", 10*time.Millisecond) },
	"come-back":    func(e exchange) { e.fail(codes.ResourceExhausted, "remit", "RATE_LIMITED", time.Hour) },
	"empty-reply":  func(e exchange) { e.act().answer(nil, `{}`) },
	"new-state": func(e exchange) {
		intent := &remitv1.Intent{Id: "in_1", Action: "payment.send", State: 99}
		e.answer(intent, `{"intent": {"id": "in_1", "action": "payment.send", "state": "STATE_NEW", "more": [1]}}`)
	},
	"large-amount": func(e exchange) {
		intent := &remitv1.Intent{Id: "in_1", Action: "payment.send", State: remitv1.State_STATE_SUCCEEDED}
		intent.Amount = new(int64(1<<63 - 1))
		e.answer(intent, protojson.Format(&remitv1.ExecuteResponse{Intent: intent}))
	},
}

type connectionKey struct{}

func startProxy(t *testing.T, bed *testbed.Bed) *proxy {
	p := &proxy{grpc: forwardTo(t, bed.GRPCAddr(), true), json: forwardTo(t, bed.HTTPAddr(), false)}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.Config.Protocols = new(http.Protocols)
	p.Config.Protocols.SetHTTP1(true)
	p.Config.Protocols.SetUnencryptedHTTP2(true)
	p.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, c)
	}
	p.Start()
	t.Cleanup(p.Close)
	t.Cleanup(p.CloseClientConnections)
	return p
}

func forwardTo(t *testing.T, addr string, http2 bool) http.Handler {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	t.Cleanup(transport.CloseIdleConnections)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	forward.Transport = transport
	forward.ErrorLog = log.New(io.Discard, "", 0)
	return forward
}

// spoil sets the faults of the next requests, and counts them from zero.
func (p *proxy) spoil(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = names
	p.seen = 0
}

func (p *proxy) requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *proxy) nextFault() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen++
	if len(p.faults) == 0 {
		return "pass"
	}
	name, lasts := strings.CutSuffix(p.faults[0], "...")
	if !lasts {
		p.faults = p.faults[1:]
	}
	return name
}

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) {
	faults[p.nextFault()](exchange{p, w, r})
}

func (e exchange) isGRPC() bool { return e.r.ProtoMajor == 2 }

func (e exchange) pass(w http.ResponseWriter) {
	if e.isGRPC() {
		e.grpc.ServeHTTP(w, e.r)
		return
	}
	e.json.ServeHTTP(w, e.r)
}

// act has the server answer, and keeps the answer from the client.
func (e exchange) act() exchange {
	e.pass(httptest.NewRecorder())
	return e
}

func (e exchange) hangUp() {
	e.r.Context().Value(connectionKey{}).(net.Conn).Close()
	panic(http.ErrAbortHandler)
}

func (e exchange) page(code int) {
	e.w.Header().Set("Content-Type", "text/html")
	e.w.WriteHeader(code)
	_, _ = io.WriteString(e.w, "<html>A proxy's own page</html>")
}

// answer replies to Execute in the server's place.
func (e exchange) answer(intent *remitv1.Intent, asJSON string) {
	if !e.isGRPC() {
		e.w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(e.w, asJSON)
		return
	}
	message, _ := proto.Marshal(&remitv1.ExecuteResponse{Intent: intent})
	e.w.Header().Set("Content-Type", "application/grpc")
	e.w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = e.w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
}

func (e exchange) fail(code codes.Code, domain, reason string, retryAfter time.Duration) {
	failure, _ := status.New(code, "it failed").WithDetails(
		&errdetails.ErrorInfo{Domain: domain, Reason: reason},
		&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)},
	)
	if !e.isGRPC() {
		e.w.Header().Set("Content-Type", "application/json")
		e.w.WriteHeader(runtime.HTTPStatusFromCode(code))
		_, _ = io.WriteString(e.w, protojson.Format(failure.Proto()))
		return
	}
	details, _ := proto.Marshal(failure.Proto())
	e.w.Header().Set("Content-Type", "application/grpc")
	e.w.Header().Set("Grpc-Status", strconv.Itoa(int(code)))
	e.w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
}

// cutter passes on a part of a reply's first bytes, and hangs up.
type cutter struct {
	http.ResponseWriter
	exchange exchange
	divisor  int
}

func (c cutter) Write(data []byte) (int, error) {
	_, _ = c.ResponseWriter.Write(data[:len(data)/c.divisor])
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	c.exchange.hangUp()
	return 0, nil
}
