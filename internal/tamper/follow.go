package tamper

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// followFor leaves a part of each turn to the round, however far behind the follower is.
const followFor = 8 * time.Second

// follow checks the receipts that have been sealed since the last turn, and adds up their charges. Sealed
// receipts never change, so this needs no single moment.
func (s *search) follow(ctx context.Context, deadline time.Time) error {
	head, _, err := s.ledger.LogHead(ctx)
	if err != nil || s.Followed >= head.Size {
		return unlessForTheRound(err)
	}
	f := &following{search: s, log: s.ledger.Log()}
	tiles := audit.NewTiles(ctx, f.log, head)
	err = f.resume(ctx, head)
	for err == nil && s.Followed < head.Size && !past(deadline) {
		err = f.tile(ctx, tiles, min(endOfTile(s.Followed), head.Size))
	}
	if err != nil {
		s.follower = nil
	}
	return unlessForTheRound(err)
}

// unlessForTheRound drops an error that is a sign of tampering, since the round makes a finding of it.
func unlessForTheRound(err error) error {
	if errors.Is(err, ledger.ErrForeignHead) || errors.Is(err, ledger.ErrChainBroken) || errors.Is(err, ledger.ErrNotFound) {
		return nil
	}
	return err
}

func endOfTile(position int64) int64 {
	return position - position%receipts.TileWidth + receipts.TileWidth
}

type following struct {
	*search
	log ledger.LogReader
}

// resume tells a new follower of authority as it stood where it will begin.
func (f *following) resume(ctx context.Context, head receipts.Checkpoint) error {
	if f.follower != nil {
		return nil
	}
	earlier, err := f.log.Positions(ctx, []string{receipts.AuthorityChain}, 0, f.Followed)
	if err != nil {
		return err
	}
	standing, err := f.ledger.Standing(ctx)
	if err != nil {
		return err
	}
	f.follower = audit.NewFollower(head.Installation(), f.loadBundle)
	return f.ledger.AuthorityChain(ctx, ledger.Tip{}, standing.End, func(page []ledger.Amended) (err error) {
		for n := 0; n < len(page) && page[n].Seq < int64(len(earlier)) && err == nil; n++ {
			err = f.follower.RecallAuthority(&receipts.Entry{Receipt: page[n].Receipt, Body: page[n].Body})
		}
		return err
	})
}

// loadBundle keeps in s.unloaded a failure that is no fault of the log.
func (s *search) loadBundle(digest string) (*bundle.Bundle, error) {
	ctx := context.Background() // both reads have a timeout of their own
	b, err := s.bundles.Get(ctx, digest)
	if err == nil {
		return b, nil
	}
	files, unread := s.ledger.BundleFiles(ctx, digest)
	altered := errors.Is(unread, ledger.ErrNotFound) || (unread == nil && receipts.BundleDigest(files) != digest)
	if !altered {
		s.unloaded = err
	}
	return nil, err
}

// tile follows up to a position in the present tile.
func (f *following) tile(ctx context.Context, tiles audit.Tiles, end int64) error {
	rows, err := f.log.Bodies(ctx, f.Followed, end)
	if err != nil {
		return err
	}
	entries, _, err := f.proven(tiles, f.Followed, end, rows)
	if err != nil {
		return err
	}
	for n := range entries {
		e := &entries[n]
		if err := f.check(ctx, e); err != nil {
			return err
		}
		f.Spending.add(&e.Receipt)
		f.Followed = e.Position + 1
	}
	f.Followed = end
	return nil
}

func (f *following) check(ctx context.Context, e *sealed) error {
	f.unloaded = nil
	if chain := f.follower.Needs(&e.Entry); chain != "" {
		bodies, err := f.log.ChainBefore(ctx, chain, e.row.ID)
		if err != nil {
			return err
		}
		f.follower.Recall(bodies)
	}
	fault := f.follower.Check(&e.Entry)
	if fault != nil && f.unloaded == nil {
		f.note(findingf("receipts", "position "+strconv.FormatInt(e.Position, 10), "of %s, it fails verification: %v", e.Chain, fault).always())
	}
	return f.unloaded
}
