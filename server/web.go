package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/remit/remit/internal/memory"
)

// jsonSize is the size of a message whose JSON is this long. Bytes grow by a third in JSON.
func jsonSize(length int) int { return length * 3 / 4 }

// admitJSON signs a request in and reads its body, within the room for it, before next parses any of it.
func (s *Server) admitJSON(next http.Handler, refuse func(*http.Request, *status.Status, http.Header) (code int, body []byte)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admitted, err := s.admit(w, r)
		if err != nil {
			code, body := refuse(r, status.Convert(s.status(asCall(r), r.URL.Path, overloaded(err))), w.Header())
			answerUnread(w, r, code, body)
			return
		}
		defer memory.TabOf(admitted.Context()).Close()
		next.ServeHTTP(w, admitted)
	})
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request) (*http.Request, error) {
	method := r.URL.Path
	ctx, err := s.signIn(asCall(r), method)
	if err != nil {
		return nil, err
	}
	tab, err := s.room.begin(ctx, method, &s.room.web, s.room.urgentWeb, callCost)
	if err != nil {
		return nil, err
	}
	body, err := s.readBody(ctx, w, r, tab)
	if err == nil && method != "/mcp" { // MCP answers this as a tool's error, which the model can read
		err = refuseRounding(body)
	}
	if err != nil {
		tab.Close()
		return nil, err
	}
	admitted := r.WithContext(memory.WithTab(r.Context(), tab))
	admitted.Body = io.NopCloser(bytes.NewReader(body))
	return admitted, nil
}

// asCall is the context that the request would have as a call from the HTTP port.
func asCall(r *http.Request) context.Context {
	told := metadata.Join(credential(r), metadata.Pairs(forwardedFor, r.RemoteAddr))
	return metadata.NewIncomingContext(peer.NewContext(r.Context(), &peer.Peer{Addr: innerAddr{}}), told)
}

// innerAddr marks a call whose certificate, if any, the HTTP port has verified.
type innerAddr struct{}

func (innerAddr) Network() string { return innerNetwork }
func (innerAddr) String() string  { return innerNetwork }

func (s *Server) readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, tab *memory.Tab) ([]byte, error) {
	began := time.Now()
	control := http.NewResponseController(w)
	allow := func(length int) error {
		_ = control.SetReadDeadline(began.Add(sendingTime(2 * length)))
		return s.checkSize(ctx, r.URL.Path, jsonSize(length))
	}
	length := int(min(r.ContentLength, 2*maxRequestBytes))
	if err := allow(length); err != nil {
		return nil, err
	}
	var body []byte
	var err error
	if length < 0 {
		body, err = readGrowing(r.Body, tab, allow)
	} else {
		body, err = readExactly(r.Body, tab, length)
	}
	if err != nil {
		return nil, err
	}
	_ = control.SetReadDeadline(time.Time{})
	cost := memory.JSONCost(body)
	if err := checkCost(r.URL.Path, cost, len(body)); err != nil {
		return nil, err
	}
	return body, tab.Parse(ctx, cost)
}

func readExactly(from io.Reader, tab *memory.Tab, length int) ([]byte, error) {
	if err := tab.Keep(length); err != nil {
		return nil, err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, unreadable(err)
	}
	return body, nil
}

// answerUnread answers at once, and then throws the request's body away: many clients read no answer
// until they have sent it all, and would see only a broken connection.
func answerUnread(w http.ResponseWriter, r *http.Request, code int, body []byte) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	_ = control.SetReadDeadline(time.Now().Add(sendingTime(0)))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	if r.ProtoMajor == 1 {
		// The body may never end, and its rest must not be taken for the next request.
		w.Header().Set("Connection", "close")
	}
	w.WriteHeader(code)
	_, _ = w.Write(body)
	if control.Flush() == nil && r.ProtoMajor == 1 {
		_, _ = io.CopyN(io.Discard, r.Body, 2*maxRequestBytes)
	}
}

// refuseAsGateway words a refusal as the gateway does.
func refuseAsGateway(_ *http.Request, refusal *status.Status, header http.Header) (int, []byte) {
	header.Set("Content-Type", "application/json")
	if refusal.Code() == codes.Unauthenticated {
		header.Set("WWW-Authenticate", refusal.Message())
	}
	body, _ := protojson.Marshal(refusal.Proto()) // its texts are valid, and its details of known types
	return runtime.HTTPStatusFromCode(refusal.Code()), body
}

