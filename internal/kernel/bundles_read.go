package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/ledger"
)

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
		return g.SeesEverything(p, now) || (rule != nil && rule.Quorum.Admits(p) && g.ApprovesBundle(p, digest, now))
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
