package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/ledger"
)

// Applied is the result of making a bundle active.
type Applied struct {
	Digest, Previous string
	Warnings         bundle.Problems
}

// ApplyBundle makes a bundle active for an administrator. With ifActive, only in place of that one.
func (k *Kernel) ApplyBundle(ctx context.Context, caller authority.Actor, files bundle.Files, ifActive string) (Applied, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return Applied{}, err
	}
	// Checked again under the lock. Here it keeps strangers from making the server compile.
	if !ask(k, func(g *authority.Graph, now time.Time) bool { return g.Administers(p, now) }) {
		return Applied{}, lacks(p, authority.Administer)
	}
	return k.apply(ctx, &caller, files, ifActive)
}

// Install makes a bundle active for the owner of the database and the key file.
func (k *Kernel) Install(ctx context.Context, files bundle.Files) (Applied, error) {
	return k.apply(ctx, nil, files, "")
}

func (k *Kernel) apply(ctx context.Context, caller *authority.Actor, files bundle.Files, ifActive string) (Applied, error) {
	b, err := bundle.Load(files)
	if err != nil {
		return Applied{}, fail(Invalid, InvalidBundle, "%v", err)
	}
	k.bundles.put(b)
	applied := Applied{Digest: b.Digest, Warnings: b.Warnings}
	err = k.amend(ctx, caller, func(a *amender) error {
		if err := a.mustAdminister(); err != nil {
			return err
		}
		switch applied.Previous = a.bundle.Digest; {
		case applied.Previous == b.Digest:
			return nil
		case ifActive != "" && ifActive != applied.Previous:
			return fail(Precondition, BundleChanged, "the active bundle is %s, not %.64s; look at what changed before you apply", applied.Previous, ifActive)
		case caller != nil && !a.graph.Under(b.Declared()).HasAdministrator(a.now):
			return fail(Precondition, NoAdministrator, "under this bundle nobody would hold a live grant to administer, so it could never be replaced")
		}
		a.Bundle, a.Files = b.Digest, b.Files
		a.record("bundle_applied", b.Digest, "")
		return nil
	})
	return applied, err
}

// StoredBundle is a bundle's files as they were applied.
type StoredBundle struct {
	Digest string
	Files  bundle.Files
	Active bool
}

// Bundle reads a stored bundle, or with an empty digest the active one.
func (k *Kernel) Bundle(ctx context.Context, caller authority.Actor, digest string) (StoredBundle, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return StoredBundle{}, err
	}
	if !ask(k, func(g *authority.Graph, now time.Time) bool { return g.Oversees(p, now) }) {
		return StoredBundle{}, lacks(p, authority.Administer)
	}
	if err := checkName("digest", digest); err != nil {
		return StoredBundle{}, err
	}
	if active := k.edition().bundle; digest == "" || digest == active.Digest {
		return StoredBundle{Digest: active.Digest, Files: active.Files, Active: true}, nil
	}
	files, err := k.ledger.BundleFiles(ctx, digest)
	if errors.Is(err, ledger.ErrNotFound) {
		return StoredBundle{}, fail(NotFound, BundleNotFound, "no bundle with digest %q has been applied", digest)
	}
	return StoredBundle{Digest: digest, Files: files}, err
}
