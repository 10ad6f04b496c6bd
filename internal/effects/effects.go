// Package effects records the outcomes of the tasks that are effects.
//
// Such a task's owner executes an action under a key that the run gives, and with its own grants. This
// package finds the intent that the key names, and once that is final, makes its ending the task's result.
// It proposes nothing and sends nothing.
//
// The index of ready tasks notes which version of which intent each effect was last seen with. Any effect
// for which that no longer holds is due a look, so a crash loses nothing. One loop finds those at once, by
// the latest receipts. A slower one compares them all, and finds whatever the first has missed.
package effects

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/internal/undos"
	"github.com/remit/remit/ledger"
)

const (
	recentEvery = 100 * time.Millisecond
	allEvery    = 5 * time.Second
	allChore    = "effects"
	// A loop takes this many effects at a time, and looks at so many of them at once.
	pageSize, looksAtOnce = 256, 4
)

// Service is one replica's part in recording outcomes.
type Service struct {
	Store     *ledger.Runs
	Exchange  *exchange.Exchange
	Authority *access.Authority
	Undos     *undos.Finder

	// latest holds the highest receipt at each of the last few looks at the recent ones, oldest first. Each
	// look goes back to the oldest, since a receipt can commit after one with a higher id.
	latest [3]int64
}

// Start begins both loops.
func (s *Service) Start(jobs *background.Jobs) {
	jobs.Every(recentEvery, "following effects", s.lookAtRecent)
	jobs.Every(allEvery, "checking all effects", s.lookAtAll)
}

func (s *Service) lookAtRecent(ctx context.Context) error {
	due, latest, err := s.Store.RecentEffects(ctx, s.latest[0], pageSize)
	if err != nil {
		return err
	}
	if len(due) < pageSize {
		s.latest = [...]int64{s.latest[1], s.latest[2], latest}
	}
	return s.lookAt(ctx, due)
}

// lookAtAll goes on past an effect that it cannot read, so that one cannot hold up the rest.
func (s *Service) lookAtAll(ctx context.Context) error {
	mine, _, err := s.Store.BeginChore(ctx, allChore, allEvery/2)
	if err != nil || !mine {
		return err
	}
	var failure error
	for after := (ledger.ReadyEffect{}); ; {
		due, err := s.Store.ChangedEffects(ctx, after, pageSize)
		if err != nil {
			return err
		}
		if err := s.lookAt(ctx, due); err != nil {
			failure = err
		}
		if len(due) < pageSize {
			return failure
		}
		after = due[pageSize-1]
	}
}

// unreadable is what an effect follows after a look has failed. No intent has that id or that version, so
// the slow loop tries again, and the quick one does not.
var unreadable = ledger.Following{Intent: "unreadable", IntentVersion: -1}

func (s *Service) lookAt(ctx context.Context, due []ledger.ReadyEffect) error {
	if len(due) == 0 {
		return nil
	}
	if err := s.Authority.Sync(ctx); err != nil {
		return err
	}
	return safely.ForEach(due, looksAtOnce, func(e ledger.ReadyEffect) error {
		err := s.look(ctx, e)
		if err == nil || ledger.Failed(err) {
			return err
		}
		return errors.Join(fmt.Errorf("recording an effect of run %s: %w", e.Run, err), s.Store.Follow(ctx, e, unreadable))
	})
}

// effect is what a run says of one that is ready.
type effect struct {
	place              run.Place
	owner, action, key string
}

// look takes nothing from the index but where to look.
func (s *Service) look(ctx context.Context, ready ledger.ReadyEffect) error {
	e, err := s.read(ctx, ready)
	if errors.Is(err, ledger.ErrNotFound) {
		return s.Exchange.Reindex(ctx, ready.Run)
	} else if err != nil {
		return err
	}
	ending, following, err := s.find(ctx, e)
	switch {
	case err != nil:
		return err
	case ending == nil:
		return s.Store.Follow(ctx, ready, following)
	default:
		return s.Exchange.Settle(ctx, ready.Run, e.place, e.key, *ending)
	}
}

func (s *Service) read(ctx context.Context, ready ledger.ReadyEffect) (e effect, err error) {
	err = s.Exchange.Read(ctx, "", ready.Run, func(h *exchange.Held) error {
		work, wanted := h.Work(ready.Turn)
		if !wanted {
			return ledger.ErrNotFound
		}
		n := h.Plan.Node(work.Task)
		if n.Effect == "" {
			return fmt.Errorf("the index takes %s for an effect", n.Name)
		}
		e = effect{place: work.Place, owner: n.Owners[0], action: n.Effect, key: h.EffectKey(work.Place)}
		return nil
	})
	return e, err
}
