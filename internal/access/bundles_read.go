package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// StoredBundle is a bundle's files as they were applied, proposed or shadowed.
type StoredBundle struct {
	Digest string
	Files  bundle.Files
	Active bool
}

// Bundle reads a stored bundle, or with an empty digest the active one. Whoever may approve a bundle may read it.
func (s *Service) Bundle(ctx context.Context, caller authority.Actor, digest string) (StoredBundle, error) {
	if err := s.mayReadBundle(ctx, caller, digest); err != nil {
		return StoredBundle{}, err
	}
	if err := refusal.CheckName("digest", digest); err != nil {
		return StoredBundle{}, err
	}
	if active := s.Authority.Bundle(); digest == "" || digest == active.Digest {
		return StoredBundle{Digest: active.Digest, Files: active.Files, Active: true}, nil
	}
	full, err := s.Ledger.BundleDigest(ctx, digest)
	if errors.Is(err, ledger.ErrNotFound) {
		return StoredBundle{}, refusal.New(refusal.NotFound, refusal.BundleNotFound, "there is not exactly one stored bundle whose digest begins with %q; `remit bundle list` shows those that were active", digest)
	} else if err != nil {
		return StoredBundle{}, err
	}
	files, err := s.Ledger.BundleFiles(ctx, full)
	if got := bundle.Files(files).Digest(); err == nil && got != full {
		return StoredBundle{}, fmt.Errorf("the stored files of bundle %s have digest %s", full, got)
	}
	return StoredBundle{Digest: full, Files: files, Active: full == s.Authority.Bundle().Digest}, err
}

// BundleAndBase reads a stored bundle and one to compare it with. Unless it is named, that is the active
// bundle or, for the active bundle, the one that it replaced. The first bundle has the zero base.
func (s *Service) BundleAndBase(ctx context.Context, caller authority.Actor, digest, baseDigest string) (stored, base StoredBundle, err error) {
	stored, err = s.Bundle(ctx, caller, digest)
	if err != nil {
		return stored, base, err
	}
	if baseDigest == "" && stored.Active {
		latest, err := s.Ledger.Activations(ctx, 0, 1)
		if err != nil || len(latest) == 0 || latest[0].Previous == "" {
			return stored, base, err
		}
		baseDigest = latest[0].Previous
	}
	base, err = s.Bundle(ctx, caller, baseDigest)
	return stored, base, err
}

func (s *Service) mayReadBundle(ctx context.Context, caller authority.Actor, digest string) error {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	if !who.MayReadBundle(digest) {
		return who.Lacks(authority.Administer)
	}
	return nil
}

// MayReadBundle reports whether the caller may read a stored bundle, or with an empty digest the active one.
func (c Caller) MayReadBundle(digest string) bool {
	return c.SeesEverything() || c.approvesBundle(digest)
}

func (c Caller) approvesBundle(digest string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	rule := c.of.active.Bundle.Changes
	return rule != nil && rule.Quorum.Admits(c.Principal) && c.of.graph.ApprovesBundle(c.Principal, digest, now)
}

// Activations reads a page of the bundles that have been active, newest first. A zero cursor means that it is the last.
func (s *Service) Activations(ctx context.Context, caller authority.Actor, below int64, limit int) ([]ledger.Activation, int64, error) {
	if err := s.mayReadBundle(ctx, caller, ""); err != nil {
		return nil, 0, err
	}
	page, err := s.Ledger.Activations(ctx, below, limit+1)
	if len(page) <= limit {
		return page, 0, err
	}
	return page[:limit], page[limit-1].Version, err
}
