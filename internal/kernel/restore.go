package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
)

// A denial would be final, and might be the answer to a key whose effect was forgotten.
var errRestoring = fail(Unavailable, authority.Restoring, "the ledger was restored, and takes no new intent until an operator has finished with it; call again later with the same key")

func (k *Kernel) restoring() bool {
	return ask(k, func(g *authority.Graph, _ time.Time) bool { return g.Restoring() })
}

// MarkRestored tells the ledger that it has gone back in time, for the owner of the database and the
// key file. It stops all attempts and makes every open intent UNKNOWN. A zero since means the time of
// the newest receipt. It may be repeated.
func (k *Kernel) MarkRestored(ctx context.Context, since time.Time) (restore ledger.Restore, marked int, err error) {
	// An empty database would be a new installation, in which every key gives a new intent id.
	if k.edition().bundle.Digest == "" {
		return restore, 0, fail(Precondition, intent.WrongState, "this database has never had a bundle, so it is not a restored ledger; check its URL, or make it anew and restore the backup into it")
	}
	earlier, newest, err := k.ledger.Restore(ctx)
	if err != nil {
		return restore, 0, err
	}
	restore.Since = newest
	for _, t := range []time.Time{since, earlier.Since} {
		if !t.IsZero() && t.Before(restore.Since) {
			restore.Since = t
		}
	}
	err = k.amend(ctx, nil, func(a *amender) (err error) {
		restore.At = a.now
		a.Restore, a.NewOrigin = &restore, true
		a.record("restored", "", "").Terms, err = json.Marshal(map[string]time.Time{"since": restore.Since.UTC()})
		return err
	})
	if err == nil {
		marked, err = k.doubtOpenIntents(ctx, restore.At)
	}
	return restore, marked, err
}

// doubtOpenIntents marks the open intents that have not been marked since that time, and prices the others again.
func (k *Kernel) doubtOpenIntents(ctx context.Context, at time.Time) (int, error) {
	var marked atomic.Int64
	open := []intent.State{intent.AwaitingApproval, intent.Approved, intent.Executing, intent.Processing, intent.Unknown, intent.Escalated}
	err := k.eachPage(ctx, ledger.IntentFilter{States: open, Until: at}, func(page []intent.Intent) error {
		return inBulk(page, func(in intent.Intent) error {
			t := &turn{k: k, leaves: true}
			if err := t.adopt(ctx, in); err != nil {
				return err
			}
			err := t.run(ctx, func(context.Context) (*intent.Change, error) {
				c, charges := t.begin(), k.presume(t.in.Request, t.in.Parties)
				if !t.in.RestoredAt.Before(at) || t.in.Recovered {
					return wanted(c, c.AddMissingCharges(charges)), nil
				}
				c.Restore(charges)
				return changed(c, nil)
			})
			if !t.in.RestoredAt.Equal(in.RestoredAt) {
				marked.Add(1)
			}
			return err
		})
	})
	return int(marked.Load()), err
}

func (k *Kernel) presume(req authority.Request, parties []string) []authority.Charge {
	return ask(k, func(g *authority.Graph, now time.Time) []authority.Charge {
		return g.PresumedCharges(req, parties, now)
	})
}

// recoverIntent takes back the id, the business key and the spending of a forgotten effect, as far as they are not back yet.
func (k *Kernel) recoverIntent(ctx context.Context, def definition, r action.Record) error {
	content, err := pin.Content{Action: def.Name, Summary: fmt.Sprintf("%s, recovered from the target's record %s", def.Name, r.ID)}.Encode()
	if err != nil {
		return err
	}
	t := &turn{k: k, def: def, leaves: true}
	return t.run(ctx, func(context.Context) (*intent.Change, error) {
		request := authority.Request{Action: def.Name, Target: def.Target, Resources: r.Resources, Amount: r.Amount, Unit: r.Unit}
		keys := businessKeys(def.Name, r.Derived)
		if t.in.Version > 0 {
			// A record does not say which of the actions that list it made it, so it counts for each.
			c := t.begin()
			if !t.in.Recovered {
				request = t.in.Request
			}
			also := c.AddOtherAction(def.Name, keys)
			return wanted(c, c.AddMissingCharges(k.presume(request, t.in.Parties)) || also), nil
		}
		t.in = intent.Intent{
			ID: r.Intent, ProposedAt: k.ledger.Now(), Content: ledger.NewDetail(content), Request: request,
			Progress: intent.Progress{Bundle: t.edition.bundle.Digest, BusinessKeys: keys, Charges: k.presume(request, nil)},
		}
		return intent.Recover(t.in, r.Outcome), nil
	})
}

