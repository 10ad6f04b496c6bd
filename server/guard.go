package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/memory"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// guarded registers services so that each call is signed in, and given room, before its request is read.
// An interceptor would come too late: gRPC parses a request before it runs one.
type guarded struct {
	*grpc.Server
	server *Server
}

func (g guarded) RegisterService(service *grpc.ServiceDesc, implementation any) {
	wrapped := *service
	prefix := "/" + service.ServiceName + "/"
	wrapped.Methods = each(service.Methods, func(m grpc.MethodDesc) grpc.MethodDesc {
		m.Handler = g.server.guardUnary(prefix+m.MethodName, m.Handler)
		return m
	})
	wrapped.Streams = each(service.Streams, func(d grpc.StreamDesc) grpc.StreamDesc {
		d.Handler = g.server.guardStream(prefix+d.StreamName, d)
		return d
	})
	g.Server.RegisterService(&wrapped, implementation)
}

// guard runs a handler with its caller's session and a tab, and turns its error or panic into a status.
func (s *Server) guard(ctx context.Context, method string, calls *memory.Calls, cost int, handle func(context.Context) error) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("panic: %v\n%s", bug, debug.Stack())
		}
		err = s.status(ctx, method, overloaded(err))
	}()
	signedIn, err := s.signIn(ctx, method)
	if err != nil {
		return err
	}
	ctx = signedIn
	tab, err := s.room.begin(ctx, method, calls, s.room.urgent, cost)
	if err != nil {
		return err
	}
	defer tab.Close()
	return handle(memory.WithTab(ctx, tab))
}

func (s *Server) guardUnary(method string, handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (answer any, err error) {
		err = s.guard(ctx, method, &s.room.calls, callCost, func(ctx context.Context) error {
			var page *memory.Hold
			response, err := handler(service, ctx, func(request any) error {
				err := s.receive(ctx, method, request.(proto.Message))
				if cost := answerCosts[method]; cost > 0 && err == nil {
					page, err = s.room.pages.TakeWithin(ctx, answerPatience, s.room.owner(ctx, method), cost)
					memory.TabOf(ctx).Adopt(page)
				}
				return err
			}, nil)
			if err == nil {
				answer, err = s.room.encode(ctx, page, response.(proto.Message))
			}
			return err
		})
		return answer, err
	}
}

func (s *Server) guardStream(method string, desc grpc.StreamDesc) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		return s.guard(stream.Context(), method, &s.room.streams, streamCost, func(ctx context.Context) error {
			// StreamExecute outlasts its credential as Execute does: that error would say that nothing was stored.
			if needsNoCredential(method) || method == remitv1.IntentService_StreamExecute_FullMethodName {
				return desc.Handler(service, callerStream{ServerStream: stream, ctx: ctx, server: s, method: method})
			}
			ctx, stop := s.replica.Sessions.WhileValid(ctx, session(ctx))
			defer stop()
			err := desc.Handler(service, callerStream{ServerStream: stream, ctx: ctx, server: s, method: method})
			// A handler may take the end of its context for a clean end. The caller must not.
			if cause := context.Cause(ctx); errors.Is(cause, access.ErrCredentialExpired) {
				return cause
			}
			return err
		})
	}
}

type callerStream struct {
	grpc.ServerStream
	ctx    context.Context
	server *Server
	method string
}

func (s callerStream) Context() context.Context { return s.ctx }

func (s callerStream) RecvMsg(message any) error {
	return s.server.receive(s.ctx, s.method, message.(proto.Message))
}

// SendMsg holds a handler that does not watch its context to the credential's expiry.
func (s callerStream) SendMsg(message any) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	memory.TabOf(s.ctx).Settle(0) // its request has been dealt with, and the stream may last
	return s.ServerStream.SendMsg(message)
}
