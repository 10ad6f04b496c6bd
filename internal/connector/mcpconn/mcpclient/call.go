package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/memory"
)

// MaxReplyBytes is the most that any call may allow.
const MaxReplyBytes = 16 << 20

const (
	methodCall = "tools/call"
	// replyCopies is how often a result is held on its way through the connector.
	replyCopies = 3
)

// Call is one tools/call.
type Call struct {
	Tool string
	// Arguments is a JSON object.
	Arguments string
	// Limit bounds the response.
	Limit int
	// Notify may be nil. It must not block, and is not called once Session.Call has returned.
	Notify func(Notice)
}

// Call sends a tools/call once.
func (s *Session) Call(ctx context.Context, by Caller, call Call) Answer {
	var arguments bytes.Buffer
	if err := json.Compact(&arguments, []byte(call.Arguments)); err != nil { // a line break would end the message
		return Answer{Err: err}
	}
	header, err := s.callHeader(ctx, by, call)
	if err != nil {
		return Answer{Err: err}
	}
	if call.Notify != nil {
		s.askForLogs(ctx, by)
	}
	r := s.newRequest(methodCall, slices.Concat(member("name", call.Tool), []byte(`"arguments":`), arguments.Bytes(), []byte(",")), call.Notify)
	r.header = header
	r.limit = call.Limit
	answer := s.send(ctx, by, r)
	if answer.Error != nil && answer.Error.Code == codeHeaderMismatch {
		s.tools.forget()
	}
	return answer
}

// Optional gives the context for a request that a call can do without, which leaves it most of its time.
func Optional(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Until(deadline)/3)
}

// answered gives a response to the caller of r, once there is room to keep it.
func answered(ctx context.Context, r *request, m message, size int) Answer {
	if size > r.limit {
		return Answer{Written: true, Err: ErrTooLarge}
	}
	if r.method == methodCall {
		// It has been read, so it is kept even if no room comes.
		_ = memory.Expect(ctx, replyCopies*size, replyCopies*size)
	}
	return Answer{Written: true, Result: m.Result, Error: m.Error, Size: size}
}
