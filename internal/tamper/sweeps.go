package tamper

import (
	"context"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// The walk finds the rows that the log tells of. These sweeps go the other way, and find those that it does not.

func (s *search) noteOrphans(ctx context.Context, i *ledger.Inspection, after *int64, head receipts.Checkpoint) (last *int64, err error) {
	orphans, last, err := i.Orphans(ctx, after, page, head.Size)
	for _, id := range orphans {
		s.note(Finding{Table: "receipts", Key: fmt.Sprint("the row with id ", id), What: "it is not in the log, and does not wait to be sealed"})
	}
	return last, err
}

// sweepReceipts ends at the table's end, or once it has seen twice the rows that there were: a busy log grows faster than this goes.
func (s *search) sweepReceipts(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) (last bool, err error) {
	reached, err := s.noteOrphans(ctx, i, s.Lap.Receipt, head)
	if err != nil || reached == nil {
		return true, err
	}
	s.Lap.Receipt = reached
	s.Lap.Rows += page
	return s.Lap.Rows > 2*s.Lap.Size, nil
}

func (s *search) sweepIntents(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) (bool, error) {
	return s.sweepChained(ctx, i, ledger.IntentsTable, &s.Lap.Intent)
}

func (s *search) sweepRuns(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) (bool, error) {
	return s.sweepChained(ctx, i, ledger.RunsTable, &s.Lap.Run)
}

func (s *search) sweepBatches(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) (bool, error) {
	return s.sweepChained(ctx, i, ledger.BatchesTable, &s.Lap.Batch)
}

func (s *search) sweepChained(ctx context.Context, i *ledger.Inspection, table ledger.Chained, after *string) (last bool, err error) {
	ids, err := i.IDs(ctx, table, *after, page)
	if err != nil || len(ids) == 0 {
		return true, err
	}
	chainless, err := i.Chainless(ctx, ids)
	if err != nil {
		return true, err
	}
	for _, id := range chainless {
		s.note(Finding{Table: string(table), Key: id, What: "it has no first receipt"})
	}
	*after = ids[len(ids)-1]
	return len(ids) < page, nil
}

func (s *search) sweepKeys(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) (last bool, err error) {
	rows, err := i.KeyRowsAfter(ctx, s.Lap.Key, page)
	if err != nil || len(rows) == 0 {
		return true, err
	}
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.Intents...)
	}
	holders, err := i.Intents(ctx, ids)
	if err != nil {
		return true, err
	}
	for _, row := range rows {
		if err := s.checkKey(ctx, i, row, holders); err != nil {
			return true, err
		}
	}
	s.Lap.Key = rows[len(rows)-1].Key
	return len(rows) < page, nil
}

func (s *search) checkKey(ctx context.Context, i *ledger.Inspection, row ledger.KeyRow, holders map[string]*ledger.InspectedIntent) error {
	for _, id := range row.Intents {
		in := holders[id]
		claims := in != nil && (!in.Understood || slices.Contains(in.HeldKeys(), row.Key))
		if !claims {
			s.note(findingf("business_keys", row.Key, "it is held for %s, which has no claim to it", id))
		}
	}
	if len(row.Intents) < 2 {
		return nil
	}
	chains, err := i.Chains(ctx, row.Intents)
	unexplained := slices.DeleteFunc(slices.Clone(row.Intents), func(id string) bool { return metRestore(chains[id]) })
	if err == nil && len(unexplained) > 1 {
		s.note(findingf("business_keys", row.Key, "%s and %s share it with no restore, so the same thing may have been done twice", unexplained[0], unexplained[1]))
	}
	return err
}

// metRestore reports whether a restore had a hand in a chain. Only that lets intents share a key.
func metRestore(bodies [][]byte) bool {
	attempted := false
	return slices.ContainsFunc(bodies, func(body []byte) bool {
		r, _ := receipts.Parse(body) // the walk reports one that cannot be read
		attempted = attempted || r.Kind == receipts.KindAttempt
		return r.Outcome == "recovered" || r.Outcome == "restored" || (r.Takes != nil && r.Takes.Presumed) || (!attempted && intent.State(r.State) == intent.Unknown)
	})
}
