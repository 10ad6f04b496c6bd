package kernel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// turn is one goroutine's hold on one intent, from a request or a sweep until the intent must wait.
// It is no lock: several turns may meet on an intent, and the ledger lets one win each step.
type turn struct {
	k *Kernel
	// in is the latest version seen. Its Version is zero until the intent is stored.
	in intent.Intent

	// def, content and instance are those that the intent pinned. open fills the last two.
	def      targets.Definition
	content  pin.Content
	instance *action.Instance
	held     holding

	// active is the authority that the present try decides under. synced says that it is no older
	// than the event.
	active access.Active
	synced bool
	// holder and usage are what conflicts have revealed.
	holder string
	usage  authority.Usage
	// batch is that of a member as it was last read, or nil. offer is set while it is offering the member its turn.
	batch, offer *batch.Batch

	// waiter is the request that began the turn, if it waits for the outcome.
	waiter *waiter
	// trace is that of the request that began the turn.
	trace trace.SpanContext
	// job is the present step's calls to the target. background says that no request waits for that step.
	job        pace.Job
	background bool
	// leavesToSweep says that this turn makes one change and leaves what follows to the sweep.
	leavesToSweep bool
	// After a commit: the attempt that may now be sent, and when this turn should go on, if at all.
	send   *intent.Attempt
	sendBy time.Time
	next   time.Time
}

// event applies something that happened. A nil change means that there is nothing to write.
// It is called again after each conflict.
type event func(ctx context.Context) (*intent.Change, error)

// errAgain makes run call the event again, because authority has changed under it.
var errAgain = errors.New("authority has changed")

// Each conflict means that another change got through, or teaches one more full budget.
const maxTries = 200

// run is the one way to change an intent: apply the event, commit, and after a conflict learn and repeat.
func (t *turn) run(ctx context.Context, happen event) error {
	t.send = nil
	t.next = time.Time{}
	t.holder = ""
	t.usage = nil
	defer func() { t.synced = false }()
	for range maxTries {
		t.active = t.k.Authority.Active()
		c, err := happen(ctx)
		if errors.Is(err, errAgain) {
			continue
		}
		if err != nil || c == nil {
			return err
		}
		if err := t.tellOriginal(ctx, c); err != nil {
			return err
		}
		err = t.commit(ctx, c)
		conflict, ok := errors.AsType[*ledger.Conflict](err)
		if !ok {
			return err
		}
		if err := t.learn(ctx, conflict); err != nil {
			return err
		}
	}
	return refusal.New(refusal.Unavailable, refusal.Contended, "the intent or its authority kept changing; call again")
}

func (t *turn) begin() *intent.Change { return intent.Begin(t.in, t.def.Rules, t.k.Ledger.Now()) }

func (t *turn) commit(ctx context.Context, c *intent.Change) error {
	var next time.Time
	due := c.Due()
	if t.takesNextStep(c, due) {
		next = due
		due = due.Add(lease)
	}
	_, end := t.span(ctx, "commit")
	began := time.Now()
	done, err := t.k.Ledger.Commit(c, t.active.Version, due)
	end()
	if err != nil {
		if c.Send != nil && errors.Is(err, ledger.ErrUnavailable) {
			t.recordUnsent(c)
		}
		return err
	}
	t.in = *done.Intent
	t.send = c.Send
	t.sendBy = done.SendBy
	t.next = next
	t.k.Metrics.Committed(c.Steps, time.Since(began))
	for _, br := range c.Breaks {
		t.k.Jobs.Log.Error("a break was opened", "intent", t.in.ID, "kind", br.Kind, "message", br.Message)
	}
	if !t.def.Rules.ReadOnly || t.in.State != intent.Succeeded {
		t.k.Watchers.Publish(done.Intent)
	}
	for _, in := range []*intent.Intent{done.Intent, done.Along} {
		if in != nil && in.Batch != nil && len(c.Steps) > 0 {
			t.k.MemberChanged(in.Batch.ID)
		}
	}
	return nil
}

// takesNextStep reports whether this turn, not the sweep, should take the next step. A read-only action's
// reply is not stored, so the replica whose caller waits for it also makes the retries. New work that
// met a rate limit stays too, or it would queue in the sweep behind a backlog.
func (t *turn) takesNextStep(c *intent.Change, due time.Time) bool {
	if due.IsZero() || c.Send != nil || t.leavesToSweep || t.k.Jobs.Draining() {
		return false
	}
	retry := (t.def.Rules.ReadOnly || c.Intent.Untried()) && c.Intent.State == intent.Executing && c.Intent.HoldReason == nil
	return !due.After(c.Now()) || (retry && due.Sub(c.Now()) < lease)
}

func (t *turn) learn(ctx context.Context, conflict *ledger.Conflict) error {
	switch {
	case conflict.Stale:
		return t.load(ctx, t.in.ID)
	case conflict.Narrowed:
		t.synced = true
		return t.k.Authority.Sync(ctx)
	case conflict.Moved:
		t.batch = nil
	case conflict.Holder != "":
		t.holder = conflict.Holder
	}
	if t.usage == nil {
		t.usage = authority.Usage{}
	}
	for meter, buckets := range conflict.Usage {
		t.usage[meter] = buckets
	}
	return nil
}

// load reads the stored intent.
func (t *turn) load(ctx context.Context, id string) error {
	in, err := t.k.Ledger.Intent(ctx, id)
	if err != nil {
		return err
	}
	return t.adopt(ctx, in)
}

func (t *turn) adopt(ctx context.Context, in intent.Intent) error {
	if in.Unreadable != nil {
		return unreadable(in.Unreadable)
	}
	if in.Digest != t.in.Digest || t.def.Action == nil {
		def, err := t.k.Targets.Pinned(ctx, &in)
		if err != nil {
			return err
		}
		t.def = def
		t.instance = nil
	}
	t.in = in
	return nil
}

func unreadable(cause error) error {
	if errors.Is(cause, intent.ErrNewer) {
		return refusal.New(refusal.Unavailable, refusal.ReplicaOutdated, "%v; call again, to reach a replica that has been upgraded", cause)
	}
	return refusal.New(refusal.Precondition, intent.RowDamaged, "%v; an operator must put its row back from a backup", cause)
}

// UnreadableBatch words the ledger's failure to read a batch for a caller.
func UnreadableBatch(cause error) error {
	if errors.Is(cause, intent.ErrNewer) || errors.Is(cause, intent.ErrForged) {
		return unreadable(cause)
	}
	return cause
}

// open reads the pinned content, which must be what the digest names, and binds it.
func (t *turn) open() error {
	if t.instance != nil {
		return nil
	}
	content, err := pin.Open(t.in.Content, t.in.Digest)
	if err != nil {
		return err
	}
	instance, err := t.def.Rebind(content.Params, t.in.ID, t.in.ProposedAt)
	if err != nil {
		return err
	}
	if err := instance.SetFacts(content.Facts); err != nil {
		return err
	}
	t.content = content
	t.instance = instance.Under(content.Arithmetic)
	return nil
}

func (t *turn) envelope(attempt int) connector.Envelope {
	return connector.Envelope{IntentID: t.in.ID, Action: t.in.Action, Attempt: attempt, Address: t.content.Address, Principal: t.in.Proposer.ID, ProposedAt: t.in.ProposedAt}
}