// refuseAsMCP words a refusal as text. A 401 tells the client where to sign in.
func (s *Server) refuseAsMCP(r *http.Request, refusal *status.Status, header http.Header) (int, []byte) {
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	code := http.StatusServiceUnavailable
	switch refusal.Code() {
	case codes.Unauthenticated:
		header.Set("WWW-Authenticate", s.challenge(r))
		code = http.StatusUnauthorized
	case codes.ResourceExhausted:
		code = http.StatusTooManyRequests
	case codes.InvalidArgument:
		code = http.StatusRequestEntityTooLarge
	}
	return code, []byte(refusal.Message() + "\n")
}

// admitAPI leaves it to the gateway to say that there is no such method, for which it needs no body.
func (s *Server) admitAPI(gateway http.Handler) http.Handler {
	admitted := s.admitJSON(gateway, refuseAsGateway)
	admittedStream := s.admitJSON(prepareStream(gateway), refuseAsGateway)
	unknown := http.MaxBytesHandler(gateway, 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := protoreflect.FullName(r.PathValue("service") + "." + r.PathValue("method"))
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
		if err != nil || !strings.HasPrefix(string(name), "remit.") {
			unknown.ServeHTTP(w, r)
			return
		}
		method, isMethod := found.(protoreflect.MethodDescriptor)
		if isMethod && method.IsStreamingServer() {
			admittedStream.ServeHTTP(w, r)
			return
		}
		admitted.ServeHTTP(w, r)
	})
}

// admitConsole gives a page a tab for the answers that it shows. The console knows who is signed in, and
// bounds its forms; a large one may be a stranger's, so it takes of the strangers' room.
func (s *Server) admitConsole(console http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > maxOpenBytes {
			form, err := s.room.open.Open.Try("console", urgentCost)
			if err != nil {
				answerUnread(w, r, http.StatusTooManyRequests, []byte("Too many large forms are being sent. Try again.\n"))
				return
			}
			defer form.Release()
		}
		tab := s.room.web.Free("console")
		defer tab.Close()
		ctx := metadata.AppendToOutgoingContext(r.Context(), forwardedFor, r.RemoteAddr)
		console.ServeHTTP(w, r.WithContext(memory.WithTab(ctx, tab)))
	})
}

// limitSending ends a request whose body does not come. The server lifts the deadline at a body's end.
func limitSending(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(sendingTime(maxUrgentBytes)))
		}
		next.ServeHTTP(w, r)
	})
}

// meterAnswer is how the HTTP port's handlers get their answers: each is parsed only once there is room.
func (r *room) meterAnswer(ctx context.Context, method string, request, answer any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	var raw encoded
	if err := invoke(ctx, method, request, &raw, conn, options...); err != nil {
		return err
	}
	data := raw.data[0].ReadOnlyData()
	if answerCosts[method] == 0 {
		// Something may have been stored, so this answer is not refused.
		return r.parseInTurn(ctx, data, answer)
	}
	if len(data) > memory.Small {
		waiting, err := r.web.Bytes.Try(memory.TabOf(ctx).Owner(), len(data))
		if err != nil {
			return errNoRoom
		}
		defer waiting.Release()
	}
	patient, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return parseAnswer(patient, data, answer)
}

func (r *room) meterStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return meteredStream{ClientStream: stream, ctx: ctx, room: r}, nil
}

type meteredStream struct {
	grpc.ClientStream
	ctx  context.Context
	room *room
}

func (s meteredStream) RecvMsg(answer any) error {
	memory.TabOf(s.ctx).Settle(0) // the last message has been written
	var raw encoded
	if err := s.ClientStream.RecvMsg(&raw); err != nil {
		return err
	}
	return s.room.parseInTurn(s.ctx, raw.data[0].ReadOnlyData(), answer)
}

// parseInTurn counts an answer as unread while it waits, which holds back those that would follow it.
func (r *room) parseInTurn(ctx context.Context, data []byte, answer any) error {
	if len(data) > memory.Small {
		defer r.unread.Force(memory.TabOf(ctx).Owner(), len(data)).Release()
	}
	return parseAnswer(ctx, data, answer)
}

func parseAnswer(ctx context.Context, data []byte, answer any) error {
	message := answer.(proto.Message)
	if memory.TabOf(ctx).ParseInstead(ctx, parsedCost(message.ProtoReflect().Descriptor(), data)) != nil {
		return errNoRoom
	}
	return proto.Unmarshal(data, message)
}
