package access

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Candidate is the bundle that a change would make of the active one.
type Candidate struct {
	Active, Bundle *bundle.Bundle
	// Warnings are for whoever sent the change, so a team gets only those of its folder.
	Warnings bundle.Problems
}

// ChangesNothing reports whether the candidate is active already.
func (c Candidate) ChangesNothing() bool { return c.Active.Digest == c.Bundle.Digest }

// Candidate compiles a change that a caller has sent. Only one who may plan it can make the server compile.
func (a *Authority) Candidate(ctx context.Context, caller authority.Actor, change bundle.Change) (Candidate, error) {
	if _, err := a.Planner(ctx, caller, change.Team); err != nil {
		return Candidate{}, err
	}
	return a.composeInTurn(ctx, change)
}

// Compose is Candidate without asking who wants it. It takes what parts it can from the earlier bundles.
func (a *Authority) Compose(ctx context.Context, change bundle.Change, earlier ...*bundle.Bundle) (Candidate, error) {
	active := a.Bundle()
	files, warnings, err := active.Compose(change)
	if err != nil {
		return Candidate{}, invalidBundle(err)
	}
	b, err := a.Bundles.candidate(ctx, files, append([]*bundle.Bundle{active}, earlier...))
	if err != nil {
		return Candidate{}, invalidBundle(bundle.ForTeam(err, change.Team))
	}
	if change.Team != "" {
		return Candidate{Active: active, Bundle: b, Warnings: b.Warnings.Within(change.Team)}, nil
	}
	return Candidate{Active: active, Bundle: b, Warnings: slices.Concat(warnings, b.WarningsSince(active))}, nil
}

// invalidBundle turns a bundle's problems into a refusal, and leaves any other error as it is.
func invalidBundle(err error) error {
	if bundle.IsRefusal(err) {
		return refusal.New(refusal.Invalid, refusal.InvalidBundle, "%v", err)
	}
	return err
}

// AmendBundle is Amend for a decision about a change of the bundle. The candidate is made from the very bundle
// that is active when the decision is taken, so changes of different parts never undo each other.
func (a *Authority) AmendBundle(ctx context.Context, caller *authority.Actor, change bundle.Change, decide func(*Amendment, Candidate) error) (Candidate, error) {
	// Compiling first keeps it out of the transaction. If another part changes meanwhile, only the joining is repeated.
	c, err := a.composeInTurn(ctx, change)
	if err != nil {
		return c, err
	}
	err = a.ReadAndAmend(ctx, caller, func(ctx context.Context) (_ Decision, err error) {
		c, err = a.Refresh(ctx, change, c)
		return func(amendment *Amendment) error { return decide(amendment, c) }, err
	})
	return c, err
}

// Refresh makes a candidate again, if another bundle has become active since it was made.
func (a *Authority) Refresh(ctx context.Context, change bundle.Change, c Candidate) (Candidate, error) {
	active := a.Bundle()
	if active.Digest == c.Active.Digest {
		return c, nil
	}
	if active.Teams == nil && change.Team == "" && c.Active.Teams == nil {
		c.Active = active
		return c, nil
	}
	return a.Compose(ctx, change, c.Bundle)
}

// Store keeps a candidate without making it active. The active bundle that it was made from must be given.
func (c *Bundles) Store(ctx context.Context, b, active *bundle.Bundle) error {
	files, parts := toStore(b, active)
	return c.ledger.StoreParts(ctx, b.Digest, files, parts)
}

// toStore gives a bundle as the ledger takes it, without the parts that a stored one has.
func toStore(b, stored *bundle.Bundle) (bundle.Files, ledger.Parts) {
	if b.Teams == nil {
		return b.Files, ledger.Parts{}
	}
	parts := ledger.Parts{Digests: b.Parts, New: map[string]map[string][]byte{}}
	for team, digest := range b.Parts {
		if stored.Parts[team] != digest {
			parts.New[digest] = b.Part(team)
		}
	}
	return nil, parts
}
