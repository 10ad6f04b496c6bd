package batches

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

// Members are started a few at a time, so that a batch's memory does not grow with its size, and single
// intents never queue behind all of one.
const (
	turnsPerBatch     = 64
	maxTurnsPerTarget = 256
	maxTurns          = 1024
	// crowdedWait is the pause of a batch that finds those places taken.
	crowdedWait = 20 * time.Millisecond
)

// step is what a batch wants done, with what it went by.
type step struct {
	batch.Batch
	work batch.Work
	view batch.View
}

// advance has a batch draw its conclusions, and commits them.
func (s *Service) advance(ctx context.Context, id string, refused *batch.UndoRefusal) (next step, err error) {
	next.Batch, err = s.change(ctx, id, func(c *batch.Change) (err error) {
		before := c.Batch
		next.work = batch.NoWork
		// Until a restore has paused the batch, nothing that it sees can be trusted.
		if before.State.Final() || (s.Authority.Restoring() && !before.Paused) {
			return nil
		}
		next.view, err = s.look(ctx, &before)
		if err != nil {
			return err
		}
		next.view.UndoRefused = refused
		next.work = c.Advance(next.view)
		if next.work != batch.TakeCensus {
			return nil
		}
		census := &batch.Census{}
		next.view.Census = census
		if err := s.each(ctx, &before, nil, func(m *intent.Intent) { census.Add(&before, m) }); err != nil {
			return err
		}
		next.work = c.Advance(next.view)
		return nil
	})
	return next, err
}

func (s *Service) look(ctx context.Context, b *batch.Batch) (batch.View, error) {
	view, err := s.Ledger.View(ctx, b)
	if err != nil || b.State != batch.Undoing || view.Current == nil {
		return view, err
	}
	view.OwnUndo, err = s.ownUndo(ctx, b, view.Current.ID)
	if err != nil {
		return view, err
	}
	// The member is read again, so that it is no older than its undo.
	member, err := s.Ledger.Intent(ctx, view.Current.ID)
	if err != nil {
		return view, err
	}
	view.Current = &member
	return view, s.Undos.Mark(ctx, view.Current)
}

// ownUndo reads the intent that a batch has proposed to undo a member. It is nil if there is none.
func (s *Service) ownUndo(ctx context.Context, b *batch.Batch, member string) (*intent.Intent, error) {
	_, roots := s.Authority.KeyHolders(b.Proposer)
	for _, root := range roots {
		undo, err := s.Ledger.Intent(ctx, ids.Intent(s.Ledger.Installation(), authority.Root(root), batch.UndoKey(member)))
		if !errors.Is(err, ledger.ErrNotFound) {
			return &undo, err
		}
	}
	return nil, nil
}

// carrier is one goroutine's work on one batch.
type carrier struct {
	*Service
	// started are the turns of the members that it has started.
	started errgroup.Group
	// from is how far it has got through the members that are ready, and moved says that one of them has changed.
	from  int
	moved atomic.Bool
	// undone is the member whose undo it has last run, and refused why that could not be proposed.
	undone  string
	refused *batch.UndoRefusal
	// leave is set once it has a place among its team's batches.
	leave func()
}

var errCrowded = errors.New("its team has its share of the batches at work")

// takePlace comes before work that may wait for a target. A batch that finds no place gives up its
// carrier, which another team's may need.
func (c *carrier) takePlace(next *step) (err error) {
	waits := next.work == batch.StartMembers || next.work == batch.RunUndo
	if !waits || c.leave != nil {
		return nil
	}
	c.leave, err = c.working.Enter(next.Proposer.ID)
	if err != nil {
		return errCrowded
	}
	return nil
}

// carry takes a batch as far as it can go for now.
func (s *Service) carry(ctx context.Context, id string) (batch.Batch, error) {
	c := &carrier{Service: s}
	c.started.SetLimit(turnsPerBatch)
	defer func() {
		if c.leave != nil {
			c.leave()
		}
	}()
	for {
		next, err := s.advance(ctx, id, c.refused)
		c.refused = nil
		more := false
		if err == nil {
			more, err = c.do(ctx, &next)
		}
		if err != nil || !more {
			return next.Batch, errors.Join(err, c.started.Wait())
		}
	}
}

// do reports whether there may be more to do at once.
func (c *carrier) do(ctx context.Context, next *step) (more bool, err error) {
	if err := c.takePlace(next); err != nil {
		return false, err
	}
	b := &next.Batch
	switch {
	case next.work == batch.LookAgain:
		return true, nil
	case next.work == batch.CancelMembers:
		return c.cancelMembers(ctx, b)
	case next.work == batch.RunUndo:
		return c.runUndo(ctx, b, next.view.Current.ID)
	case next.work == batch.StartMembers && b.Sequence():
		if err := c.start(ctx, b, next.view.Current); err != nil {
			return false, err
		}
	case next.work == batch.StartMembers:
		if last, err := c.startPage(ctx, b); err != nil || !last {
			return true, err
		}
	}
	c.from = 0
	err = c.started.Wait()
	return c.moved.Swap(false), err
}

// startPage starts the next of a parallel batch's members, and does not wait for them.
func (c *carrier) startPage(ctx context.Context, b *batch.Batch) (last bool, err error) {
	page, next, err := c.Ledger.Members(ctx, b.ID, []intent.State{intent.Approved}, c.from, pageSize)
	c.from = next
	for i := 0; i < len(page) && err == nil; i++ {
		err = c.start(ctx, b, &page[i])
	}
	return len(page) < pageSize, err
}

// start waits for the executor's rate and for a place, and then begins a member's turn.
func (c *carrier) start(ctx context.Context, b *batch.Batch, member *intent.Intent) error {
	if !b.Has(member) || !b.WouldStart(member) {
		return nil
	}
	if executor := cmp.Or(b.Executor, member.Executor); executor != nil {
		if err := c.Requests.AwaitRate(ctx, *executor); err != nil {
			return err
		}
	}
	leave, err := c.turns.Enter(member.Target)
	for err != nil {
		if !background.Sleep(ctx, crowdedWait) {
			return ctx.Err()
		}
		leave, err = c.turns.Enter(member.Target)
	}
	// Only the copy is kept, and not the page that it is on.
	in := *member
	safely.Go(&c.started, func() error {
		defer leave()
		after, err := c.Members.Start(b, in)
		c.moved.CompareAndSwap(false, after.Version != in.Version)
		return err
	})
	return nil
}

func (c *carrier) cancelMembers(ctx context.Context, b *batch.Batch) (more bool, err error) {
	err = c.eachPage(ctx, b, waiting, 0, func(page []intent.Intent) (bool, error) {
		more = more || len(page) > 0
		return true, safely.ForEach(page, kernel.ChangesAtOnce, func(m intent.Intent) error { return c.Members.Withdraw(ctx, m) })
	})
	return more, err
}

func (c *carrier) runUndo(ctx context.Context, b *batch.Batch, member string) (more bool, err error) {
	if c.undone == member {
		return false, nil
	}
	c.undone = member
	err = c.Members.Undo(ctx, b, member)
	refused := refusal.Of(err)
	if refused == nil {
		return true, err
	}
	c.Jobs.Log.Warn("a batch's undo could not be proposed", "batch", b.ID, "member", member, "reason", refused.Code)
	passes := refused.Kind == refusal.Exhausted || refused.Kind == refusal.Unavailable || (refused.Kind == refusal.Precondition && refused.Code != refusal.NoUndo)
	c.refused = &batch.UndoRefusal{Code: string(refused.Code), ForGood: !passes}
	return true, nil
}
