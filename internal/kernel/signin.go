package kernel

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/identity"
)

// The codes of errors in signing in, beside InvalidToken.
const (
	InvalidCertificate authority.Code = "INVALID_CERTIFICATE"
	IssuerUnavailable  authority.Code = "ISSUER_UNAVAILABLE"
	// CredentialExpired ends a stream. The same call with a renewed credential will work.
	CredentialExpired authority.Code = "CREDENTIAL_EXPIRED"
)

// Session is a caller who has proved who it is.
type Session struct {
	Actor authority.Actor
	// Expires is when its credential does, by the database's clock. Zero means never.
	Expires time.Time
	// Vouched is when what it delegates ends, if an issuer or a certificate signed it in.
	Vouched time.Time
}

// SignIn says whom a bearer token signs in, be it Remit's own or an issuer's.
func (k *Kernel) SignIn(ctx context.Context, bearer string) (Session, error) {
	if identity.IsJWT(bearer) {
		return k.signInByNews(ctx, func() (Session, error) { return k.signInByIssuer(ctx, bearer) })
	}
	actor, err := k.Authenticate(ctx, bearer)
	return Session{Actor: actor, Expires: ask(k, func(g *authority.Graph, _ time.Time) time.Time {
		token, _ := g.Token(actor.Token)
		return token.Expires
	})}, err
}

// SignInByCertificate says whom a verified client certificate signs in.
func (k *Kernel) SignInByCertificate(ctx context.Context, c identity.Certificate) (Session, error) {
	switch {
	case c.SPIFFEID == "":
		return Session{}, fail(Unauthenticated, InvalidCertificate, "the client certificate does not have a workload's SPIFFE id as its only URI; send a bearer token with it")
	case !k.ledger.Now().Before(c.Expires):
		return Session{}, fail(Unauthenticated, InvalidCertificate, "the client certificate has expired since this connection was made; connect again with a new one")
	}
	return k.signInByNews(ctx, func() (Session, error) {
		actor := k.renamed(authority.Actor{ID: c.SPIFFEID})
		if actor.Alias == "" {
			return Session{}, fail(Unauthenticated, InvalidCertificate, "no principal of the active bundle has %s among its aliases", c.SPIFFEID)
		}
		return Session{Actor: actor, Expires: c.Expires, Vouched: c.Expires}, nil
	})
}

// signInByNews lets a refusal stand only under the latest bundle.
func (k *Kernel) signInByNews(ctx context.Context, try func() (Session, error)) (Session, error) {
	tried := k.edition().bundle
	session, refusal := try()
	if refusal == nil {
		return session, nil
	}
	if err := k.sync(ctx); err != nil {
		return Session{}, err
	}
	if k.edition().bundle == tried {
		return Session{}, refusal
	}
	return try()
}

func (k *Kernel) signInByIssuer(ctx context.Context, bearer string) (Session, error) {
	proof, err := k.verifier.Verify(ctx, k.edition().bundle.Issuers, bearer, k.ledger.Now())
	if errors.Is(err, identity.ErrUnavailable) {
		return Session{}, fail(Unavailable, IssuerUnavailable, "the token cannot be checked, because its issuer's keys cannot be read; call again, or see the server's log for the cause").after(time.Second)
	}
	if err != nil {
		return Session{}, fail(Unauthenticated, InvalidToken, "the bearer token is refused: %v", err)
	}
	actor := k.renamed(authority.Actor{ID: proof.Name, Claim: proof.Claim})
	_, err = k.principal(actor)
	return Session{Actor: actor, Expires: proof.Expires, Vouched: proof.Vouched}, err
}

// WhileValid returns a context that ends when the session's credential does. Its cause is then the
// error to give the caller.
func (k *Kernel) WhileValid(ctx context.Context, s Session) (context.Context, context.CancelFunc) {
	if s.Expires.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, s.Expires.Sub(k.ledger.Now()), ErrCredentialExpired)
}

// ErrCredentialExpired is the cause with which WhileValid's context ends.
var ErrCredentialExpired error = fail(Unauthenticated, CredentialExpired, "the credential that opened this stream has expired; call again with a new one")

// Issuers lists the issuers at which people can sign in through Remit. Anyone may know them.
func (k *Kernel) Issuers(ctx context.Context) ([]identity.Issuer, error) {
	if err := k.sync(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(k.edition().bundle.Issuers), func(i identity.Issuer) bool { return i.ClientID == "" }), nil
}

// WhoIs says who a caller is now, with the groups that count.
func (k *Kernel) WhoIs(ctx context.Context, caller authority.Actor) (authority.Principal, error) {
	return k.identify(ctx, caller)
}
