package kernel

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/ledger"
)

// NoShadow says that no bundle is being shadowed.
const NoShadow authority.Code = "NO_SHADOW"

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
func (k *Kernel) StartShadow(ctx context.Context, caller authority.Actor, files bundle.Files) (*bundle.Bundle, error) {
	b, err := k.loadFor(ctx, caller, files)
	if err != nil {
		return nil, err
	}
	if err := k.ledger.StoreBundle(ctx, b.Digest, b.Files); err != nil {
		return nil, err
	}
	return b, k.ledger.StartShadow(ctx, b.Digest, caller.ID)
}

// StopShadow ends the shadow, forgets what it found, and gives its digest.
func (k *Kernel) StopShadow(ctx context.Context, caller authority.Actor) (string, error) {
	if _, err := k.administrator(ctx, caller); err != nil {
		return "", err
	}
	s, err := k.ledger.StopShadow(ctx)
	return s.Digest, orNoShadow(err)
}

func orNoShadow(err error) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return fail(NotFound, NoShadow, "no bundle is being shadowed; start one with `remit shadow start DIR`")
	}
	return err
}

// Shadow reads the shadow and a page of its disagreements, newest first. A zero cursor means that it is the last.
func (k *Kernel) Shadow(ctx context.Context, caller authority.Actor, below int64, limit int) (s Shadow, page []plan.Difference, next int64, err error) {
	p, err := k.administrator(ctx, caller)
	if err != nil {
		return s, nil, 0, err
	}
	if s, err = k.readShadow(ctx); err != nil {
		return s, nil, 0, err
	}
	kept, err := k.ledger.ShadowDifferences(ctx, 0, maxShadowed)
	if err != nil {
		return s, nil, 0, err
	}
	size, last := 0, int64(0)
	for _, row := range kept {
		var d plan.Difference
		if err := json.Unmarshal(row.Body, &d); err != nil {
			return s, nil, 0, err
		}
		switch s.Totals.Add(d); {
		case below != 0 && row.Number >= below:
		case len(page) < limit && size <= maxPageBytes:
			page, size, last = append(page, d), size+len(row.Body), row.Number
		default:
			next = last
		}
	}
	s.Full = len(kept) == maxShadowed
	k.conceal(p, page)
	return s, page, next, nil
}

func (k *Kernel) readShadow(ctx context.Context) (s Shadow, err error) {
	head, unsealed, err := k.ledger.LogHead(ctx)
	if err != nil {
		return s, err
	}
	if s.Shadow, err = k.ledger.Shadow(ctx); err != nil {
		return s, orNoShadow(err)
	}
	s.Behind = max(head.Size-s.Position, 0)
	s.CaughtUp = s.Behind == 0 && !unsealed
	return s, json.Unmarshal(s.Shadow.Coverage, &s.Coverage)
}
