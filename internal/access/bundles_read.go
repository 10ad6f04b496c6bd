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

// StoredBundle is a bundle's files as they were applied, proposed or shadowed: all, or those of one team's folder.
type StoredBundle struct {
	Digest string
	Files  bundle.Files
	Active bool
	// Root is what the root exposes to the team. It is set only for a team's folder in the active bundle.
	Root bundle.Files
}

// Bundle reads a stored bundle, or with an empty digest the active one. With a team, it reads that team's folder.
// Whoever may approve a bundle may read it.
func (s *Service) Bundle(ctx context.Context, caller authority.Actor, digest, team string) (StoredBundle, error) {
	if err := s.mayReadBundle(ctx, caller, digest, team); err != nil {
		return StoredBundle{}, err
	}
	if err := refusal.CheckName("digest", digest); err != nil {
		return StoredBundle{}, err
	}
	active := s.Authority.Bundle()
	if digest == "" {
		return activeFiles(active, team)
	}
	full, err := s.storedDigest(ctx, digest)
	if err != nil {
		return StoredBundle{}, err
	}
	if full == active.Digest {
		return activeFiles(active, team)
	}
	files, err := s.Authority.Bundles.Files(ctx, full)
	if err != nil {
		return StoredBundle{}, fmt.Errorf("reading bundle %s: %w", full, err)
	}
	if team != "" {
		files = files.Split()[team]
	}
	return StoredBundle{Digest: full, Files: files}, nil
}

func activeFiles(active *bundle.Bundle, team string) (StoredBundle, error) {
	if team == "" {
		return StoredBundle{Digest: active.Digest, Files: active.Files, Active: true}, nil
	}
	if err := active.CheckTeamName(team); err != nil {
		return StoredBundle{}, refusal.InvalidField("team", "%v", err)
	}
	root, err := active.Expose(team)
	return StoredBundle{Digest: active.Digest, Files: active.Part(team), Active: true, Root: root}, err
}

// storedDigest completes the beginning of a digest.
func (s *Service) storedDigest(ctx context.Context, digest string) (string, error) {
	full, err := s.Ledger.BundleDigest(ctx, digest)
	if errors.Is(err, ledger.ErrNotFound) {
		return "", refusal.New(refusal.NotFound, refusal.BundleNotFound, "there is not exactly one stored bundle whose digest begins with %q; `remit bundle list` shows those that were active", digest)
	}
	return full, err
}

// BundleAndBase reads a stored bundle and one to compare it with. Unless it is named, that is the active
// bundle or, for the active bundle, the one before the latest change of what is read. The first bundle has the zero base.
func (s *Service) BundleAndBase(ctx context.Context, caller authority.Actor, digest, baseDigest, team string) (stored, base StoredBundle, err error) {
	stored, err = s.Bundle(ctx, caller, digest, team)
	if err != nil {
		return stored, base, err
	}
	if baseDigest == "" && stored.Active {
		latest, err := s.Ledger.ActivationsOf(ctx, partOrAll(team, false), 0, 1)
		if err != nil || len(latest) == 0 || latest[0].Previous == "" {
			return stored, base, err
		}
		baseDigest = latest[0].Previous
	}
	base, err = s.Bundle(ctx, caller, baseDigest, team)
	return stored, base, err
}

func partOrAll(team string, rootOnly bool) *string {
	if team == "" && !rootOnly {
		return nil
	}
	return &team
}

func (s *Service) mayReadBundle(ctx context.Context, caller authority.Actor, digest, team string) error {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	if err := refusal.CheckName("team", team); err != nil {
		return err
	}
	if !who.MayReadBundle(digest) && (team == "" || !who.MayReadFolder(team)) {
		return lacksOver(who.ID, authority.Administer, team)
	}
	return nil
}

// MayReadBundle reports whether the caller may read a stored bundle, or with an empty digest the active one.
func (c Caller) MayReadBundle(digest string) bool {
	return c.SeesEverything() || c.approvesChanges(digest, "")
}

// MayReadFolder reports whether the caller oversees a team, or plans or approves its changes, and so may read its folder in any bundle.
func (c Caller) MayReadFolder(team string) bool {
	return c.InspectsTeam(team) || c.MustPlan(team) == nil || c.approvesChanges("", team)
}

func (c Caller) approvesChanges(digest, team string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	rule := c.of.active.Bundle.Changes
	if rule == nil || !rule.Quorum.Admits(c.Principal) {
		return false
	}
	return c.of.graph.ApprovesBundle(c.Principal, digest, now) || c.of.graph.ApprovesPart(c.Principal, team, now)
}

// Activations reads a page of the bundles that have been active, newest first: all, or those that changed one
// team's folder or the root's files. A zero cursor means that it is the last.
func (s *Service) Activations(ctx context.Context, caller authority.Actor, team string, rootOnly bool, below int64, limit int) ([]ledger.Activation, int64, error) {
	if err := s.mayReadBundle(ctx, caller, "", team); err != nil {
		return nil, 0, err
	}
	if team != "" && rootOnly {
		return nil, 0, refusal.InvalidField("root_only", "give either team or root_only")
	}
	page, err := s.Ledger.ActivationsOf(ctx, partOrAll(team, rootOnly), below, limit+1)
	if len(page) <= limit {
		return page, 0, err
	}
	return page[:limit], page[limit-1].Version, err
}
