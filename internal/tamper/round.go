package tamper

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

const (
	// roundFor bounds the part of a round that goes through old rows.
	roundFor = 10 * time.Second
	// recent is how many of the newest receipts every round checks, and mostOpen how many open intents.
	recent   = 8192
	mostOpen = 4096
	// A round goes through leastStride old receipts, or more if a lap would otherwise take over mostRounds.
	leastStride = 16_384
	mostRounds  = 2800
	// page is how many rows one inspection reads.
	page = 2048
	// rest is how many times as long as it took, that a check of whole tables is then put off.
	rest = 50
)

// lap is how far the search has got through all that there is.
type lap struct {
	// Size is that of the log when the lap began. It is zero before that.
	Size     int64 `json:"size"`
	Position int64 `json:"position"`
	// Rows counts those of the table receipts that have been looked at.
	Rows int64 `json:"rows"`
	// Receipt, Key, Intent, Run and Batch are the last row of each table that has been looked at.
	Receipt *int64 `json:"receipt"`
	Key     string `json:"key"`
	Intent  string `json:"intent"`
	Run     string `json:"run"`
	Batch   string `json:"batch"`
	// Done names the parts that have been through.
	Done map[string]bool `json:"done"`
}

// A sweep goes one page further through a table, and reports whether that was the last.
type sweep struct {
	name, table string
	// pages is how many it takes for each page of receipts that the walk takes.
	pages float64
	step  func(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) (last bool, err error)
}

func (s *search) sweeps() []sweep {
	return []sweep{
		{"log", "receipts", 1, s.walkOn},
		{"orphans", "receipts", 1, s.sweepReceipts},
		{"keys", "business_keys", 0.25, s.sweepKeys},
		{"intents", "intents", 0.5, s.sweepIntents},
		{"runs", "runs", 0.5, s.sweepRuns},
		{"batches", "batches", 0.25, s.sweepBatches},
	}
}

// round checks what is recent, and then goes on with the lap until the deadline.
func (s *search) round(ctx context.Context, deadline time.Time) error {
	s.RoundBegan = s.ledger.Now()
	if s.Lap.Done == nil {
		s.Lap = lap{Size: s.Followed, Receipt: new(int64(math.MinInt64)), Done: map[string]bool{}}
	}
	err := errors.Join(s.whole(ctx, "installation", s.checkCopies), s.whole(ctx, "meters", s.checkMeters), s.inspect(ctx, "receipts", s.checkRecent))
	if err != nil {
		return err
	}
	s.LastRound = s.ledger.Now()
	return s.stride(ctx, deadline, max(leastStride, s.Lap.Size/mostRounds))
}

// whole runs a check that reads entire tables, unless it is still resting from the last time.
func (s *search) whole(ctx context.Context, table string, look check) error {
	began := time.Now()
	if began.Before(s.restsUntil[table]) {
		return nil
	}
	err := s.inspect(ctx, table, look)
	if errors.Is(err, ledger.ErrFarBehind) {
		return nil // the lap waits until the follower has caught up
	}
	if err == nil {
		s.restsUntil[table] = began.Add(rest * time.Since(began))
		s.Lap.Done[table] = true
	}
	return err
}

// stride gives the sweeps their pages in turn, so that a deadline starves none.
func (s *search) stride(ctx context.Context, deadline time.Time, length int64) error {
	sweeps := s.sweeps()
	for n := 0.0; n*page < float64(length) && !past(deadline); n++ {
		open := false
		for _, w := range sweeps {
			open = open || !s.Lap.Done[w.name]
			if s.Lap.Done[w.name] || math.Ceil((n+1)*w.pages) == math.Ceil(n*w.pages) {
				continue
			}
			if err := s.step(ctx, w); err != nil {
				return err
			}
		}
		if !open {
			break
		}
	}
	const wholeChecks = 2
	if len(s.Lap.Done) == len(sweeps)+wholeChecks {
		s.Lap = lap{}
		s.LastLap = s.ledger.Now()
		s.lapEnded = true
	}
	return nil
}

func (s *search) step(ctx context.Context, w sweep) error {
	// A table that cannot be read has been reported, and must not hold up the lap.
	last := true
	err := s.inspect(ctx, w.table, func(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) error {
		reached, err := w.step(ctx, i, head)
		last = reached || err != nil
		return err
	})
	if err == nil && last {
		s.Lap.Done[w.name] = true
	}
	return err
}

// wholeLap goes through everything, from the start.
func (s *search) wholeLap(ctx context.Context) error {
	s.Lap = lap{}
	clear(s.restsUntil)
	if err := s.round(ctx, time.Time{}); err != nil || s.Lap.Done == nil {
		return err
	}
	return s.stride(ctx, time.Time{}, math.MaxInt64)
}

func (s *search) checkRecent(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) error {
	tables, err := i.BeyondHead(ctx, head.Size)
	if err != nil {
		return err
	}
	for _, table := range tables {
		s.note(Finding{Table: table, What: "it has a row outside the signed log"})
	}
	if _, err := s.noteOrphans(ctx, i, nil, head); err != nil {
		return err
	}
	open, err := i.OpenIntents(ctx, mostOpen)
	if err != nil {
		return err
	}
	if _, err := s.checkIntents(ctx, i, open); err != nil {
		return err
	}
	s.recentFrom = max(0, head.Size-recent) / receipts.TileWidth * receipts.TileWidth
	return s.walk(ctx, i, head, s.recentFrom, head.Size)
}

// walkOn leaves out the receipts that this round has checked as recent.
func (s *search) walkOn(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) (last bool, err error) {
	end := min(s.recentFrom, endOfTile(s.Lap.Size), head.Size)
	to := min(s.Lap.Position+page, end)
	if err := s.walk(ctx, i, head, s.Lap.Position, to); err != nil {
		return false, err
	}
	s.Lap.Position = max(to, s.Lap.Position)
	return to == end, nil
}
