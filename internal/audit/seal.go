package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// sealSize is about how many receipts one transaction seals.
const sealSize = 4096

// Seal gives a position to every receipt that had committed when it was called, and returns the head,
// which is durable. Any number of replicas may call it: they take turns.
//
// Callers that queue here share one pass, or a few hundred new streams would hold up sealing.
func (l *Log) Seal(ctx context.Context) (receipts.Checkpoint, error) {
	arrived := l.passes.Load()
	select {
	case l.sealing <- struct{}{}:
		defer func() { <-l.sealing }()
	case <-ctx.Done():
		return receipts.Checkpoint{}, ctx.Err()
	}
	var err error
	if l.lastWhole <= arrived {
		pass := l.passes.Add(1)
		err = l.catchUp(ctx)
		l.raise(ctx, err)
		if err == nil {
			l.lastWhole = pass
		}
	}
	head, _ := l.Newest()
	return head, err
}

func (l *Log) catchUp(ctx context.Context) error {
	head, waiting, err := l.ledger.LogHead(ctx)
	if err != nil {
		return err
	}
	if !waiting {
		if err := l.check(newTree(ctx, l.ledger.Log()), head); err != nil {
			return err
		}
		l.advance(head)
	}
	for waiting {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := l.ledger.Seal(ctx, func(ctx context.Context, s *ledger.Sealing) error {
			taken, err := l.extend(ctx, s)
			head = s.Head
			waiting = taken >= sealSize
			return err
		})
		if err != nil {
			return err
		}
		l.advance(head)
	}
	return nil
}

// extend seals the oldest receipts that wait, and says how many it looked at.
func (l *Log) extend(ctx context.Context, s *ledger.Sealing) (int, error) {
	t := newTree(ctx, s.LogReader)
	if err := l.check(t, s.Head); err != nil {
		return 0, err
	}
	rows, err := s.Take(ctx, sealSize)
	if err != nil {
		return 0, err
	}
	leaves, hashes, err := l.admit(ctx, s, rows)
	if err != nil || len(leaves) == 0 {
		return len(rows), err
	}
	tiles, head, err := t.grow(s.Head, hashes)
	if err != nil {
		return 0, err
	}
	return len(rows), s.Extend(ctx, leaves, tiles, head)
}

// admit keeps the rows that a replica wrote and that are not in the log already, and raises an alarm for the rest.
func (l *Log) admit(ctx context.Context, s *ledger.Sealing, rows []ledger.Unsealed) (leaves []ledger.Leaf, hashes []tlog.Hash, err error) {
	sealed, err := sealedNear(ctx, s, rows)
	if err != nil {
		return nil, nil, err
	}
	var refused []int64
	leaves = make([]ledger.Leaf, 0, len(rows))
	hashes = make([]tlog.Hash, 0, len(rows))
	for i := range rows {
		row := &rows[i]
		hash := tlog.RecordHash(row.Body)
		r, genuine := l.parseGenuine(row)
		if !genuine || sealed[hash] {
			refused = append(refused, row.ID)
			continue
		}
		leaves = append(leaves, ledger.NewLeaf(row.ID, &r))
		hashes = append(hashes, hash)
		sealed[hash] = true
	}
	if refused != nil {
		const mostNamed = 20
		message := fmt.Sprintf("someone writes to the database directly: forged or repeated rows in the table receipts will never be sealed (%d, with ids from %v)",
			len(refused), refused[:min(len(refused), mostNamed)])
		l.logger.Error("a break was opened", "kind", BreakForged, "message", message)
		s.Alarm(BreakForged, message)
	}
	return leaves, hashes, nil
}

// parseGenuine reads a row's receipt, and reports whether a replica wrote it and the other columns say the same.
func (l *Log) parseGenuine(row *ledger.Unsealed) (r receipts.Receipt, genuine bool) {
	if !l.keys.VerifyMAC(row.Body, row.MAC) {
		return r, false
	}
	r, err := receipts.Parse(row.Body)
	return r, err == nil &&
		r.Chain == row.Chain && r.Seq == row.Seq && string(r.Kind) == row.Kind && r.Actor == row.Actor &&
		r.Time.Sub(row.Time).Abs() < time.Microsecond
}

// sealedNear holds every leaf that one of the rows could repeat. A copy has the time of its original,
// so for fresh receipts these are the last few tiles.
func sealedNear(ctx context.Context, s *ledger.Sealing, rows []ledger.Unsealed) (map[tlog.Hash]bool, error) {
	times := make([]time.Time, len(rows))
	for i := range rows {
		times[i] = rows[i].Time
	}
	tiles, err := s.LeavesAt(ctx, slices.CompactFunc(times, time.Time.Equal))
	sealed := make(map[tlog.Hash]bool, len(rows)+len(tiles)*receipts.TileWidth)
	for _, tile := range tiles {
		for _, hash := range splitHashes(tile) {
			sealed[hash] = true
		}
	}
	return sealed, err
}
