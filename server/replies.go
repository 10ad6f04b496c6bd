package server

import (
	"context"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// addReply gives an intent the reply that was put aside for this caller, and reports whether that is news to it.
func (s *Server) addReply(ctx context.Context, in *intent.Intent) (first bool, err error) {
	given, err := s.replica.Replies.Give(ctx, caller(ctx), in)
	if given.Room != nil {
		memory.TabOf(ctx).Adopt(given.Room)
	}
	return given.First, err
}

// replyProto is intentProto for a caller who may be waiting for the target's reply.
func (s *Server) replyProto(in intent.Intent, asToolResult bool) (*remitv1.Intent, error) {
	// Once a reply has been put aside, the stored result is something else.
	isReply := in.Reply != nil || in.AsideBytes == 0
	if in.Reply != nil {
		in.Result = in.Reply
	}
	toolResult := ""
	if asToolResult && in.PassesThrough && in.State == intent.Succeeded && isReply && utf8.Valid(in.Result) {
		toolResult = string(in.Result)
		in.Result = nil
	}
	out, err := s.intentProto(in)
	if err != nil {
		return nil, err
	}
	out.ToolResult = toolResult
	return out, nil
}

// sendCounted sends a message that may be very large, and keeps room for it until it has been written.
func (s *Server) sendCounted(stream grpc.ServerStream, message proto.Message) error {
	answer, err := s.room.encode(stream.Context(), nil, message)
	if err != nil {
		return err
	}
	return stream.SendMsg(answer)
}

// maxUnsentNotices is how many may wait for a slow reader. Later ones are dropped.
const maxUnsentNotices = 32

func (s intentService) StreamExecute(req *remitv1.StreamExecuteRequest, stream remitv1.IntentService_StreamExecuteServer) error {
	notices := make(chan connector.Notice, maxUnsentNotices)
	ctx := kernel.WithNotices(stream.Context(), func(n connector.Notice) {
		select {
		case notices <- n:
		default:
		}
	})
	executed := make(chan struct{})
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		relay(stream, notices, executed)
	}()
	resp, err := func() (*remitv1.ExecuteResponse, error) {
		defer close(executed)
		return s.Execute(ctx, req.GetExecute())
	}()
	<-relayed
	if err != nil {
		return err
	}
	return s.sendCounted(stream, &remitv1.StreamExecuteResponse{Message: &remitv1.StreamExecuteResponse_Intent{Intent: resp.GetIntent()}})
}

// relay sends notices until done is closed and none is left.
func relay(stream remitv1.IntentService_StreamExecuteServer, notices <-chan connector.Notice, done <-chan struct{}) {
	for {
		var n connector.Notice
		select {
		case n = <-notices:
		case <-done:
			if len(notices) == 0 {
				return
			}
			n = <-notices
		}
		notice := &remitv1.Notice{Kind: n.Kind, Params: string(n.Params)}
		// A message that cannot be encoded would end the stream.
		if utf8.Valid(n.Params) && stream.Send(&remitv1.StreamExecuteResponse{Message: &remitv1.StreamExecuteResponse_Notice{Notice: notice}}) != nil {
			return
		}
	}
}
