package planning

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// keptOf is how many disagreements a shadow keeps: the newest.
func keptOf(team string) int {
	if team == "" {
		return 10_000
	}
	return 2_000
}

// Shadow is how a candidate has compared with the active bundle since it was started.
type Shadow struct {
	ledger.Shadow
	// Behind counts the sealed receipts that it has yet to look at. It is zero for a team, since most are not its own.
	Behind   int64
	CaughtUp bool
	Coverage plan.Coverage
	// Totals covers the disagreements that are kept. Full says that older ones may have been dropped.
	Totals plan.Totals
	Full   bool
}

// StartShadow has a change compared with the active bundle from now on. It never decides anything.
func (s *Service) StartShadow(ctx context.Context, caller authority.Actor, change bundle.Change) (access.Candidate, error) {
	c, err := s.authority.Candidate(ctx, caller, change)
	if err != nil {
		return c, err
	}
	if change.Team == "" {
		if err := s.authority.Bundles.Store(ctx, c.Bundle, c.Active); err != nil {
			return c, err
		}
		change.Files = nil
	}
	kept, err := json.Marshal(change)
	if err != nil {
		return c, err
	}
	return c, s.ledger.StartShadowOf(ctx, change.Team, c.Bundle.Digest, caller.ID, kept)
}

// shadowedChange reads back what StartShadow kept.
func (s *Service) shadowedChange(ctx context.Context, shadow ledger.Shadow) (change bundle.Change, err error) {
	kept, err := s.ledger.ShadowChange(ctx, shadow)
	if err != nil {
		return change, err
	}
	if err := json.Unmarshal(kept, &change); err != nil {
		return change, err
	}
	change.Team = shadow.Team
	if shadow.Team == "" {
		change.Files, err = s.authority.Bundles.Files(ctx, shadow.Digest)
	}
	return change, err
}

// StopShadow ends the shadow of a team or of the root, forgets what it found, and gives its digest.
func (s *Service) StopShadow(ctx context.Context, caller authority.Actor, team string) (string, error) {
	if _, err := s.shadowReader(ctx, caller, team); err != nil {
		return "", err
	}
	shadow, err := s.ledger.StopShadowOf(ctx, team)
	return shadow.Digest, orNoShadow(err, team)
}

func (s *Service) shadowReader(ctx context.Context, caller authority.Actor, team string) (access.Caller, error) {
	who, err := s.authority.Planner(ctx, caller, team)
	if err != nil {
		return who, err
	}
	return who, refusal.CheckName("team", team)
}

func orNoShadow(err error, team string) error {
	switch {
	case !errors.Is(err, ledger.ErrNotFound):
		return err
	case team != "":
		return refusal.New(refusal.NotFound, refusal.NoShadow, "the team %.64q has no shadow; start one with `remit shadow start DIR --team TEAM`", team)
	}
	return refusal.New(refusal.NotFound, refusal.NoShadow, "no bundle is being shadowed; start one with `remit shadow start DIR`")
}

// Shadow reads a shadow and a page of its disagreements, newest first. A zero cursor means that it is the last.
func (s *Service) Shadow(ctx context.Context, caller authority.Actor, team string, below int64, limit int) (shadow Shadow, page []plan.Difference, next int64, err error) {
	who, err := s.shadowReader(ctx, caller, team)
	if err != nil {
		return shadow, nil, 0, err
	}
	shadow, err = s.readShadow(ctx, team)
	if err != nil {
		return shadow, nil, 0, err
	}
	kept, err := s.ledger.ShadowDifferencesOf(ctx, team, 0, keptOf(team))
	if err != nil {
		return shadow, nil, 0, err
	}
	shown := s.screenFor(who, team)
	size := 0
	last := int64(0)
	for _, row := range kept {
		var d plan.Difference
		if err := json.Unmarshal(row.Body, &d); err != nil {
			return shadow, nil, 0, err
		}
		d = shown(d)
		switch shadow.Totals.Add(d); {
		case below != 0 && row.Number >= below:
		case len(page) < limit && size <= memory.MaxPage:
			page = append(page, d)
			size += len(row.Body)
			last = row.Number
		default:
			next = last
		}
	}
	shadow.Full = len(kept) == keptOf(team)
	return shadow, page, next, nil
}

func (s *Service) readShadow(ctx context.Context, team string) (shadow Shadow, err error) {
	head, unsealed, err := s.ledger.LogHead(ctx)
	if err != nil {
		return shadow, err
	}
	shadow.Shadow, err = s.ledger.ShadowOf(ctx, team)
	if err != nil {
		return shadow, orNoShadow(err, team)
	}
	shadow.CaughtUp = shadow.Position >= head.Size && !unsealed
	if team == "" {
		shadow.Behind = max(head.Size-shadow.Position, 0)
	}
	return shadow, json.Unmarshal(shadow.Shadow.Coverage, &shadow.Coverage)
}
