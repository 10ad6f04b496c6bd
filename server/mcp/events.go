package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// eventWriter lets an answer be plain JSON, which any script can read, unless a tool has something to say
// before it. The answer then becomes the last event of a stream. The SDK can only do one or the other.
type eventWriter struct {
	http.ResponseWriter

	// A call's handler may outlive its request.
	mu        sync.Mutex
	streaming bool
	answered  bool
}

// carryNotices is middleware for what a server sends. The SDK would drop these in front of plain JSON.
func (w *eventWriter) carryNotices(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if method != "notifications/progress" && method != "notifications/message" {
			return next(ctx, method, req)
		}
		params, err := json.Marshal(req.GetParams())
		if err != nil {
			return nil, err
		}
		message, err := jsonrpc.EncodeMessage(&jsonrpc.Request{Method: method, Params: params})
		if err != nil {
			return nil, err
		}
		return nil, w.notify(message)
	}
}

func (w *eventWriter) notify(message []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.answered {
		return nil
	}
	w.streaming = true
	w.Header().Set("Content-Type", "text/event-stream")
	return w.event(message)
}

// event takes JSON with no line break, which is how the SDK writes it.
func (w *eventWriter) event(message []byte) error {
	if _, err := fmt.Fprintf(w.ResponseWriter, "event: message\ndata: %s\n\n", message); err != nil {
		return err
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Write is given a JSON answer in one piece.
func (w *eventWriter) Write(answer []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = true
	if w.streaming {
		return len(answer), w.event(answer)
	}
	return w.ResponseWriter.Write(answer)
}

// Unwrap lets the SDK flush a stream of its own.
func (w *eventWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *eventWriter) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = true
}
