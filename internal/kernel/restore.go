package kernel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// A denial would be final, and might be the answer to a key whose effect was forgotten.
var errRestoring = refusal.New(refusal.Unavailable, authority.Restoring, "the ledger was restored, and takes no new intent until an operator has finished with it; call again later with the same key")

// Doubt makes an open intent UNKNOWN for the restore that was marked at a time, and reports whether it did.
// One that is marked already is only charged again, under the present budgets.
func (k *Kernel) Doubt(ctx context.Context, in intent.Intent, at time.Time) (doubted bool, err error) {
	t := &turn{k: k, leavesToSweep: true}
	if err := t.adopt(ctx, in); err != nil {
		return false, err
	}
	err = t.run(ctx, func(context.Context) (*intent.Change, error) {
		c := t.begin()
		charges := k.Authority.PresumedCharges(t.in.Request, t.in.Parties)
		if !t.in.RestoredAt.Before(at) || t.in.Recovered {
			return onlyIf(c, c.AddMissingCharges(charges)), nil
		}
		c.Restore(charges)
		return ifChanged(c, nil)
	})
	return !t.in.RestoredAt.Equal(in.RestoredAt), err
}

// RecoverFromRecord takes back the id, the business key and the spending of a forgotten effect, as far as they are not back yet.
func (k *Kernel) RecoverFromRecord(ctx context.Context, def targets.Definition, r action.Record) error {
	content, err := pin.Content{Action: def.Name, Summary: fmt.Sprintf("%s, recovered from the target's record %s", def.Name, r.ID)}.Encode()
	if err != nil {
		return err
	}
	t := &turn{k: k, def: def, leavesToSweep: true}
	return t.run(ctx, func(context.Context) (*intent.Change, error) {
		request := authority.Request{Action: def.Name, Target: def.Target, Resources: r.Resources, Amount: r.Amount, Unit: r.Unit}
		keys := ids.BusinessKeys(def.Name, r.BusinessKey)
		if t.in.Version > 0 {
			// A record does not say which of the actions that list it made it, so it counts for each.
			c := t.begin()
			if !t.in.Recovered {
				request = t.in.Request
			}
			also := c.AddOtherAction(def.Name, keys)
			return onlyIf(c, c.AddMissingCharges(k.Authority.PresumedCharges(request, t.in.Parties)) || also), nil
		}
		t.in = intent.Intent{
			ID: r.Intent, ProposedAt: k.Ledger.Now(), Content: ledger.NewDetail(content), Request: request,
			Progress: intent.Progress{
				Bundle: t.active.Bundle.Digest, Units: t.active.Bundle.Units.Only(r.Unit),
				BusinessKeys: keys, Charges: k.Authority.PresumedCharges(request, nil),
			},
		}
		return intent.Recover(t.in, r.Outcome), nil
	})
}

// replayRecovered answers a proposal whose key made an intent that was then forgotten. The params are
// lost, so it compares what they amount to. The key shows that the caller is the proposer.
func (t *turn) replayRecovered(ctx context.Context, d *draft, p access.Caller) (*intent.Change, error) {
	again := &turn{k: t.k, active: t.active}
	if err := again.derive(ctx, d, p); err != nil {
		return nil, err
	}
	was := &t.in
	is := &again.in
	sameKey := is.BusinessKeys == nil || is.Compensates != "" || slices.Contains(was.BusinessKeys, is.BusinessKeys[0])
	if (was.Action != is.Action && !slices.Contains(was.OtherActions, is.Action)) || !sameEffect(was.Request, is.Request) || !sameKey {
		return nil, d.keyReused("this idempotency key made intent %s, which did something else; use a new key for a new request", was.ID)
	}
	if len(t.in.Parties) > 0 {
		return nil, nil
	}
	c := t.begin()
	c.Intent.Proposer = d.proposer
	c.Intent.Parties = authority.Lineage(p.ID)
	return c, nil
}
