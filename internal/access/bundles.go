package access

import (
	"context"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

// Applied is the result of asking for a bundle to be made active.
type Applied struct {
	Digest, Previous string
	Warnings         bundle.Problems
	// Intent is set if others must approve. Previous then stays active until they have.
	Intent *intent.Intent
}

// ApplyBundle makes a bundle active for an administrator, or proposes that if the active one asks for
// approval. With ifActive, only in place of that one.
func (s *Service) ApplyBundle(ctx context.Context, caller authority.Actor, files bundle.Files, ifActive, note string) (Applied, error) {
	if err := refusal.CheckNote("note", note); err != nil {
		return Applied{}, err
	}
	b, err := s.Authority.Candidate(ctx, caller, files)
	if err != nil {
		return Applied{}, err
	}
	var active *bundle.Bundle
	err = s.Authority.Amend(ctx, &caller, func(a *Amendment) error {
		active = a.Active
		if err := a.MustAdminister(); err != nil || active.Digest == b.Digest {
			return err
		}
		if err := a.MayReplace(ifActive, b); err != nil || active.Changes != nil {
			return err
		}
		a.Activate(b, note)
		return nil
	})
	if err != nil {
		return Applied{}, err
	}
	applied := Applied{Digest: b.Digest, Previous: active.Digest, Warnings: b.Warnings}
	if active.Changes != nil && active.Digest != b.Digest {
		applied.Intent, err = s.Proposer.ProposeBundle(ctx, caller, active, b, note)
	}
	return applied, err
}

// Install makes a bundle active for the owner of the database and the key file, who needs nobody's approval.
func (s *Service) Install(ctx context.Context, files bundle.Files) (Applied, error) {
	b, err := checkBundle(files)
	if err != nil {
		return Applied{}, err
	}
	applied := Applied{Digest: b.Digest, Warnings: b.Warnings}
	err = s.Authority.Amend(ctx, nil, func(a *Amendment) error {
		applied.Previous = a.Active.Digest
		if applied.Previous != b.Digest {
			a.Activate(b, "")
			a.markOwner()
		}
		return nil
	})
	return applied, err
}

func checkBundle(files bundle.Files) (*bundle.Bundle, error) {
	b, err := bundle.Check(files)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, refusal.InvalidBundle, "%v", err)
	}
	return b, nil
}

// Candidate compiles files that a caller has sent. Only an administrator may make the server compile.
func (a *Authority) Candidate(ctx context.Context, caller authority.Actor, files bundle.Files) (*bundle.Bundle, error) {
	if _, err := a.Administrator(ctx, caller); err != nil {
		return nil, err
	}
	return a.Bundles.candidate(ctx, files)
}

// shortDigest is how much of a digest a plan shows.
const shortDigest = 12

// MayReplace refuses a bundle that is meant for another predecessor, or that could never get a successor.
func (a *Amendment) MayReplace(ifActive string, b *bundle.Bundle) error {
	switch next := a.Graph.WithBundle(b.Declared()); {
	case ifActive != "" && len(ifActive) < shortDigest && strings.HasPrefix(a.Active.Digest, ifActive):
		return refusal.InvalidField("if_active", "give at least the first %d characters of the digest", shortDigest)
	case !strings.HasPrefix(a.Active.Digest, ifActive):
		return refusal.New(refusal.Precondition, refusal.BundleChanged, "the active bundle is %s, not %.64s; look at what changed before you apply", a.Active.Digest, ifActive)
	case !next.HasAdministrator(a.Now):
		return refusal.New(refusal.Precondition, refusal.NoAdministrator, "under this bundle nobody would hold a live grant to administer, so it could never be replaced")
	case !next.AdministratorSignsIn(a.Now):
		return refusal.New(refusal.Precondition, refusal.NoAdministrator, "under this bundle no administrator could sign in, so it could never be replaced; "+
			"keep a present one until the new one has a token")
	case b.Changes != nil && !next.CanApprove(b.Changes.Quorum, a.Now):
		return refusal.New(refusal.Precondition, refusal.NoAdministrator, "this bundle asks for %s, but too many of the grants for that are revoked or expired, so it could never be replaced", b.Changes)
	}
	return nil
}

// Activate makes a bundle the active one.
func (a *Amendment) Activate(b *bundle.Bundle, note string) {
	a.bundles.shelf.Keep(b)
	a.Bundle = b.Digest
	a.Files = b.Files
	a.Record(receipts.OutcomeBundleApplied, b.Digest, note).Terms = a.activationTerms(b)
}
