package access

import (
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Sessions checks credentials: Remit's own tokens, an issuer's, and client certificates.
type Sessions struct {
	ledger    *ledger.Ledger
	authority *Authority
	verifier  *identity.Verifier
}

// NewSessions returns sessions that trust the issuers of the active bundle.
func NewSessions(present *Authority, log *slog.Logger) *Sessions {
	return &Sessions{ledger: present.ledger, authority: present, verifier: identity.NewVerifier(log)}
}

// Session is a caller who has proved who it is.
type Session struct {
	Actor authority.Actor
	// Expires is when its credential does, by the database's clock. Zero means never.
	Expires time.Time
	// Vouched is when what it delegates ends, if an issuer or a certificate signed it in.
	Vouched time.Time
}

// SignIn says whom a bearer token signs in, be it Remit's own or an issuer's.
func (s *Sessions) SignIn(ctx context.Context, bearer string) (Session, error) {
	if identity.IsJWT(bearer) {
		return s.signInAfterSync(ctx, func() (Session, error) { return s.signInByIssuer(ctx, bearer) })
	}
	return s.SignInByToken(ctx, bearer)
}

// SignInByToken says whom a Remit token signs in. It asks the ledger only about a token that it does
// not know; every request then checks that the token still counts.
func (s *Sessions) SignInByToken(ctx context.Context, secret string) (Session, error) {
	hash := hashOfSecret(secret)
	if session, found := s.findToken(hash); found {
		return session, nil
	}
	if err := s.authority.Sync(ctx); err != nil {
		return Session{}, err
	}
	if session, found := s.findToken(hash); found {
		return session, nil
	}
	return Session{}, errBadToken
}

func (s *Sessions) findToken(hash []byte) (Session, bool) {
	token, live := s.authority.token(ids.Token(hash))
	if !live || subtle.ConstantTimeCompare(token.Hash, hash) != 1 {
		return Session{}, false
	}
	actor := s.authority.CanonicalActor(authority.Actor{ID: token.Principal, Token: token.ID})
	return Session{Actor: actor, Expires: token.Expires}, true
}

// SignInByCertificate says whom a verified client certificate signs in.
func (s *Sessions) SignInByCertificate(ctx context.Context, c identity.Certificate) (Session, error) {
	switch {
	case c.SPIFFEID == "":
		return Session{}, refusal.New(refusal.Unauthenticated, refusal.InvalidCertificate, "the client certificate does not name a workload: it needs a SPIFFE id as its only URI, and CA:FALSE; or send a bearer token with it")
	case !s.ledger.Now().Before(c.Expires):
		return Session{}, refusal.New(refusal.Unauthenticated, refusal.InvalidCertificate, "the client certificate has expired since this connection was made; connect again with a new one")
	}
	return s.signInAfterSync(ctx, func() (Session, error) {
		actor := s.authority.CanonicalActor(authority.Actor{ID: c.SPIFFEID})
		if actor.Alias == "" {
			return Session{}, refusal.New(refusal.Unauthenticated, refusal.InvalidCertificate, "no principal of the active bundle has %s among its aliases", c.SPIFFEID)
		}
		return Session{Actor: actor, Expires: c.Expires, Vouched: c.Expires}, nil
	})
}

// signInAfterSync tries once more if it is refused under a bundle that has since been replaced.
func (s *Sessions) signInAfterSync(ctx context.Context, try func() (Session, error)) (Session, error) {
	tried := s.authority.Bundle()
	session, refused := try()
	if refused == nil {
		return session, nil
	}
	if err := s.authority.Sync(ctx); err != nil {
		return Session{}, err
	}
	if s.authority.Bundle() == tried {
		return Session{}, refused
	}
	return try()
}

func (s *Sessions) signInByIssuer(ctx context.Context, bearer string) (Session, error) {
	proof, err := s.verifier.Verify(ctx, s.authority.Bundle().Issuers, bearer, s.ledger.Now())
	if errors.Is(err, identity.ErrUnavailable) {
		return Session{}, refusal.New(refusal.Unavailable, refusal.IssuerUnavailable, "the token cannot be checked, because its issuer's keys cannot be read; call again, or see the server's log for the cause").After(time.Second)
	}
	if err != nil {
		return Session{}, refusal.New(refusal.Unauthenticated, refusal.InvalidToken, "the bearer token is refused: %v", err)
	}
	actor := s.authority.CanonicalActor(authority.Actor{ID: proof.Name, Claim: proof.Claim})
	_, err = s.authority.Caller(actor)
	return Session{Actor: actor, Expires: proof.Expires, Vouched: proof.Vouched}, err
}

// WhileValid returns a context that ends when the session's credential does. Its cause is then the
// error to give the caller.
func (s *Sessions) WhileValid(ctx context.Context, session Session) (context.Context, context.CancelFunc) {
	if session.Expires.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, session.Expires.Sub(s.ledger.Now()), ErrCredentialExpired)
}

// ErrCredentialExpired is the cause with which WhileValid's context ends.
var ErrCredentialExpired error = refusal.New(refusal.Unauthenticated, refusal.CredentialExpired, "the credential that opened this stream has expired; call again with a new one")

// Issuers lists the issuers at which people can sign in through Remit. Anyone may know them.
func (s *Sessions) Issuers(ctx context.Context) ([]identity.Issuer, error) {
	if err := s.authority.Sync(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(s.authority.Bundle().Issuers), func(i identity.Issuer) bool { return i.ClientID == "" }), nil
}

// SignOut ends one of the console's sessions, on every replica.
func (s *Sessions) SignOut(ctx context.Context, session string, expires time.Time) error {
	return s.ledger.SignOut(ctx, session, expires)
}

// SignedOut reports whether one of the console's sessions has been ended.
func (s *Sessions) SignedOut(ctx context.Context, session string) (bool, error) {
	return s.ledger.SignedOut(ctx, session)
}
