package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// maxErrorText is how much is read of the body of an error status.
	maxErrorText = 64 << 10
)

// remote is the streamable HTTP transport. It opens no stream of its own, and never resumes one.
type remote struct {
	session *Session
	// id is what the server called the session in its answer to initialize, if anything.
	id string
	// latest has the freshest credentials, with which to end the session.
	latest atomic.Pointer[Caller]
}

// Dial makes the handshake with a server at a URL.
func Dial(ctx context.Context, by Caller, options Options) (*Session, error) {
	s := newSession(options)
	to := &remote{session: s}
	s.transport = to
	if err := s.handshake(ctx, by); err != nil {
		s.End()
		return nil, err
	}
	s.stateful = to.id != ""
	return s, nil
}

func (*remote) ready(context.Context) error { return nil }

func (t *remote) close() {
	if t.id == "" {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), asideLimit)
		defer cancel()
		response, _, err := t.latest.Load().Post(ctx, http.MethodDelete, t.header(&request{revision: t.session.revision}), nil)
		if err == nil {
			_ = response.Body.Close()
		}
	}()
}

func (t *remote) exchange(ctx context.Context, by Caller, r *request) Answer {
	t.latest.Store(&by)
	answer := t.post(ctx, by, r)
	s := t.session
	switch {
	case r.method != methodCall:
	case answer.Written && answer.Err != nil && ctx.Err() != nil && !s.modern():
		if s.enter() { // so that it comes before the session's end
			go func() {
				defer s.leave()
				s.sendAside(by, s.cancellation(r))
			}()
		}
	case t.id != "" && deniesSession(answer):
		// A proxy may say 404 after the tool has run, so the word counts only if a ping gets it too.
		answer.Forgotten = deniesSession(t.post(ctx, by, s.newRequest("ping", nil, nil)))
		if answer.Forgotten {
			s.End()
		}
	case t.id == "" && !s.modern() && (answer.Status == http.StatusBadRequest || answer.Status == http.StatusNotFound):
		s.End() // it may have been replaced by a server that needs a session, or another revision
	}
	return answer
}

// deniesSession knows MCP's 404, and the 400 that the SDKs' examples give in its place.
func deniesSession(a Answer) bool {
	text := bytes.ToLower(a.Text)
	aboutSession := bytes.Contains(text, []byte("session")) || bytes.Contains(text, []byte("not initialized"))
	return a.Status == http.StatusNotFound || (a.Status == http.StatusBadRequest && aboutSession)
}

func (t *remote) header(r *request) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, values := range r.header {
		header[name] = values
	}
	if r.revision != "" {
		header.Set("Mcp-Protocol-Version", r.revision)
	}
	if r.revision >= modernRevision && r.method != "" {
		header.Set("Mcp-Method", r.method)
	}
	if t.id != "" {
		header.Set(sessionHeader, t.id)
	}
	return header
}

func (t *remote) post(ctx context.Context, by Caller, r *request) Answer {
	response, written, err := by.Post(ctx, http.MethodPost, t.header(r), r.text)
	if err != nil {
		return Answer{Written: written, Err: err}
	}
	defer response.Body.Close()
	var answer Answer
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		answer = readRefusal(r, response.Body)
	case r.id != 0:
		if r.method == "initialize" {
			t.id = response.Header.Get(sessionHeader)
		}
		answer = t.readResponse(ctx, by, r, response)
	}
	answer.Written = true
	answer.Status = response.StatusCode
	answer.RetryAfter = connector.RetryAfter(response.Header, time.Now())
	return answer
}

// readRefusal reads the body of an error status. The modern revision sends some JSON-RPC errors so.
func readRefusal(r *request, body io.Reader) Answer {
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorText)) // the status is the answer, and a part explains it
	answer := Answer{Text: text}
	m, ok := parse(text)
	if !ok || m.Error == nil {
		return answer
	}
	answer.Text = []byte(m.Error.Message)
	if r.id != 0 && number(m.ID) == r.id {
		answer.Error = m.Error
	}
	return answer
}

// readResponse reads messages until the response to r.
func (t *remote) readResponse(ctx context.Context, by Caller, r *request, response *http.Response) Answer {
	body := newBody(ctx, response.Body, t.session.options.Owner, r.limit)
	defer body.room.Release()
	next := body.whole
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind == "text/event-stream" {
		next = body.event
	}
	for {
		text, err := next()
		if errors.Is(err, ErrTooLarge) || errors.Is(err, memory.ErrFull) {
			return Answer{Err: err}
		}
		if err != nil {
			return Answer{Err: errNoResponse}
		}
		m, ok := parse(text)
		switch {
		case ok && m.isResponse() && number(m.ID) == r.id:
			return answered(ctx, r, m, len(text))
		case ok && m.Method != "":
			t.hear(ctx, by, r, m)
		}
	}
}

// hear deals with a message on the stream of r, which therefore belongs to r.
func (t *remote) hear(ctx context.Context, by Caller, r *request, m message) {
	notice, token, ok := noticeIn(m)
	if ok && r.notify != nil && (notice.Log || token == r.id) {
		r.notify(notice)
	}
	if reply := t.session.handle(m); reply != nil {
		reply.revision = r.revision
		t.post(ctx, by, reply)
	}
}