// replayRecovered answers a proposal whose key made an intent that was then forgotten. The params are
// lost, so it compares what they amount to. The key shows that the caller is the proposer.
func (t *turn) replayRecovered(ctx context.Context, d *draft, p authority.Principal) (*intent.Change, error) {
	again := &turn{k: t.k, edition: t.edition}
	if err := again.derive(ctx, d, p); err != nil {
		return nil, err
	}
	was, is := &t.in, &again.in
	sameKey := is.BusinessKeys == nil || is.Compensates != "" || slices.Contains(was.BusinessKeys, is.BusinessKeys[0])
	if (was.Action != is.Action && !slices.Contains(was.OtherActions, is.Action)) || !sameEffect(was.Request, is.Request) || !sameKey {
		return nil, fail(Exists, KeyReused, "this idempotency key made intent %s, which did something else; use a new key for a new request", was.ID)
	}
	if len(t.in.Parties) > 0 {
		return nil, nil
	}
	c := t.begin()
	c.Intent.Proposer, c.Intent.Parties = d.proposer, authority.Lineage(p.ID)
	return c, nil
}

// FinishRestore reconciles every action from the time of the backup on, and then lets attempts begin.
// The unproven actions are those whose forgotten effects the caller has dealt with in another way.
func (k *Kernel) FinishRestore(ctx context.Context, caller authority.Actor, unproven []string) ([]Reconciliation, error) {
	if _, err := k.administrator(ctx, caller); err != nil {
		return nil, err
	}
	restore, _, err := k.ledger.Restore(ctx)
	if err != nil {
		return nil, err
	}
	if restore.At.IsZero() {
		return nil, fail(Precondition, intent.WrongState, "no restore is marked")
	}
	defs, err := k.restorable(restore, unproven)
	if err != nil {
		return nil, err
	}
	if _, err := k.doubtOpenIntents(ctx, restore.At); err != nil {
		return nil, err
	}
	var results []Reconciliation
	for _, def := range defs {
		// One list of all that was forgotten could be longer than any that the inventory can read.
		for since, now := restore.Since, k.ledger.Now(); since.Before(now); since = since.Add(def.Inventory.Period) {
			until := slices.MinFunc([]time.Time{since.Add(def.Inventory.Period), now}, time.Time.Compare)
			r := (&comparison{k: k, def: def, recovers: true}).run(ctx, &caller, since, until)
			if r.Err != nil {
				return nil, fail(Precondition, TargetUnavailable, "the restore is not finished, because %s could not be reconciled: %v", def.Name, r.Err)
			}
			results = append(results, r)
		}
	}
	return results, k.amendAfter(ctx, &caller, func(ctx context.Context) (func(*amender) error, error) {
		latest, _, err := k.ledger.Restore(ctx)
		return func(a *amender) (err error) {
			if !latest.At.Equal(restore.At) {
				return fail(Precondition, intent.WrongState, "the restore was finished or marked again meanwhile")
			}
			a.Restore = &ledger.Restore{}
			a.record("restore_finished", "", "").Terms, err = json.Marshal(map[string][]string{"unproven": unproven})
			return errors.Join(a.mustAdminister(), err)
		}, err
	})
}

// restorable lists the actions to reconcile, once their own times say that nothing sent before the restore can still land or be unlisted.
func (k *Kernel) restorable(restore ledger.Restore, unproven []string) ([]definition, error) {
	var defs []definition
	var gaps []string
	var quiet time.Duration
	for _, def := range k.definitions() {
		switch inv := def.Inventory; {
		case def.Rules.ReadOnly || slices.Contains(unproven, def.Name):
		case inv == nil:
			gaps = append(gaps, def.Name+" has no inventory")
		case inv.Lacks != nil:
			gaps = append(gaps, def.Name+"'s inventory has no "+strings.Join(inv.Lacks, " or "))
		default:
			defs, quiet = append(defs, def), max(quiet, def.Rules.Timeout+max(def.Rules.Settle, inv.Lag))
		}
	}
	if gaps != nil {
		return nil, fail(Precondition, NoInventory, "forgotten effects cannot be taken back, and could be made twice: %s. Apply a bundle that mends this, or name each such action as unproven", strings.Join(gaps, "; "))
	}
	if wait := restore.At.Add(quiet).Sub(k.ledger.Now()); wait > 0 {
		return nil, fail(Precondition, intent.AttemptOpen, "a request from before the restore can still land; call again in %s", wait.Truncate(time.Second)+time.Second).after(wait)
	}
	return defs, nil
}
