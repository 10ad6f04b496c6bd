package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// TokenPrefix begins every Remit token, so that scanners and people can tell one.
const TokenPrefix = "remit_"

// Issued is a new token. Only its hash is stored.
type Issued struct {
	Secret, ID string
	Hash       []byte
	// Intent is set if others must approve. The token signs nobody in until they have.
	Intent *intent.Intent
}

// NewToken makes a token that signs nobody in until an amendment admits it.
func NewToken() Issued {
	secret := TokenPrefix + rand.Text()
	hash := hashOfSecret(secret)
	return Issued{Secret: secret, ID: ids.Token(hash), Hash: hash}
}

// A token has 128 random bits, so a fast hash is enough.
func hashOfSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

var errBadToken = refusal.New(refusal.Unauthenticated, refusal.InvalidToken, "the bearer token is unknown, expired or revoked")

// CreateToken makes a token for a principal of the bundle, or proposes that if the bundle asks for
// approval. The caller's own is no exception, or a short token could buy a lasting one. A zero ttl means no expiry.
func (s *Service) CreateToken(ctx context.Context, caller authority.Actor, principal string, ttl time.Duration) (Issued, error) {
	return s.createToken(ctx, &caller, principal, ttl)
}

// IssueToken is CreateToken for the owner of the database and the key file.
func (s *Service) IssueToken(ctx context.Context, principal string, ttl time.Duration) (Issued, error) {
	return s.createToken(ctx, nil, principal, ttl)
}

func (s *Service) createToken(ctx context.Context, caller *authority.Actor, principal string, ttl time.Duration) (issued Issued, err error) {
	var asksApproval *bundle.Bundle
	err = s.Authority.Amend(ctx, caller, func(a *Amendment) (err error) {
		if !a.administersOwnerOf(principal) {
			return lacks(a.By.ID, authority.Administer)
		}
		if _, ok := a.Active.Principals[principal]; !ok {
			return refusal.InvalidField("principal", "the active bundle has no principal %.256q", principal)
		}
		if err := s.chargeTeam(a, a.Active.TeamOf(principal), admission.Tokens); err != nil {
			return err
		}
		if caller != nil && a.Active.Changes != nil {
			asksApproval = a.Active
			return nil
		}
		issued = NewToken()
		err = a.AdmitToken(issued.Hash, principal, a.Expiry(ttl))
		a.markOwner()
		return err
	})
	if err == nil && asksApproval != nil {
		return s.Proposer.ProposeToken(ctx, *caller, asksApproval, principal, ttl)
	}
	return issued, err
}

// Expiry is when something with this ttl expires. Zero means never, in both.
func (a *Amendment) Expiry(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return a.Now.Add(ttl)
}

// AdmitToken lets the secret with this hash sign a principal in.
func (a *Amendment) AdmitToken(hash []byte, principal string, expires time.Time, madeWith ...string) error {
	token := authority.Token{ID: ids.Token(hash), Hash: hash, Principal: principal, Created: a.Now, Expires: expires, MadeWith: madeWith}
	a.Tokens = append(a.Tokens, token)
	return RecordTerms(a, chronicle.TokenCreated, token.ID, "", token)
}

// RevokeToken ends a token, and with it whatever still rests on it.
func (s *Service) RevokeToken(ctx context.Context, caller authority.Actor, id, reason string) error {
	if err := refusal.CheckNote("reason", reason); err != nil {
		return err
	}
	if err := refusal.CheckName("token_id", id); err != nil {
		return err
	}
	return s.Authority.ReadAndAmend(ctx, &caller, func(ctx context.Context) (Decision, error) {
		// The graph forgets a token once it has expired, but what was done with it still counts.
		token, err := s.Ledger.Token(ctx, id)
		missing := errors.Is(err, ledger.ErrNotFound)
		if err != nil && !missing {
			return nil, err
		}
		return func(a *Amendment) error {
			known, isKnown := a.Graph.Token(id)
			if isKnown {
				token = known
				missing = false
			}
			switch {
			case (missing || !owns(a.Graph, a.By, token)) && !a.administersOwnerOf(a.Graph.Canonical(token.Principal)):
				return lacks(a.By.ID, authority.Administer)
			case missing:
				return refusal.New(refusal.NotFound, refusal.TokenNotFound, "there is no token with id %.64q", id)
			case known.Revoked:
				return nil
			}
			token.Revoked = true
			a.Tokens = append(a.Tokens, token)
			return RecordTerms(a, chronicle.TokenRevoked, id, reason, token)
		}, nil
	})
}

func owns(g *authority.Graph, p authority.Principal, token authority.Token) bool {
	return slices.Contains(authority.Lineage(g.Canonical(token.Principal)), p.ID)
}

// Tokens lists, by id, the live tokens that the caller could revoke: of one principal, or of all.
func (s *Service) Tokens(ctx context.Context, caller authority.Actor, principal string) ([]authority.Token, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	now := s.Authority.lock()
	defer s.Authority.unlock()
	graph := s.Authority.graph
	administers := graph.Oversight(who.Principal, now).Administers
	wanted := graph.Canonical(principal)
	var listed []authority.Token
	for _, t := range graph.Tokens(now) {
		t.Principal = graph.Canonical(t.Principal)
		if (wanted == "" || t.Principal == wanted) && (administers[graph.Teams().Owner(t.Principal)] || owns(graph, who.Principal, t)) {
			listed = append(listed, t)
		}
	}
	return listed, nil
}
