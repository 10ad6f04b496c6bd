package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Erase removes the personal data of a final intent, or of a run that is over, for an administrator.
func (k *Kernel) Erase(ctx context.Context, caller authority.Actor, id, note string) error {
	if err := checkNote("note", note); err != nil {
		return err
	}
	p, err := k.administrator(ctx, caller)
	if err != nil {
		return err
	}
	if runPattern.MatchString(id) {
		return runError(id, k.exchange.Erase(ctx, p.ID, id, note))
	}
	// An administrator may erase what it may not read, so this does not ask whether it may see it.
	in, err := k.find(ctx, p, id, func(*intent.Intent) bool { return true })
	if err != nil {
		return err
	}
	return k.erase(ctx, in, p.ID, note)
}

func (k *Kernel) erase(ctx context.Context, in intent.Intent, by, note string) error {
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return err
	}
	return t.run(ctx, func(context.Context) (*intent.Change, error) {
		c := t.begin()
		return changed(c, c.Erase(by, note))
	})
}

const retentionChore = "retention"

// eraseOld erases the intents that have been final for longer than the retention. It walks the receipts
// as they come of age, so it meets each intent when its last one does, and never reads any twice.
func (k *Kernel) eraseOld(ctx context.Context) error {
	mine, after, err := k.ledger.BeginChore(ctx, retentionChore, min(k.retain, time.Minute))
	for cutoff := k.ledger.Now().Add(-k.retain); mine && err == nil; {
		chains, last, err := k.ledger.ChainsBefore(ctx, cutoff, after, bulkSize)
		if err != nil || last == after {
			return err
		}
		intents, err := k.ledger.Newer(ctx, chains)
		if err != nil {
			return err
		}
		err = inBulk(intents, func(in intent.Intent) error {
			damaged := in.Unreadable != nil && !errors.Is(in.Unreadable, intent.ErrNewer)
			if damaged || !in.State.Final() || !in.UpdatedAt.Before(cutoff) {
				return nil
			}
			return k.erase(ctx, in, "", "")
		})
		if err != nil {
			return err
		}
		if err := k.ledger.SaveChore(ctx, retentionChore, last); err != nil {
			return err
		}
		after = last
	}
	return err
}
