package kernel

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
)

// Members is what a batch has done to the intents in it. Each gets the same turn as it would alone. The
// batch has been admitted as a whole, so they are not admitted one by one.
type Members struct{ Kernel *Kernel }

// askBatch asks whether a member's turn has come. The answer is tied to the batch's version.
func (t *turn) askBatch(ctx context.Context, d *intent.Decision) error {
	if t.batch == nil || !t.batch.Admits(t.in.Batch.Index) {
		b, err := t.k.Ledger.Batch(ctx, t.in.Batch.ID)
		if err != nil {
			return UnreadableBatch(err)
		}
		t.batch = &b
	}
	d.Turn = intent.TurnNotCome
	if t.batch.Admits(t.in.Batch.Index) {
		d.Turn = intent.TurnCome
		d.Relies.OnVersion(t.batch.ID, t.batch.Version)
	}
	return nil
}

// Start offers a member its turn, and returns it once it has to wait.
func (m Members) Start(b *batch.Batch, in intent.Intent) (intent.Intent, error) {
	t := &turn{k: m.Kernel, in: in, batch: b, offer: b, next: m.Kernel.Ledger.Now()}
	err := safely.Do(t.goOn)
	return t.in, err
}

// Approve is [Kernel.Approve] for a member that has been read.
func (m Members) Approve(ctx context.Context, caller authority.Actor, in intent.Intent, a Approval) (added bool, err error) {
	err = m.withTurn(ctx, in, func(t *turn) error { return t.runAs(ctx, caller, approving(caller, a, &added)) })
	return added, err
}

// Reject is [Kernel.Reject] for a member that has been read.
func (m Members) Reject(ctx context.Context, caller authority.Actor, in intent.Intent, r intent.Rejection) error {
	return m.withTurn(ctx, in, func(t *turn) error { return t.runAs(ctx, caller, rejecting(&r, "")) })
}

// Withdraw cancels a member of a batch that has stopped, unless it has had an attempt.
func (m Members) Withdraw(ctx context.Context, in intent.Intent) error {
	return m.withTurn(ctx, in, func(t *turn) error {
		return t.run(ctx, func(context.Context) (*intent.Change, error) {
			c := t.begin()
			c.Withdraw()
			return ifChanged(c, nil)
		})
	})
}

// withTurn makes one change to a member, once there is room for its content.
func (m Members) withTurn(ctx context.Context, in intent.Intent, change func(*turn) error) error {
	t := &turn{k: m.Kernel, leavesToSweep: true}
	if err := t.adopt(ctx, in); err != nil {
		return err
	}
	held, err := t.completeInRoom(ctx)
	if err != nil {
		return err
	}
	defer held()
	parsed, err := t.roomToParse(ctx)
	if err != nil {
		return err
	}
	defer parsed()
	return change(t)
}

// Undo compensates a member as its batch's proposer, and returns once the undo has to wait. If it has been
// proposed before, its execution is asked for again.
func (m Members) Undo(ctx context.Context, b *batch.Batch, member string) error {
	p := Proposal{IdempotencyKey: batch.UndoKey(member), Note: "Batch " + b.ID + " stopped, and undoes what it had done.", patient: true}
	if err := m.Kernel.fillInUndo(ctx, b.Proposer, member, &p); err != nil {
		return err
	}
	t, leave, err := m.Kernel.submit(ctx, b.Proposer, p, true)
	if err != nil {
		return err
	}
	defer leave()
	t.follow()
	return nil
}
