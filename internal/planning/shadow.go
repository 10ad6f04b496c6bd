package planning

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// maxShadowed is how many disagreements are kept: the newest.
const maxShadowed = 10_000

// Shadow is how a candidate has compared with the active bundle since it was started.
type Shadow struct {
	ledger.Shadow
	// Behind counts the sealed receipts that it has yet to look at.
	Behind   int64
	CaughtUp bool
	Coverage plan.Coverage
	// Totals covers the disagreements that are kept. Full says that older ones may have been dropped.
	Totals plan.Totals
	Full   bool
}

// StartShadow has a candidate compared with the active bundle from now on. It never decides anything.
func (s *Service) StartShadow(ctx context.Context, caller authority.Actor, change bundle.Change) (*bundle.Bundle, error) {
	c, err := s.authority.Candidate(ctx, caller, change)
	if err != nil {
		return nil, err
	}
	b := c.Bundle
	if err := s.authority.Bundles.Store(ctx, b, c.Active); err != nil {
		return nil, err
	}
	return b, s.ledger.StartShadow(ctx, b.Digest, caller.ID)
}

// StopShadow ends the shadow, forgets what it found, and gives its digest.
func (s *Service) StopShadow(ctx context.Context, caller authority.Actor) (string, error) {
	if _, err := s.authority.Administrator(ctx, caller); err != nil {
		return "", err
	}
	shadow, err := s.ledger.StopShadow(ctx)
	return shadow.Digest, orNoShadow(err)
}

func orNoShadow(err error) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return refusal.New(refusal.NotFound, refusal.NoShadow, "no bundle is being shadowed; start one with `remit shadow start DIR`")
	}
	return err
}

// Shadow reads the shadow and a page of its disagreements, newest first. A zero cursor means that it is the last.
func (s *Service) Shadow(ctx context.Context, caller authority.Actor, below int64, limit int) (shadow Shadow, page []plan.Difference, next int64, err error) {
	who, err := s.authority.Administrator(ctx, caller)
	if err != nil {
		return shadow, nil, 0, err
	}
	shadow, err = s.readShadow(ctx)
	if err != nil {
		return shadow, nil, 0, err
	}
	kept, err := s.ledger.ShadowDifferences(ctx, 0, maxShadowed)
	if err != nil {
		return shadow, nil, 0, err
	}
	size := 0
	last := int64(0)
	for _, row := range kept {
		var d plan.Difference
		if err := json.Unmarshal(row.Body, &d); err != nil {
			return shadow, nil, 0, err
		}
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
	shadow.Full = len(kept) == maxShadowed
	s.hideMessages(who, page)
	return shadow, page, next, nil
}

func (s *Service) readShadow(ctx context.Context) (shadow Shadow, err error) {
	head, unsealed, err := s.ledger.LogHead(ctx)
	if err != nil {
		return shadow, err
	}
	shadow.Shadow, err = s.ledger.Shadow(ctx)
	if err != nil {
		return shadow, orNoShadow(err)
	}
	shadow.Behind = max(head.Size-shadow.Position, 0)
	shadow.CaughtUp = shadow.Behind == 0 && !unsealed
	return shadow, json.Unmarshal(shadow.Shadow.Coverage, &shadow.Coverage)
}
