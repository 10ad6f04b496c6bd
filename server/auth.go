package server

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
)

type sessionKey struct{}

// session is who made the call. Only signIn says so.
func session(ctx context.Context) access.Session { return ctx.Value(sessionKey{}).(access.Session) }

func caller(ctx context.Context) authority.Actor { return session(ctx).Actor }

// authenticate lets an authorization header speak alone. The certificate beside it may be a proxy's,
// so a bad header must never fall back on it.
func (s *Server) authenticate(ctx context.Context) (access.Session, error) {
	switch values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) {
	case 0:
		if c := certificate(ctx); c != nil {
			return s.replica.Sessions.SignInByCertificate(ctx, *c)
		}
	case 1:
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return s.replica.Sessions.SignIn(ctx, strings.TrimSpace(token))
		}
	}
	return access.Session{}, refusal.New(refusal.Unauthenticated, refusal.InvalidToken, "send one header `authorization: Bearer TOKEN`")
}

// signIn gives a context that holds the caller's session, unless the method needs none.
//
// A good credential is checked in memory, but a bad one waits for the database, since it may be new. So
// that strangers cannot pile up, a call that finds the lobby full is checked with no time to wait.
func (s *Server) signIn(ctx context.Context, method string) (context.Context, error) {
	if needsNoCredential(method) {
		return ctx, nil
	}
	checking := ctx
	place, full := s.room.lobby.Try("", 1)
	defer place.Release()
	if full != nil {
		var cancel context.CancelFunc
		checking, cancel = context.WithCancel(ctx)
		cancel()
	}
	signedIn, err := s.authenticate(checking)
	if err != nil {
		return nil, cmp.Or(full, err)
	}
	return context.WithValue(ctx, sessionKey{}, signedIn), nil
}
