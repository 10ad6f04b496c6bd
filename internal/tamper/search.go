package tamper

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// search is the work of one replica, from when it takes the lease until it loses it.
type search struct {
	ledger  *ledger.Ledger
	bundles *access.Bundles

	progress
	stored ledger.SearchState
	// found is what has not been reported yet.
	found []Finding
	// lapEnded says that those are the last of a lap.
	lapEnded bool

	// These two are made from the log when they are nil.
	follower *audit.Follower
	copies   *ledger.Copies
	// unloaded is why the follower could not have a bundle that the database holds.
	unloaded error
	// recentFrom is where the latest round's recent receipts began.
	recentFrom int64
	// restsUntil paces the checks that read whole tables.
	restsUntil map[string]time.Time
	// adoption is nil unless the rows are expected to lack their MACs.
	adoption *adoption
}

// progress is what the search keeps in the database.
type progress struct {
	// Turn rises with every save.
	Turn   int64     `json:"turn"`
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
	Origin string    `json:"origin"`

	// Followed is the first position that has not been checked, and added to Spending.
	Followed int64    `json:"followed"`
	Spending spending `json:"spending"`

	Lap        lap       `json:"lap"`
	RoundBegan time.Time `json:"round_began"`
	LastRound  time.Time `json:"last_round"`
	LastLap    time.Time `json:"last_lap"`
	// Seen holds the marks of this lap's findings, and SeenBefore those of the lap before.
	Seen       map[string]bool `json:"seen"`
	SeenBefore map[string]bool `json:"seen_before"`
}

func newSearch(store *ledger.Ledger, bundles *access.Bundles) *search {
	return &search{ledger: store, bundles: bundles, restsUntil: map[string]time.Time{}}
}

func newProgress() progress {
	return progress{Spending: spending{Secret: rand.Text(), Sums: map[string]uint64{}}, Seen: map[string]bool{}}
}

// load reads the stored progress. If that is of no use, the search starts again from the log's present end.
func (s *search) load(ctx context.Context) error {
	return s.ledger.Inspect(ctx, func(i *ledger.Inspection) (err error) {
		s.stored, err = i.SearchState(ctx)
		if err != nil {
			return err
		}
		stored := newProgress()
		if len(s.stored.Content) > 0 {
			if err := json.Unmarshal(s.stored.Content, &stored); err != nil {
				return err
			}
		}
		head, headErr := i.Head()
		if s.stored.Forged {
			s.note(Finding{Table: "tamper_search", What: "the search's own row is gone, or no replica wrote it", once: true})
		}
		// An old copy must not keep a lap from ending, so a replica trusts its own later progress.
		if s.Turn > 0 && s.Turn >= stored.Turn && s.Origin == head.Origin && s.Followed <= head.Size {
			return nil
		}
		s.progress = stored
		s.follower = nil
		s.copies = nil
		switch {
		case headErr != nil:
			return nil //nolint:nilerr // the round reports that
		case s.Followed > head.Size:
			s.note(findingf("log_head", "", "the log had %d receipts, and has gone back to %d", s.Followed, head.Size).always())
			return s.rebase(ctx, i, head)
		case s.stored.Forged:
			return s.rebase(ctx, i, head)
		}
		s.Origin = head.Origin
		return nil
	})
}

// rebase takes the meters as they are, and will follow only what comes after them.
func (s *search) rebase(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) error {
	s.Origin = head.Origin
	s.Followed = head.Size
	s.Lap = lap{}
	s.follower = nil
	s.Spending = newProgress().Spending
	excess, err := s.Spending.compare(ctx, i, s.Followed, func(Finding) {})
	s.Spending.Sums = excess
	return err
}

func (s *search) save(ctx context.Context) error {
	s.Turn++
	content, err := json.Marshal(s.progress)
	if err != nil {
		return err
	}
	return s.ledger.SaveSearchState(ctx, &s.stored, content)
}

// A check compares some rows, at one moment, with the log whose head it is given.
type check func(ctx context.Context, i *ledger.Inspection, head receipts.Checkpoint) error

// inspect runs a check of a table. If the table cannot even be read, that is a finding, or whoever broke
// it could stop the search.
func (s *search) inspect(ctx context.Context, table string, look check) error {
	err := s.ledger.Inspect(ctx, func(i *ledger.Inspection) error {
		head, err := i.Head()
		if errors.Is(err, ledger.ErrForeignHead) {
			s.note(Finding{Table: "log_head", What: "no replica wrote the head of the log"})
			return nil
		} else if err != nil {
			return err
		}
		return look(ctx, i, head)
	})
	if ledger.Unreadable(err) {
		s.note(Finding{Table: table, What: "it holds something that cannot be read" + ledger.StateOf(err)})
		return nil
	}
	return err
}

// past reports whether a deadline has come. The zero time never does.
func past(deadline time.Time) bool { return !deadline.IsZero() && time.Now().After(deadline) }
