package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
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
func (k *Kernel) ApplyBundle(ctx context.Context, caller authority.Actor, files bundle.Files, ifActive, note string) (Applied, error) {
	if err := checkNote("note", note); err != nil {
		return Applied{}, err
	}
	b, err := k.loadFor(ctx, caller, files)
	if err != nil {
		return Applied{}, err
	}
	var active *bundle.Bundle
	err = k.amend(ctx, &caller, func(a *amender) error {
		if active = a.bundle; !a.administers() || active.Digest == b.Digest {
			return a.mustAdminister()
		}
		if err := a.mayReplace(ifActive, b); err != nil || active.Changes != nil {
			return err
		}
		k.activate(a, b, note)
		return nil
	})
	if err != nil {
		return Applied{}, err
	}
	applied := Applied{Digest: b.Digest, Previous: active.Digest, Warnings: b.Warnings}
	if active.Changes != nil && active.Digest != b.Digest {
		applied.Intent, err = k.proposeBundle(ctx, caller, active, b, note)
	}
	return applied, err
}

// Install makes a bundle active for the owner of the database and the key file, who needs nobody's approval.
func (k *Kernel) Install(ctx context.Context, files bundle.Files) (Applied, error) {
	b, err := loadBundle(files)
	if err != nil {
		return Applied{}, err
	}
	applied := Applied{Digest: b.Digest, Warnings: b.Warnings}
	err = k.amend(ctx, nil, func(a *amender) error {
		if applied.Previous = a.bundle.Digest; applied.Previous != b.Digest {
			k.activate(a, b, "")
			a.markOwner()
		}
		return nil
	})
	return applied, err
}

// markOwner says on the latest receipt that it rests on no grant and no approval, if that is so.
func (a *amender) markOwner() {
	if a.by.ID == "" {
		a.Steps[len(a.Steps)-1].Receipt.RestsOn = "owner"
	}
}

func loadBundle(files bundle.Files) (*bundle.Bundle, error) {
	b, err := bundle.Load(files)
	if err != nil {
		return nil, fail(Invalid, InvalidBundle, "%v", err)
	}
	return b, nil
}

// loadFor keeps strangers from making the server compile.
func (k *Kernel) loadFor(ctx context.Context, caller authority.Actor, files bundle.Files) (*bundle.Bundle, error) {
	if _, err := k.administrator(ctx, caller); err != nil {
		return nil, err
	}
	return loadBundle(files)
}

// stillAdministers is administrator for a stream, which can outlive a grant or a token.
func (k *Kernel) stillAdministers(caller authority.Actor) (authority.Principal, error) {
	p, err := k.stillPrincipal(caller)
	if err == nil && !ask(k, func(g *authority.Graph, now time.Time) bool { return g.Administers(p, now) }) {
		err = lacks(p, authority.Administer)
	}
	return p, err
}

// mayReplace refuses a bundle that is meant for another predecessor, or that could never get a successor.
func (a *amender) mayReplace(ifActive string, b *bundle.Bundle) error {
	switch next := a.graph.Under(b.Declared()); {
	case ifActive != "" && ifActive != a.bundle.Digest:
		return fail(Precondition, BundleChanged, "the active bundle is %s, not %.64s; look at what changed before you apply", a.bundle.Digest, ifActive)
	case !next.HasAdministrator(a.now):
		return fail(Precondition, NoAdministrator, "under this bundle nobody would hold a live grant to administer, so it could never be replaced")
	case !next.AdministratorSignsIn(a.now):
		return fail(Precondition, NoAdministrator, "under this bundle no administrator could sign in, so it could never be replaced; "+
			"keep a present one until the new one has a token")
	case b.Changes != nil && !next.CanApprove(b.Changes.Quorum, a.now):
		return fail(Precondition, NoAdministrator, "this bundle asks for %s, but too many of the grants for that are revoked or expired, so it could never be replaced", b.Changes)
	}
	return nil
}

func (k *Kernel) activate(a *amender, b *bundle.Bundle, note string) {
	k.bundles.put(b)
	a.Bundle, a.Files = b.Digest, b.Files
	a.record("bundle_applied", b.Digest, note)
}

// StoredBundle is a bundle's files as they were applied, proposed or shadowed.
type StoredBundle struct {
	Digest string
	Files  bundle.Files
	Active bool
}

// Bundle reads a stored bundle, or with an empty digest the active one. Whoever may approve a bundle may read it.
func (k *Kernel) Bundle(ctx context.Context, caller authority.Actor, digest string) (StoredBundle, error) {
	if err := k.mayReadBundle(ctx, caller, digest); err != nil {
		return StoredBundle{}, err
	}
	if err := checkName("digest", digest); err != nil {
		return StoredBundle{}, err
	}
	if active := k.edition().bundle; digest == "" || digest == active.Digest {
		return StoredBundle{Digest: active.Digest, Files: active.Files, Active: true}, nil
	}
	full, err := k.ledger.BundleDigest(ctx, digest)
	if errors.Is(err, ledger.ErrNotFound) {
		return StoredBundle{}, fail(NotFound, BundleNotFound, "there is not exactly one stored bundle whose digest begins with %q; `remit bundle list` shows those that were active", digest)
	} else if err != nil {
		return StoredBundle{}, err
	}
	files, err := k.ledger.BundleFiles(ctx, full)
	return StoredBundle{Digest: full, Files: files, Active: full == k.edition().bundle.Digest}, err
}

func (k *Kernel) mayReadBundle(ctx context.Context, caller authority.Actor, digest string) error {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return err
	}
	rule := k.edition().bundle.Changes
	if !ask(k, func(g *authority.Graph, now time.Time) bool {
		return g.Oversees(p, now) || (rule != nil && rule.Quorum.Admits(p) && g.ApprovesBundle(p, digest, now))
	}) {
		return lacks(p, authority.Administer)
	}
	return nil
}

// Activations reads a page of the bundles that have been active, newest first. A zero cursor means that it is the last.
func (k *Kernel) Activations(ctx context.Context, caller authority.Actor, below int64, limit int) ([]ledger.Activation, int64, error) {
	if err := k.mayReadBundle(ctx, caller, ""); err != nil {
		return nil, 0, err
	}
	page, err := k.ledger.Activations(ctx, below, limit+1)
	if len(page) <= limit {
		return page, 0, err
	}
	return page[:limit], page[limit-1].Version, err
}
