package kernel

import (
	"context"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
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
	b, err := checkBundle(files)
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

func checkBundle(files bundle.Files) (*bundle.Bundle, error) {
	b, err := bundle.Check(files)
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
	return k.candidate(ctx, files)
}

// shortDigest is how much of a digest a plan shows.
const shortDigest = 12

// mayReplace refuses a bundle that is meant for another predecessor, or that could never get a successor.
func (a *amender) mayReplace(ifActive string, b *bundle.Bundle) error {
	switch next := a.graph.WithBundle(b.Declared()); {
	case ifActive != "" && len(ifActive) < shortDigest && strings.HasPrefix(a.bundle.Digest, ifActive):
		return InvalidField("if_active", "give at least the first %d characters of the digest", shortDigest)
	case !strings.HasPrefix(a.bundle.Digest, ifActive):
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
	k.bundles.Keep(b)
	a.Bundle, a.Files = b.Digest, b.Files
	a.record("bundle_applied", b.Digest, note).Terms = a.activationTerms(b)
}
