package kernel

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// TokenPrefix begins every Remit token, so that scanners and people can tell one.
const TokenPrefix = "remit_"

// Issued is a new token. Only its hash is stored.
type Issued struct {
	Secret, ID string
	// Intent is set if others must approve. The token signs nobody in until they have.
	Intent *intent.Intent
}

// A token has 128 random bits, so a fast hash is enough.
func hashToken(secret string) (id string, hash []byte) {
	sum := sha256.Sum256([]byte(secret))
	return tokenID(sum[:]), sum[:]
}

func tokenID(hash []byte) string { return "tk_" + idEncoding.EncodeToString(hash[:10]) }

// Authenticate says whom a Remit token signs in. It asks the ledger only about a token that it does
// not know; every request then checks that the token still counts.
func (k *Kernel) Authenticate(ctx context.Context, secret string) (authority.Actor, error) {
	id, hash := hashToken(secret)
	find := func(g *authority.Graph, now time.Time) authority.Actor {
		if t, ok := g.Token(id); ok && t.Live(now) && subtle.ConstantTimeCompare(t.Hash, hash) == 1 {
			return g.CanonicalActor(authority.Actor{ID: t.Principal, Token: id})
		}
		return authority.Actor{}
	}
	if actor := ask(k, find); actor.ID != "" {
		return actor, nil
	}
	if err := k.sync(ctx); err != nil {
		return authority.Actor{}, err
	}
	if actor := ask(k, find); actor.ID != "" {
		return actor, nil
	}
	return authority.Actor{}, errBadToken
}

var errBadToken = fail(Unauthenticated, InvalidToken, "the bearer token is unknown, expired or revoked")

// stillPrincipal is principal for a stream, which can outlive the token that opened it.
func (k *Kernel) stillPrincipal(caller authority.Actor) (authority.Principal, error) {
	live := ask(k, func(g *authority.Graph, now time.Time) bool {
		t, ok := g.Token(caller.Token)
		return ok && t.Live(now)
	})
	if caller.Token != "" && !live {
		return authority.Principal{}, errBadToken
	}
	return k.principal(caller)
}

// CreateToken makes a token for a principal of the bundle, or proposes that if the bundle asks for
// approval. The caller's own is no exception, or a short token could buy a lasting one. A zero ttl means no expiry.
func (k *Kernel) CreateToken(ctx context.Context, caller authority.Actor, principal string, ttl time.Duration) (Issued, error) {
	return k.createToken(ctx, &caller, principal, ttl)
}

// IssueToken is CreateToken for the owner of the database and the key file.
func (k *Kernel) IssueToken(ctx context.Context, principal string, ttl time.Duration) (Issued, error) {
	return k.createToken(ctx, nil, principal, ttl)
}

func (k *Kernel) createToken(ctx context.Context, caller *authority.Actor, principal string, ttl time.Duration) (issued Issued, err error) {
	var asksApproval *bundle.Bundle
	err = k.amend(ctx, caller, func(a *amender) (err error) {
		if err := a.mustAdminister(); err != nil {
			return err
		}
		if _, ok := a.bundle.Principals[principal]; !ok {
			return InvalidField("principal", "the active bundle has no principal %.256q", principal)
		}
		if caller != nil && a.bundle.Changes != nil {
			asksApproval = a.bundle
			return nil
		}
		issued, err = a.issue(principal, a.after(ttl))
		a.markOwner()
		return err
	})
	if err == nil && asksApproval != nil {
		return k.proposeToken(ctx, *caller, asksApproval, principal, ttl)
	}
	return issued, err
}

// after is when something with this ttl expires. Zero means never, in both.
func (a *amender) after(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return a.now.Add(ttl)
}

func (a *amender) issue(principal string, expires time.Time, madeWith ...string) (Issued, error) {
	secret := TokenPrefix + rand.Text()
	id, hash := hashToken(secret)
	return Issued{Secret: secret, ID: id}, a.admitToken(hash, principal, expires, madeWith...)
}

func (a *amender) admitToken(hash []byte, principal string, expires time.Time, madeWith ...string) error {
	token := authority.Token{ID: tokenID(hash), Hash: hash, Principal: principal, Created: a.now, Expires: expires, MadeWith: madeWith}
	a.Tokens = append(a.Tokens, token)
	return recordTerms(a, "token_created", token.ID, "", token)
}

// RevokeToken ends a token, and with it whatever still rests on it.
func (k *Kernel) RevokeToken(ctx context.Context, caller authority.Actor, id, reason string) error {
	if err := checkNote("reason", reason); err != nil {
		return err
	}
	if err := checkName("token_id", id); err != nil {
		return err
	}
	return k.amendAfter(ctx, &caller, func(ctx context.Context) (func(*amender) error, error) {
		// The graph forgets a token once it has expired, but what was done with it still counts.
		token, err := k.ledger.Token(ctx, id)
		missing := errors.Is(err, ledger.ErrNotFound)
		if err != nil && !missing {
			return nil, err
		}
		return func(a *amender) error {
			switch {
			case (missing || !owns(a.graph, a.by, token)) && !a.administers():
				return lacks(a.by, authority.Administer)
			case missing:
				return fail(NotFound, TokenNotFound, "there is no token with id %.64q", id)
			case token.Revoked:
				return nil
			}
			token.Revoked = true
			a.Tokens = append(a.Tokens, token)
			return recordTerms(a, "token_revoked", id, reason, token)
		}, nil
	})
}

func owns(g *authority.Graph, p authority.Principal, token authority.Token) bool {
	return slices.Contains(authority.Lineage(g.Canonical(token.Principal)), p.ID)
}

// Tokens lists, by id, the live tokens that the caller could revoke: of one principal, or of all.
func (k *Kernel) Tokens(ctx context.Context, caller authority.Actor, principal string) ([]authority.Token, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return ask(k, func(g *authority.Graph, now time.Time) []authority.Token {
		administers := g.Administers(p, now)
		wanted := g.Canonical(principal)
		var listed []authority.Token
		for _, t := range g.Tokens(now) {
			t.Principal = g.Canonical(t.Principal)
			if (wanted == "" || t.Principal == wanted) && (administers || owns(g, p, t)) {
				listed = append(listed, t)
			}
		}
		return listed
	}), nil
}
