package mcpclient

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/connector"
)

// asideLimit bounds a message that no caller waits for.
const asideLimit = 5 * time.Second

// Options say what a session is for.
type Options struct {
	// Owner is whose share of memory its replies take.
	Owner string
	// Lasting says that the session serves one principal, who expects the server to keep state.
	Lasting bool
}

// Caller is what differs between the calls that share a session.
type Caller struct {
	// Post is for a session at a URL.
	Post Post
	// Timeout is the longest that a call may take. A process is never taken for hung any sooner.
	Timeout time.Duration
}

// Post sends one HTTP request, once, with the caller's credentials. written says whether any of it may have left.
type Post func(ctx context.Context, method string, header http.Header, body []byte) (response *http.Response, written bool, err error)

// transport moves a session's messages.
type transport interface {
	// ready waits until a request may be sent.
	ready(ctx context.Context) error
	// exchange sends a request, and waits for its response if it has an id.
	exchange(ctx context.Context, by Caller, r *request) Answer
	// close does not wait.
	close()
}

// request is a message on its way to the server.
type request struct {
	// id is zero for a message that gets no response.
	id     int64
	method string
	text   []byte
	// header and revision are for HTTP.
	header   http.Header
	revision string
	// limit bounds the response.
	limit  int
	notify func(Notice)
}

// Session is safe for concurrent use.
type Session struct {
	options   Options
	transport transport
	// Ids begin at a random number, so that traffic which a server logs is not taken for a response.
	firstID int64
	issued  atomic.Int64

	// The handshake sets these.
	revision string
	canLog   bool
	stateful bool

	askedForLogs atomic.Bool
	tools        catalogue

	mu       sync.Mutex
	inFlight int
	ended    bool
}

func newSession(options Options) *Session {
	return &Session{options: options, firstID: 1e6 + rand.Int64N(1e9)}
}

// Ready waits until the handshake is over, and while a process is suspected of hanging.
func (s *Session) Ready(ctx context.Context) error { return s.transport.ready(ctx) }

// Stateful reports whether the server can keep anything in the session. It is known once the session is ready.
func (s *Session) Stateful() bool { return s.stateful }

// Ended reports whether the session takes no more calls.
func (s *Session) Ended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

// End lets calls in flight finish. It does not wait for them.
func (s *Session) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended && s.inFlight == 0 {
		s.transport.close()
	}
	s.ended = true
}

func (s *Session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.inFlight++
	}
	return !s.ended
}

func (s *Session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.ended && s.inFlight == 0 {
		s.transport.close()
	}
}

// send makes a request unless the session has ended.
func (s *Session) send(ctx context.Context, by Caller, r *request) Answer {
	if !s.enter() {
		return Answer{Err: ErrEnded}
	}
	defer s.leave()
	return s.transport.exchange(ctx, by, r)
}

// newRequest makes a request with an id. members are those of its params, each followed by a comma.
func (s *Session) newRequest(method string, members []byte, notify func(Notice)) *request {
	r := &request{id: s.firstID + s.issued.Add(1), method: method, revision: s.revision, limit: connector.MaxReplyBytes, notify: notify}
	r.text = fmt.Appendf(make([]byte, 0, len(members)+512), `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{`, r.id, method)
	if meta := s.meta(r); len(meta) > 0 {
		r.text = fmt.Appendf(append(r.text, members...), `"_meta":%s`, encode(meta))
	} else if len(members) > 0 {
		r.text = append(r.text, members[:len(members)-1]...)
	}
	r.text = append(r.text, "}}"...)
	return r
}

func (s *Session) meta(r *request) map[string]any {
	meta := map[string]any{}
	if r.notify != nil {
		meta["progressToken"] = r.id
	}
	if !s.modern() {
		return meta
	}
	meta["io.modelcontextprotocol/protocolVersion"] = s.revision
	meta["io.modelcontextprotocol/clientInfo"] = clientInfo
	meta["io.modelcontextprotocol/clientCapabilities"] = struct{}{}
	if r.notify != nil {
		meta["io.modelcontextprotocol/logLevel"] = "debug"
	}
	return meta
}

// member is one member for newRequest.
func member(name string, value any) []byte { return fmt.Appendf(nil, "%q:%s,", name, encode(value)) }

func (s *Session) notification(method, params string) *request {
	return &request{method: method, revision: s.revision, text: fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)}
}

// cancellation asks the server to stop working on a request.
func (s *Session) cancellation(r *request) *request {
	return s.notification("notifications/cancelled", `{"requestId":`+strconv.FormatInt(r.id, 10)+`}`)
}

// isOurs reports whether this session gave the id to a request.
func (s *Session) isOurs(id int64) bool { return id > s.firstID && id <= s.firstID+s.issued.Load() }

// sendAside sends a message whose fate does not matter.
func (s *Session) sendAside(by Caller, r *request) {
	ctx, cancel := context.WithTimeout(context.Background(), asideLimit)
	defer cancel()
	s.transport.exchange(ctx, by, r)
}
