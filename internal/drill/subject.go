package drill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// subject is the intent of one trial.
type subject struct {
	Config
	rules    intent.Rules
	instance *action.Instance
	env      connector.Envelope
	derived  action.Derived
	call     connector.Request

	flights  sync.WaitGroup
	requests int
	// lag is how long the record took to show.
	lag time.Duration
}

// prepare renders the call as a proposal would.
func (s *subject) prepare(ctx context.Context, d *Drill) (err error) {
	s.env = connector.Envelope{Action: s.Action.Name, Address: d.Address}
	s.env.IntentID, s.instance, err = d.bind()
	if err != nil {
		return err
	}
	if _, err := s.instance.ReadFacts(ctx, s.Target, s.Others, s.env); err != nil {
		return d.explainUsedUp(err)
	}
	s.derived, err = s.instance.Derive(ctx)
	if err != nil {
		return err
	}
	s.call, err = s.instance.Render(ctx)
	return err
}

const newParams = "give params that name a new thing to each remaining trial with --only, or put " + Placeholder + " in them"

// explainUsedUp adds the likely cause to a fact that could be read for the first trial, and no longer.
func (d *Drill) explainUsedUp(err error) error {
	if !d.sent {
		return err
	}
	return fmt.Errorf("%w; if an earlier trial used up the thing, %s", err, newParams)
}

// checkUntouched makes sure that the trial's count starts from zero. afterOthers says that an earlier trial made a call.
func (s *subject) checkUntouched(ctx context.Context, afterOthers bool) error {
	if !s.rules.Readback {
		return nil
	}
	finding := s.readBack(ctx)
	sameThing := !bytes.Contains(s.Params, []byte(Placeholder)) && (s.derived.BusinessKey != nil || !s.Action.FindsByID())
	switch {
	case finding.Found == intent.FoundNothing:
		return nil
	case finding.Found == intent.FoundError:
		return fmt.Errorf("nothing was sent, because the readback of a new intent fails, where it should be empty: %s", finding.Message)
	case afterOthers && (sameThing || finding.Found == intent.FoundGone):
		return errors.New("nothing was sent, because an earlier trial used up the thing, and the readback already has a record for these params; " + newParams)
	case finding.Found == intent.FoundGone:
		return errors.New("nothing was sent, because the thing is gone already; give params that name one which exists")
	case sameThing:
		return errors.New("nothing was sent, because the readback already has a record for these params; " + newParams)
	}
	return breachf("the readback finds a record of an intent that was never sent, so a lost request would pass for an effect; narrow readback.match")
}

func (s *subject) envelope(attempt int) connector.Envelope {
	env := s.env
	env.Attempt = attempt
	return env
}

// flight is an attempt that has been let through to the target.
type flight struct {
	attempt int
	left    time.Time
	landed  chan struct{}
	// These are set once it has landed.
	answer   intent.Reply
	answered time.Time
	heard    bool // the target itself answered
}

// release lets an attempt go to the target now. One that is never released is a lost request, and one
// that is released out of turn a delayed one.
func (s *subject) release(ctx context.Context, attempt int) *flight {
	f := &flight{attempt: attempt, left: time.Now(), landed: make(chan struct{})}
	s.requests++
	s.flights.Go(func() {
		defer close(f.landed)
		reply := s.Target.Send(ctx, s.envelope(attempt), s.call)
		f.answer = s.instance.Classify(ctx, reply)
		f.answered = time.Now()
		f.heard = reply.Answered
	})
	return f
}

// reply is what Remit would have lost. The drill reads it, to know what the readback ought to show.
func (f *flight) reply() intent.Reply {
	<-f.landed
	return f.answer
}

func (f *flight) accepted() bool {
	return f.reply().Outcome == intent.OutcomeSucceeded || f.reply().Outcome == intent.OutcomeProcessing
}

// landedBy does not wait.
func (f *flight) landedBy(t time.Time) bool {
	select {
	case <-f.landed:
		return !f.answered.After(t)
	default:
		return false
	}
}

// turnedAway reports whether Remit would hold it for certain that the attempt did not act.
func (f *flight) turnedAway() bool {
	return f.reply().Outcome == intent.OutcomeRefused || f.reply().Outcome == intent.OutcomeRetry
}

func all(flights []*flight, holds func(*flight) bool) bool {
	return !slices.ContainsFunc(flights, func(f *flight) bool { return !holds(f) })
}

// weighed reports whether the target looked at the attempt. If it did not, it proves nothing that no effect followed.
func (f *flight) weighed() bool {
	r := f.reply()
	if r.Status != 0 {
		return r.Status != http.StatusTooManyRequests && r.Status != http.StatusUnauthorized && !r.ServerError
	}
	return f.accepted() || f.heard
}

func (f *flight) String() string {
	return fmt.Sprintf("attempt %d was %s (%s)", f.attempt, outcomeWords[f.reply().Outcome], f.reply().Message)
}

var outcomeWords = map[intent.Outcome]string{
	intent.OutcomeSucceeded: "accepted", intent.OutcomeProcessing: "accepted", intent.OutcomeFailed: "reported as failed",
	intent.OutcomeRefused: "refused", intent.OutcomeRetry: "not acted on", intent.OutcomeUnknown: "left unknown",
}

func (s *subject) fence(ctx context.Context, attempt int) error {
	if err := s.instance.Fence(ctx, s.Target, s.envelope(attempt)); err != nil {
		return fmt.Errorf("the fence was not acknowledged: %w", err)
	}
	return nil
}

func (s *subject) readBack(ctx context.Context) intent.Finding {
	finding, _ := s.instance.ReadBack(ctx, s.Target, s.env) // the finding says it too
	return finding
}
