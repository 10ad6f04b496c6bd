package mcpconn

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/memory"
)

// exchange is what is known about one tools/call. It travels in the call's context.
type exchange struct {
	// written is set before the first byte can leave.
	written atomic.Bool
	// status is the HTTP status of the reply, if one came.
	status   atomic.Int32
	response atomic.Pointer[jsonrpc.Response]
}

// take keeps a response, and leaves the SDK an empty one, which costs nothing to parse. While it waits
// for room, no more is read from a process's pipe.
func (x *exchange) take(ctx context.Context, response *jsonrpc.Response) {
	kept := *response
	// It has been read, so it is kept even if no room comes.
	_ = memory.Expect(ctx, replyCopies*len(kept.Result), replyCopies*len(kept.Result))
	x.response.Store(&kept)
	if response.Error == nil {
		response.Result = json.RawMessage(`{"resultType":"complete","content":[]}`)
	}
}

type exchangeKey struct{}

// tap lies between the SDK's client and its transport. It keeps a call's response as it came,
// because the client would round the large numbers in it.
type tap struct {
	transport mcp.Transport
	mcp.Connection
	// guard runs each write, and says in x whether it may have left. x is nil for all but a tools/call.
	guard func(ctx context.Context, x *exchange, write func(context.Context) error) error

	waiting sync.Map // a request's id to a func(*jsonrpc.Response)
	// revision is what initialize agreed on. Behind a tap, the SDK's HTTP transport never learns it.
	revision atomic.Pointer[string]
}

func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = t.transport.Connect(ctx)
	return t, err
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	var x *exchange
	if req, ok := message.(*jsonrpc.Request); ok && req.Method == "initialize" {
		t.expect(ctx, req.ID, t.noteRevision)
	} else if ok && req.Method == "tools/call" {
		x = ctx.Value(exchangeKey{}).(*exchange)
		t.expect(ctx, req.ID, func(response *jsonrpc.Response) { x.take(ctx, response) })
	}
	return t.guard(ctx, x, func(ctx context.Context) error { return t.Connection.Write(ctx, message) })
}

func (t *tap) expect(ctx context.Context, id jsonrpc.ID, take func(*jsonrpc.Response)) {
	t.waiting.Store(id, take)
	context.AfterFunc(ctx, func() { t.waiting.Delete(id) })
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if response, ok := message.(*jsonrpc.Response); ok {
		if take, ok := t.waiting.LoadAndDelete(response.ID); ok {
			take.(func(*jsonrpc.Response))(response)
		}
	}
	return message, err
}

func (t *tap) noteRevision(response *jsonrpc.Response) {
	var result struct {
		Revision string `json:"protocolVersion"`
	}
	if json.Unmarshal(response.Result, &result) == nil {
		t.revision.Store(&result.Revision)
	}
}
