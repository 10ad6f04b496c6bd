package mcp

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// HandlerAhead is a handler whose clock is ahead, over a connection that has its own credential.
func HandlerAhead(conn grpc.ClientConnInterface, by time.Duration) http.Handler {
	a := newAPI(conn)
	a.now = func() time.Time { return time.Now().Add(by) }
	return a.handler(context.Background(), func(*http.Request) metadata.MD { return nil })
}
