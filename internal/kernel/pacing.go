package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

const (
	// A request waits this long for a fact's place, and is then refused with nothing stored.
	factPatience = 10 * time.Second
	// It waits only this long for its attempt's place. The intent is then stored, and waits by itself.
	attemptPatience = 100 * time.Millisecond
	// longestInLine is how long an intent stands in line before its times are looked at again.
	longestInLine = 5 * time.Minute
	// Any intent can meet a limit once. After this many refusals in a row, it waits apart from the others.
	rebuffedAfter = 2
)

// paced gives the context for the turn's calls to its target.
func (t *turn) paced(ctx context.Context) context.Context {
	if !t.background {
		t.job.Line = lineOf(&t.in)
	}
	t.job.Patience = factPatience
	return pace.With(ctx, &t.job)
}

// lineOf says where an intent waits for a place.
func lineOf(in *intent.Intent) pace.Line {
	line := pace.Line{Action: in.Action, Principal: authority.Root(in.Proposer.ID)}
	switch {
	case in.ThrottledInARow() >= rebuffedAfter:
		line.Stage = pace.Rebuffed
	case in.Untried():
		line.Stage = pace.Fresh
	}
	return line
}

// waitForPace waits for the first place of a step that will call the target. It reports whether to take the step now.
func (t *turn) waitForPace(ctx context.Context) (bool, error) {
	t.background = true
	t.job = pace.Job{Line: lineOf(&t.in)}
	if !t.def.Pacer.Restricted() || !t.willCall() {
		return true, nil
	}
	// Parsed params are large, and open makes them again.
	t.content = pin.Content{}
	t.instance = nil
	untilDeadline := t.in.Deadline.Sub(t.k.Ledger.Now())
	if untilDeadline <= 0 {
		untilDeadline = connector.MaxRetryAfter
	}
	waiting, cancel := context.WithTimeout(ctx, min(untilDeadline, longestInLine))
	defer cancel()
	err := t.def.Pacer.Reserve(waiting, &t.job)
	if sentAway, ok := errors.AsType[*connector.ReplyError](err); ok {
		t.next = time.Time{}
		return false, t.k.Ledger.Postpone(ctx, map[string]int64{t.in.ID: t.in.Version}, min(sentAway.RetryAfter, untilDeadline))
	}
	if errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}

// willCall reports whether the intent's next step is likely to call its target.
func (t *turn) willCall() bool {
	c := t.beginStep()
	if len(c.Steps) > 0 {
		return false
	}
	if c.Work() == intent.DecideWork {
		t.active = t.k.Authority.Active()
		ruling := t.askGraph(&c.Intent, c.Now()).Ruling
		return ruling.Denied == nil && ruling.Frozen == nil
	}
	return c.Work() == intent.ReadbackWork
}

// reservePlace reports whether an attempt could be sent at once, if this decision began one.
func (t *turn) reservePlace(ctx context.Context, c *intent.Change, d intent.Decision) bool {
	if t.def.Pacer.Restricted() && !c.WouldSend(d) {
		return true
	}
	ctx = t.paced(ctx)
	if t.background {
		return t.def.Pacer.Reserve(ctx, &t.job) == nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptPatience)
	defer cancel()
	return t.def.Pacer.Reserve(ctx, &t.job) == nil
}

// loadIfPaced looks for the intent of a repeated proposal, which would otherwise spend places to find that it exists.
func (t *turn) loadIfPaced(ctx context.Context, target, id string) error {
	if !t.k.Targets.Pacer(target).Restricted() {
		return nil
	}
	if err := t.load(ctx, id); !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	return nil
}

// throttled is the refusal of a proposal whose facts met the target's rate limit, or nil if err is something else.
func throttled(err error) error {
	refused, ok := errors.AsType[*connector.ReplyError](err)
	if !ok || !refused.Throttled() {
		return nil
	}
	wait := max(refused.RetryAfter, time.Second)
	return refusal.New(refusal.Exhausted, refusal.Overloaded, "nothing was stored, because the action's facts had to wait: %v; call again in %s", err, wait.Round(time.Second)).After(wait)
}
