package reconciling

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// MarkRestored tells the ledger that it has gone back in time, for the owner of the database and the
// key file. It stops all attempts and makes every open intent UNKNOWN. A zero since means the time of
// the newest receipt. It may be repeated.
func (s *Service) MarkRestored(ctx context.Context, since time.Time) (restore ledger.Restore, marked int, err error) {
	// An empty database would be a new installation, in which every key gives a new intent id.
	if s.Authority.Bundle().Digest == "" {
		return restore, 0, refusal.New(refusal.Precondition, intent.WrongState, "this database has never had a bundle, so it is not a restored ledger; check its URL, or make it anew and restore the backup into it")
	}
	earlier, newest, err := s.Ledger.Restore(ctx)
	if err != nil {
		return restore, 0, err
	}
	restore.Since = newest
	for _, t := range []time.Time{since, earlier.Since} {
		if !t.IsZero() && t.Before(restore.Since) {
			restore.Since = t
		}
	}
	err = s.Authority.Amend(ctx, nil, func(a *access.Amendment) (err error) {
		restore.At = a.Now
		a.Restore = &restore
		a.NewOrigin = true
		a.Record(chronicle.Restored, "", "").Terms, err = json.Marshal(chronicle.Restore{Since: restore.Since.UTC()})
		return err
	})
	if err == nil {
		marked, err = s.doubtOpenIntents(ctx, restore.At)
	}
	return restore, marked, err
}

// doubtOpenIntents marks the open intents that have not been marked since that time, and prices the others again.
// It pauses the open batches first.
func (s *Service) doubtOpenIntents(ctx context.Context, at time.Time) (int, error) {
	if err := s.Batches.PauseAll(ctx); err != nil {
		return 0, err
	}
	var marked atomic.Int64
	open := []intent.State{intent.AwaitingApproval, intent.Approved, intent.Executing, intent.Processing, intent.Unknown, intent.Escalated}
	err := s.eachPage(ctx, ledger.IntentFilter{States: open, Until: at}, func(page []intent.Intent) error {
		return safely.ForEach(page, kernel.ChangesAtOnce, func(in intent.Intent) error {
			doubted, err := s.Kernel.Doubt(ctx, in, at)
			if doubted {
				marked.Add(1)
			}
			return err
		})
	})
	return int(marked.Load()), err
}

// FinishRestore reconciles every action from the time of the backup on, and then lets attempts begin.
// The unproven actions are those whose forgotten effects the caller has dealt with in another way.
func (s *Service) FinishRestore(ctx context.Context, caller authority.Actor, unproven []string) ([]Reconciliation, error) {
	if _, err := s.Authority.Administrator(ctx, caller); err != nil {
		return nil, err
	}
	restore, _, err := s.Ledger.Restore(ctx)
	if err != nil {
		return nil, err
	}
	if restore.At.IsZero() {
		return nil, refusal.New(refusal.Precondition, intent.WrongState, "no restore is marked")
	}
	defs, err := s.restorable(restore, unproven)
	if err != nil {
		return nil, err
	}
	if _, err := s.doubtOpenIntents(ctx, restore.At); err != nil {
		return nil, err
	}
	var results []Reconciliation
	for _, def := range defs {
		// One list of all that was forgotten could be longer than any that the inventory can read.
		for since, now := restore.Since, s.Ledger.Now(); since.Before(now); since = since.Add(def.Inventory.Period) {
			until := slices.MinFunc([]time.Time{since.Add(def.Inventory.Period), now}, time.Time.Compare)
			r := (&comparison{service: s, def: def, recovers: true}).run(ctx, &caller, since, until)
			if r.Err != nil {
				return nil, refusal.New(refusal.Precondition, refusal.TargetUnavailable, "the restore is not finished, because %s could not be reconciled: %v", def.Name, r.Err)
			}
			results = append(results, r)
		}
	}
	return results, s.Authority.ReadAndAmend(ctx, &caller, func(ctx context.Context) (access.Decision, error) {
		latest, _, err := s.Ledger.Restore(ctx)
		return func(a *access.Amendment) (err error) {
			if !latest.At.Equal(restore.At) {
				return refusal.New(refusal.Precondition, intent.WrongState, "the restore was finished or marked again meanwhile")
			}
			a.Restore = &ledger.Restore{}
			a.Record(chronicle.RestoreFinished, "", "").Terms, err = json.Marshal(map[string][]string{"unproven": unproven})
			return errors.Join(a.MustAdminister(), err)
		}, err
	})
}

// restorable lists the actions to reconcile, once their own times say that nothing sent before the restore can still land or be unlisted.
func (s *Service) restorable(restore ledger.Restore, unproven []string) ([]targets.Definition, error) {
	var defs []targets.Definition
	var gaps []string
	var quiet time.Duration
	for _, def := range s.Targets.Active() {
		switch inv := def.Inventory; {
		case def.Rules.ReadOnly || slices.Contains(unproven, def.Name):
		case inv == nil:
			gaps = append(gaps, def.Name+" has no inventory")
		case inv.Lacks != nil:
			gaps = append(gaps, def.Name+"'s inventory has no "+strings.Join(inv.Lacks, " or "))
		default:
			defs = append(defs, def)
			quiet = max(quiet, def.Rules.Timeout+max(def.Rules.Settle, inv.Lag))
		}
	}
	if gaps != nil {
		return nil, refusal.New(refusal.Precondition, refusal.NoInventory, "forgotten effects cannot be taken back, and could be made twice: %s. Apply a bundle that mends this, or name each such action as unproven", strings.Join(gaps, "; "))
	}
	if wait := restore.At.Add(quiet).Sub(s.Ledger.Now()); wait > 0 {
		return nil, refusal.New(refusal.Precondition, intent.AttemptOpen, "a request from before the restore can still land; call again in %s", wait.Truncate(time.Second)+time.Second).After(wait)
	}
	return defs, nil
}
