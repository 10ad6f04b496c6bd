package server

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/kernel"
)

type callerKey struct{}

// caller is who made the call. Only the interceptors say so.
func caller(ctx context.Context) authority.Actor { return ctx.Value(callerKey{}).(authority.Actor) }

// anonymous is true of health and reflection, which probes and grpcurl call before they have a token.
func anonymous(method string) bool {
	return strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.")
}

func (s *Server) authenticate(ctx context.Context) (authority.Actor, error) {
	values := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(values) == 1 {
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return s.kernel.Authenticate(ctx, strings.TrimSpace(token))
		}
	}
	return authority.Actor{}, &kernel.Error{Kind: kernel.Unauthenticated, Reason: authority.Reason{
		Code: kernel.InvalidToken, Message: "send one header `authorization: Bearer TOKEN`",
	}}
}

// guard runs a handler as an authenticated caller, and turns its error or panic into a status.
func (s *Server) guard(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	if anonymous(method) {
		return handle(ctx)
	}
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("panic: %v\n%s", bug, debug.Stack())
		}
		err = s.status(ctx, method, err)
	}()
	actor, err := s.authenticate(ctx)
	if err != nil {
		return err
	}
	return handle(context.WithValue(ctx, callerKey{}, actor))
}

func (s *Server) interceptUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
	err = s.guard(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		resp, err = handler(ctx, req)
		return err
	})
	return resp, err
}

func (s *Server) interceptStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handler(srv, callerStream{ServerStream: stream, ctx: ctx})
	})
}

type callerStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s callerStream) Context() context.Context { return s.ctx }
