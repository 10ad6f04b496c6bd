package tamper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// sealed is a receipt that the signed log has, with its row.
type sealed struct {
	receipts.Entry
	row *ledger.SealedRow
}

// proven picks the rows, from one position up to another in the same tile, whose bodies are in the signed
// log. It notes the rest, and reports whether there were none.
func (s *search) proven(tiles audit.Tiles, from, end int64, rows []ledger.SealedRow) (entries []sealed, whole bool, err error) {
	first := from - from%receipts.TileWidth
	leaves, err := tiles.Leaves(first)
	if _, damaged := errors.AsType[*audit.Damaged](err); damaged {
		s.note(Finding{Table: "log_tiles", Key: stretch(first, endOfTile(first)), What: "the hashes do not lead to the signed head"})
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	entries = make([]sealed, 0, len(rows))
	next := from
	for n := range rows {
		row := &rows[n]
		if row.Position < next || row.Position >= end {
			s.note(Finding{Table: "log_spans", Key: stretch(row.Position, row.Position+1), What: "two receipts have that position"})
			continue
		}
		s.noteMissing(next, row.Position)
		next = row.Position + 1
		r, err := receipts.Parse(row.Body)
		if err != nil || tlog.RecordHash(row.Body) != leaves[row.Position-first] {
			s.note(Finding{Table: "receipts", Key: stretch(row.Position, next), What: "it is not the receipt that was sealed"})
			continue
		}
		entries = append(entries, sealed{receipts.Entry{Receipt: r, Position: row.Position, Body: row.Body}, row})
	}
	s.noteMissing(next, end)
	return entries, int64(len(entries)) == end-from, nil
}

func (s *search) noteMissing(from, end int64) {
	if from < end {
		s.note(Finding{Table: "receipts", Key: stretch(from, end), What: "gone"})
	}
}

func stretch(from, end int64) string {
	if end == from+1 {
		return fmt.Sprint("position ", from)
	}
	return fmt.Sprintf("positions %d to %d", from, end-1)
}

// walk holds the receipts between two positions to the log, and the rows that they tell of to them. from begins a tile.
func (s *search) walk(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint, from, to int64) error {
	if err := s.catchUpCopies(ctx, i); err != nil {
		return err
	}
	tiles := audit.NewTiles(ctx, i.LogReader, head)
	for ; from < to; from += receipts.TileWidth {
		end := min(endOfTile(from), to)
		rows, err := i.SealedRows(ctx, from, end)
		if err != nil {
			return err
		}
		entries, whole, err := s.proven(tiles, from, end, rows)
		if err == nil && whole {
			err = s.checkSummary(ctx, i, entries)
		}
		if err == nil {
			err = s.checkEntries(ctx, i, entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *search) checkSummary(ctx context.Context, i *ledger.Inspection, entries []sealed) error {
	leaves := make([]ledger.Leaf, len(entries))
	for n := range entries {
		leaves[n] = ledger.NewLeaf(entries[n].row.ID, &entries[n].Receipt)
	}
	first := entries[0].Position
	ok, err := i.Summarizes(ctx, first/receipts.TileWidth, leaves)
	if err == nil && !ok {
		s.note(Finding{Table: "log_summaries", Key: stretch(first, endOfTile(first)), What: "searches would pass over some of these receipts"})
	}
	return err
}

// owners are the rows whose chains some receipts are in.
type owners struct {
	intents map[string]*ledger.InspectedIntent
	runs    map[string]*ledger.InspectedRun
	batches map[string]*ledger.InspectedBatch
}

func (s *search) checkEntries(ctx context.Context, i *ledger.Inspection, entries []sealed) (err error) {
	var o owners
	o.intents, err = s.checkIntents(ctx, i, chainsOf(entries, ids.IsIntent))
	if err != nil {
		return err
	}
	o.runs, err = s.checkRuns(ctx, i, chainsOf(entries, ids.IsRun))
	if err != nil {
		return err
	}
	o.batches, err = s.checkBatches(ctx, i, chainsOf(entries, ids.IsBatch))
	if err != nil {
		return err
	}
	for n := range entries {
		e := &entries[n]
		s.checkColumns(e, o)
		if err := s.checkBeside(ctx, i, e); err != nil {
			return err
		}
	}
	if s.adoption != nil {
		return s.adopt(ctx, i, entries, o)
	}
	return nil
}

func chainsOf(entries []sealed, wanted func(chain string) bool) (chains []string) {
	for n := range entries {
		if wanted(entries[n].Chain) {
			chains = append(chains, entries[n].Chain)
		}
	}
	slices.Sort(chains)
	return slices.Compact(chains)
}

// checkColumns looks at what a receipt's row holds beside its body.
func (s *search) checkColumns(e *sealed, o owners) {
	if in := o.intents[e.Chain]; in != nil && intent.State(e.State) == intent.Succeeded && !in.EffectAt.IsZero() && in.EffectAt.Sub(e.Time).Abs() >= time.Microsecond {
		s.note(Finding{Table: "intents", Key: in.ID, What: "the time of its effect is not that of its receipt"})
	}
	erased, known := s.isErased(e, o)
	what := ""
	switch held := e.row.DetailHash; {
	case !e.row.Describes(&e.Receipt):
		what = "its columns do not say what its body does"
	case held != "" && held != e.Detail:
		what = "its detail has been altered"
	case known && held != "" && erased:
		what = "its detail was erased, and is back"
	case known && held != e.Detail && !erased:
		what = "its detail is gone, and no receipt erases it"
	default:
		return
	}
	s.note(Finding{Table: "receipts", Key: stretch(e.Position, e.Position+1), What: what})
}

// isErased says whether a receipt's detail ought to be gone, if there is anything to tell that by.
func (s *search) isErased(e *sealed, o owners) (erased, known bool) {
	if in := o.intents[e.Chain]; in != nil {
		return e.Seq < in.ReceiptsAtErasure-1, in.Understood
	}
	if b := o.batches[e.Chain]; b != nil {
		return e.Seq < b.ReceiptsAtErasure-1, true
	}
	if r := o.runs[e.Chain]; r != nil {
		return r.Erased && e.Outcome != receipts.OutcomeErased, true
	}
	if e.Chain == receipts.AuthorityChain && s.copies != nil {
		return s.copies.ErasedNotes[e.Seq], true
	}
	return false, false
}

// checkBeside looks for what was committed with a receipt in other tables: breaks, a bundle, or artefacts.
func (s *search) checkBeside(ctx context.Context, i *ledger.Inspection, e *sealed) error {
	about := e.Chain
	if e.Kind == receipts.KindBatch {
		about = e.Link
	}
	for _, kind := range e.Breaks {
		found, err := i.HasBreak(ctx, about, kind)
		if err != nil {
			return err
		}
		if !found {
			s.note(findingf("breaks", e.Chain, "its break of the kind %s is gone", kind))
		}
	}
	if e.Chain == receipts.AuthorityChain && e.Outcome == receipts.OutcomeBundleApplied {
		return s.checkBundle(ctx, i, e.Subject)
	}
	digests := bodiesNamed(e)
	if digests == nil {
		return nil
	}
	found, err := i.HasBodies(ctx, e.Chain, digests)
	if err == nil && !found {
		s.note(Finding{Table: "artefact_bodies", Key: e.Chain, What: "a body is gone, or is not the one that was sent"})
	}
	return err
}

func bodiesNamed(e *sealed) (digests []string) {
	var detail struct{ Data run.Event }
	if e.row.Event == nil || json.Unmarshal(e.row.Event, &detail) != nil || detail.Data.Sent == nil {
		return nil
	}
	for _, m := range detail.Data.Sent.Messages {
		if m != nil && m.Body != "" && !slices.Contains(digests, m.Body) {
			digests = append(digests, m.Body)
		}
	}
	return digests
}
