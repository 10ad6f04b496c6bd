package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Applied is the result of asking for a bundle to be made active.
type Applied struct {
	Digest, Previous string
	Warnings         bundle.Problems
	// Intent is set if others must approve. Previous then stays active until they have.
	Intent *intent.Intent
}

// ApplyBundle changes the active bundle for an administrator, or proposes that if the active one asks for
// approval. With ifActive, only while the parts that the change rests on are as they were in that bundle.
func (s *Service) ApplyBundle(ctx context.Context, caller authority.Actor, change bundle.Change, ifActive, note string) (Applied, error) {
	if err := refusal.CheckNote("note", note); err != nil {
		return Applied{}, err
	}
	if _, err := s.Authority.TeamAdministrator(ctx, caller, change.Team); err != nil {
		return Applied{}, err
	}
	if err := s.Requests.ChargeAmendment(change.Team, admission.Applies); err != nil {
		return Applied{}, err
	}
	expected, err := s.expect(ctx, ifActive)
	if err != nil {
		return Applied{}, err
	}
	c, err := s.Authority.AmendBundle(ctx, &caller, change, func(a *Amendment, c Candidate) error {
		if err := a.MustAdministerTeam(change.Team); err != nil || c.ChangesNothing() {
			return err
		}
		if err := cmp.Or(expected.check(a.Active, change), a.MayReplace(c.Bundle)); err != nil || a.Active.Changes != nil {
			return err
		}
		a.Activate(c.Bundle, note)
		return nil
	})
	if err != nil {
		return Applied{}, err
	}
	applied := c.applied()
	if c.Active.Changes != nil && !c.ChangesNothing() {
		applied.Intent, err = s.Proposer.ProposeBundle(ctx, caller, c.Active, c.Bundle, note)
	}
	return applied, err
}

func (c Candidate) applied() Applied {
	return Applied{Digest: c.Bundle.Digest, Previous: c.Active.Digest, Warnings: c.Warnings}
}

// InstallChange is ApplyBundle for the owner of the database and the key file, who needs nobody's approval.
// Nothing changes if accept refuses the bundle that the change would make.
func (s *Service) InstallChange(ctx context.Context, change bundle.Change, accept func(*bundle.Bundle) error) (Applied, error) {
	return s.install(ctx, func(active *bundle.Bundle) (Candidate, error) {
		files, leftOut, err := active.Compose(change)
		if err != nil {
			return Candidate{}, err
		}
		b, err := bundle.Check(files, active)
		if err != nil {
			return Candidate{}, err
		}
		return Candidate{Active: active, Bundle: b, Warnings: slices.Concat(leftOut, b.WarningsSince(active))}, accept(b)
	})
}

// Install is InstallChange for a developer, whose files count over the active folders.
// A team keeps its folder only if the files declare the team and bring no folder for it.
func (s *Service) Install(ctx context.Context, files bundle.Files) (Applied, error) {
	return s.install(ctx, func(active *bundle.Bundle) (Candidate, error) {
		b, err := bundle.Check(files, active)
		if err != nil {
			return Candidate{}, err
		}
		whole, err := withKeptFolders(b, active)
		if err != nil {
			return Candidate{}, err
		}
		return Candidate{Active: active, Bundle: whole, Warnings: whole.Warnings}, nil
	})
}

// install activates, for the owner, what compose makes of the bundle that is active when that commits.
func (s *Service) install(ctx context.Context, compose func(active *bundle.Bundle) (Candidate, error)) (Applied, error) {
	if err := s.Authority.Sync(ctx); err != nil {
		return Applied{}, err
	}
	// Compiling first keeps it out of the transaction, unless another bundle becomes active meanwhile.
	c, err := compose(s.Authority.Bundle())
	if err != nil {
		return Applied{}, invalidBundle(err)
	}
	err = s.Authority.ReadAndAmend(ctx, nil, func(context.Context) (Decision, error) {
		if active := s.Authority.Bundle(); active.Digest != c.Active.Digest {
			again, err := compose(active)
			if err != nil {
				return nil, invalidBundle(err)
			}
			c = again
		}
		return func(a *Amendment) error {
			if !c.ChangesNothing() {
				a.Activate(c.Bundle, "")
				a.markOwner()
			}
			return nil
		}, nil
	})
	return c.applied(), err
}

func withKeptFolders(b, active *bundle.Bundle) (*bundle.Bundle, error) {
	parts := b.PartFiles()
	for team := range b.Teams {
		if kept := active.Part(team); parts[team] == nil && kept != nil {
			parts[team] = kept
		}
	}
	if len(parts) == len(b.Parts) {
		return b, nil
	}
	return bundle.Check(bundle.Join(parts), b, active)
}

// shortDigest is how much of a digest a plan shows.
const shortDigest = 12

// expectation is the bundle that a change was made against.
type expectation struct {
	// digest may be only a beginning. It is empty if any bundle will do.
	digest string
	// parts is nil unless the digest names a stored bundle, and there are teams.
	parts bundle.Parts
}

func (s *Service) expect(ctx context.Context, digest string) (expectation, error) {
	e := expectation{digest: digest}
	if len(digest) < shortDigest || s.Authority.Bundle().Teams == nil {
		return e, nil
	}
	if err := refusal.CheckName("if_active", digest); err != nil {
		return e, err
	}
	full, err := s.Ledger.BundleDigest(ctx, digest)
	if errors.Is(err, ledger.ErrNotFound) {
		return e, nil // check says that another is active
	} else if err != nil {
		return e, err
	}
	e.parts, err = s.Authority.Bundles.Parts(ctx, full)
	return e, err
}

func (e expectation) check(active *bundle.Bundle, change bundle.Change) error {
	matches := strings.HasPrefix(active.Digest, e.digest)
	differs := func(team string) bool { return e.parts[team] != active.Parts[team] }
	switch {
	case matches && e.digest != "" && len(e.digest) < shortDigest:
		return refusal.InvalidField("if_active", "give at least the first %d characters of the digest", shortDigest)
	case matches, e.parts != nil && !slices.ContainsFunc(change.RestsOn(e.parts, active.Parts), differs):
		return nil
	}
	return refusal.New(refusal.Precondition, refusal.BundleChanged, "the active bundle is %s, not %.64s; look at what changed before you apply", active.Digest, e.digest)
}

// MayReplace refuses a root that could never get a successor, and a team's folder that would slip out of a freeze.
func (a *Amendment) MayReplace(b *bundle.Bundle) error {
	if b.Parts[""] == a.Active.Parts[""] {
		return a.keepsFrozenNames(b)
	}
	switch next := a.Graph.WithBundle(b.Declared()); {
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
	a.bundles.keep(b)
	a.Bundle = b.Digest
	a.Files, a.Parts = toStore(b, a.Active)
	a.Record(receipts.OutcomeBundleApplied, b.Digest, note).Terms = a.activationTerms(b)
}
