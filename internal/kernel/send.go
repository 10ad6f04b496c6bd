package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

// attempt sends the attempt whose commit was acknowledged to this turn, and records what came of it.
// A crash anywhere in here leaves an open attempt, which any replica picks up after its deadline.
func (t *turn) attempt() error {
	a := *t.send
	defer t.releaseReply()
	reply := t.call(a)
	if t.def.Rules.ReadOnly {
		done := t.k.Watchers.Answering(t.in.ID)
		defer done()
	}
	kept := reply
	kept.Body = action.Keepable(reply.Body)
	if t.mustPutAside(reply, kept) {
		kept.Whole = reply.Body
	}
	if err := t.record(a.Token, kept); err != nil {
		return err
	}
	if t.def.Rules.ReadOnly && t.in.State == intent.Succeeded {
		answered := t.in
		answered.Reply = reply.Body
		t.passReplyOn()
		t.k.Watchers.Publish(&answered)
	}
	return nil
}

// mustPutAside reports whether the caller would otherwise miss a reply of success, of which the ledger is to keep kept.
func (t *turn) mustPutAside(reply, kept intent.Reply) bool {
	rules := t.def.Rules
	switch {
	case reply.Outcome != intent.OutcomeSucceeded:
		return false
	case rules.ReadOnly:
		return !t.waiter.promiseReply()
	case rules.JoinsOnlyOpen && t.in.Approvals == nil && !t.waiter.promiseReply():
		return true // until the caller has had it, the same call again is a repeat
	}
	// A confirming readback replaces the result with its record.
	return rules.Passthrough && (len(kept.Body) != len(reply.Body) || rules.Confirm)
}

func (t *turn) call(a intent.Attempt) intent.Reply {
	if !time.Now().Before(t.sendBy) {
		return neverSent("its deadline passed before it could be sent")
	}
	ctx, cancel := context.WithDeadline(t.k.Jobs.UntilAbandon(), t.sendBy)
	defer cancel()
	ctx, end := t.span(ctx, "attempt")
	defer end()
	defer func(began time.Time) { t.k.Metrics.Called(t.in.Target, time.Since(began)) }(time.Now())
	return t.classify(t.callTarget(t.withRoomForReply(t.paced(ctx)), a))
}

// callTarget runs a read-only call as a read, if the target then refuses any write.
func (t *turn) callTarget(ctx context.Context, a intent.Attempt) connector.Reply {
	if !t.def.RunsAsRead(t.content.Call) {
		env := t.envelope(a.Number)
		if t.waiter != nil {
			env.Notify = t.waiter.notify
		}
		return t.def.Connector.Send(ctx, env, t.content.Call)
	}
	reply, err := t.def.Connector.Read(ctx, t.envelope(0), t.content.Call)
	if err == nil {
		return reply
	}
	failed := intent.Reply{Outcome: intent.OutcomeRetry, Busy: throttled(err) != nil, Message: err.Error()}
	if answer, ok := errors.AsType[*connector.ReplyError](err); ok {
		failed.Body = answer.Body
	}
	return connector.Reply{Reply: failed}
}

// neverSent is the outcome of an attempt that Remit's own trouble kept back, which is not held against the intent.
func neverSent(why string) intent.Reply {
	return intent.Reply{Outcome: intent.OutcomeRetry, Busy: true, Message: why}
}

// Only this process knows an attempt's outcome, so it waits out an outage of the database for this long.
const (
	recordFor       = 15 * time.Minute
	firstRecordWait = 20 * time.Millisecond
	lastRecordWait  = time.Second
)

func (t *turn) record(token string, reply intent.Reply) error {
	giveUp := time.Now().Add(recordFor)
	for wait := firstRecordWait; ; wait = min(2*wait, lastRecordWait) {
		err := t.run(t.k.Jobs.UntilAbandon(), func(ctx context.Context) (*intent.Change, error) {
			if t.in.Version == 0 {
				if err := t.load(ctx, t.in.ID); err != nil {
					return nil, err
				}
			}
			c := t.begin()
			c.Replied(token, reply)
			return ifChanged(c, nil)
		})
		if !ledger.Failed(err) || time.Now().After(giveUp) || !background.Sleep(t.k.Jobs.UntilAbandon(), wait) {
			return err
		}
	}
}

// recordUnsent deals with an attempt whose commit is in doubt. It is not sent. If the commit did go through,
// the token lets this process say so, which spares the intent an unknown outcome.
func (t *turn) recordUnsent(c *intent.Change) {
	leave, err := t.k.recovery.Enter(c.Intent.Target)
	if err != nil {
		return
	}
	own := &turn{k: t.k, in: intent.Intent{ID: c.Intent.ID}}
	go func() {
		defer leave()
		if safely.Do(func() error { return own.record(c.Send.Token, neverSent("its commit was not acknowledged")) }) == nil {
			own.follow()
		}
	}()
}
