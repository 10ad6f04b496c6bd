package grpcconn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// callError is a failure after the request may have left. No status says whether the handler ran:
// it may have acted and then passed on the error of a later call of its own.
type callError struct {
	status   *status.Status
	answered bool // the target, or something in front of it, began to answer
}

func (e *callError) Error() string {
	if e.answered {
		return "the target answered " + e.status.Code().String()
	}
	return "no reply: " + e.status.Code().String()
}

// Unwrap tells the pace of a target that is over its limit.
func (e *callError) Unwrap() error { return &connector.ReplyError{Reply: intent.Reply{Busy: e.busy()}} }

// busy leaves out the library's own use of that code, for a message that is too large.
func (e *callError) busy() bool {
	return e.status.Code() == codes.ResourceExhausted && !strings.HasPrefix(e.status.Message(), "grpc: ")
}

func (e *callError) reply(use *connector.Use) connector.Reply {
	reply := connector.Unknown(e.Error())
	body, _ := json.Marshal(map[string]string{"code": e.status.Code().String(), "message": e.status.Message()}) // only strings
	reply.Busy = e.busy()
	reply.ServerError = e.answered
	reply.Body = use.Body(body)
	return reply
}

// call makes one unary call in two steps, to tell a request that never left from one that may
// have. Only the second gives a *callError.
func (c *grpcConnector) call(ctx context.Context, use *connector.Use, env connector.Envelope, method string, request, response proto.Message) error {
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	conn, err := c.connect(use, env)
	if err != nil {
		return err
	}
	header := http.Header{}
	if err := use.Present(ctx, connector.Outgoing{Header: header}, c.config.Metadata); err != nil {
		return err
	}
	md := metadata.MD{}
	for name, values := range header {
		md.Set(name, values...)
	}
	// With nothing buffered, the library cannot send the request again, which it otherwise does even with retries off.
	stream, err := conn.NewStream(metadata.NewOutgoingContext(ctx, md), &grpc.StreamDesc{}, method,
		grpc.MaxRetryRPCBufferSize(0), grpc.MaxCallRecvMsgSize(connector.MaxReplyBytes))
	if err != nil {
		return fmt.Errorf("connecting: %s", status.Convert(err).Message())
	}
	if err := connector.Expired(ctx); err != nil {
		return err
	}
	err = stream.SendMsg(request)
	if err == nil {
		err = receive(ctx, stream, response)
	}
	if err != nil {
		header, _ := stream.Header()
		failure := status.Convert(err)
		// An answer that is not gRPC, such as a proxy's 504, shows only in the library's words.
		foreign := strings.Contains(failure.Message(), "HTTP status") || strings.Contains(failure.Message(), "content-type")
		return &callError{status: failure, answered: foreign || len(header)+len(stream.Trailer()) > 0}
	}
	return nil
}

// receive makes room for the largest reply once the target begins to answer, since the library does not
// tell a message's length before it has read it all. It holds the bytes and the message at once.
func receive(ctx context.Context, stream grpc.ClientStream, response proto.Message) error {
	if header, _ := stream.Header(); header != nil {
		if err := memory.Expect(ctx, 2*connector.MaxReplyBytes, 2*connector.MaxReplyBytes); err != nil {
			return status.FromContextError(err).Err()
		}
	}
	return stream.RecvMsg(response)
}
