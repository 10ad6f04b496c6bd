package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/kernel"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type sessionKey struct{}

// session is who made the call. Only the interceptors say so.
func session(ctx context.Context) kernel.Session { return ctx.Value(sessionKey{}).(kernel.Session) }

func caller(ctx context.Context) authority.Actor { return session(ctx).Actor }

// anonymous is true of health and reflection, which probes and grpcurl call before they have a token.
func anonymous(method string) bool {
	return strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection.")
}

// authenticate lets an authorization header speak alone. The certificate beside it may be a proxy's,
// so a bad header must never fall back on it.
func (s *Server) authenticate(ctx context.Context) (kernel.Session, error) {
	switch values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) {
	case 0:
		if c := certificate(ctx); c != nil {
			return s.kernel.SignInByCertificate(ctx, *c)
		}
	case 1:
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return s.kernel.SignIn(ctx, strings.TrimSpace(token))
		}
	}
	return kernel.Session{}, &kernel.Error{Kind: kernel.Unauthenticated, Reason: authority.Reason{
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
	if method == remitv1.IdentityService_ListIssuers_FullMethodName {
		return handle(ctx)
	}
	signedIn, err := s.authenticate(ctx)
	if err != nil {
		return err
	}
	return handle(context.WithValue(ctx, sessionKey{}, signedIn))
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
		if anonymous(info.FullMethod) {
			return handler(srv, stream)
		}
		ctx, stop := s.kernel.WhileValid(ctx, session(ctx))
		defer stop()
		err := handler(srv, callerStream{ServerStream: stream, ctx: ctx})
		// A handler may take the end of its context for a clean end. The caller must not.
		if cause := context.Cause(ctx); errors.Is(cause, kernel.ErrCredentialExpired) {
			return cause
		}
		return err
	})
}

type callerStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s callerStream) Context() context.Context { return s.ctx }

// SendMsg holds a handler that does not watch its context to the credential's expiry.
func (s callerStream) SendMsg(message any) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}
