package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/ledger"
)

const (
	deliveryClaim = 16
	maxDeliveries = 512
	// A delivery waits at most deliveryPatience for its place. Its lease covers that and the longest timeout.
	deliveryPatience = 40 * time.Second
	deliveryMargin   = 10 * time.Second
	// The wait between tries doubles from a second up to lastDeliveryWait, for deliverFor.
	lastDeliveryWait = time.Hour
	deliverFor       = 72 * time.Hour
)

// deliverDue starts the deliveries that are due. A slow receiver holds up only its own, and a team's
// receivers together only that team's.
func (s *Service) deliverDue(ctx context.Context) error {
	b := s.Authority.Bundle()
	if b.Hooks == nil {
		return nil
	}
	var deliveryLease time.Duration
	for _, hook := range b.Hooks {
		deliveryLease = max(deliveryLease, deliveryPatience+b.Targets[hook.Target].Timeout+deliveryMargin)
	}
	for {
		fits, busy := s.deliveries.Room(deliveryClaim)
		if !fits {
			return nil
		}
		due, err := s.Ledger.ClaimNotifications(ctx, deliveryClaim, deliveryLease, busy)
		for _, n := range due {
			if leave, err := s.deliveries.Enter(n.Hook); err == nil {
				s.Jobs.Go("delivering a notification", func() {
					defer leave()
					s.deliver(s.Jobs.UntilDrain(), n)
				})
			}
		}
		if len(due) < deliveryClaim {
			return err
		}
	}
}

func (s *Service) deliver(ctx context.Context, n ledger.Notification) {
	err := s.tell(ctx, &n)
	now := s.Ledger.Now()
	var next time.Time
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
	case now.Sub(n.HappenedAt) >= deliverFor:
		if s.alarm(ctx, n.Hook, "an event was given up after 72 hours", fmt.Errorf("%s: %w", n.ID, err)) != nil {
			return
		}
	case errors.Is(err, errHookGone):
		next = now.Add(min(deliveryWait(n, err), time.Minute))
	default:
		next = now.Add(deliveryWait(n, err))
		s.Jobs.Log.Warn("a notification was not delivered, and will be tried again", "hook", n.Hook, "id", n.ID, "error", err)
	}
	// If this fails, the lease runs out and it is delivered again.
	_ = s.Ledger.Renotify(ctx, n, next)
}

func deliveryWait(n ledger.Notification, err error) time.Duration {
	wait := min(time.Second<<min(n.Tries-1, 20), lastDeliveryWait)
	if refused, ok := errors.AsType[*connector.ReplyError](err); ok {
		return max(wait, refused.RetryAfter)
	}
	return wait
}

// tell returns nil if the notification needs no further try.
func (s *Service) tell(ctx context.Context, n *ledger.Notification) error {
	if err := s.Authority.Sync(ctx); err != nil {
		return err
	}
	b := s.Authority.Bundle()
	i := slices.IndexFunc(b.Hooks, func(h *action.Hook) bool { return h.Name == n.Hook })
	if i < 0 {
		return nil // the operator has removed it
	}
	hook := b.Hooks[i]
	event, team, err := s.event(ctx, *n, hook)
	// The row only names a hook and a subject. Whose those are may have changed since it was stored.
	if err != nil || !hears(hook, team) {
		return err
	}
	if len(b.Teams) > 0 {
		event.Data.Team = &team
	}
	// Nobody is asked for an approval that can no longer be given. A program is still owed each change of state.
	decided := n.State == action.AwaitingState && event.Data.State != action.AwaitingState
	if decided && (hook.Mails() || n.Cause != action.CauseFirst || event.Type == action.BatchEventType) {
		return nil
	}
	// A final state never changes, so a row that announces another was not written by a replica.
	if n.State != action.BreakState && intent.State(strings.ToUpper(n.State)).Final() && event.Data.State != n.State {
		return nil
	}
	wanted, err := hook.Wants(ctx, event)
	if err != nil {
		// A message too many does less harm than an escalation that nobody hears of.
		wanted = true
		err = s.alarm(ctx, hook.Name, "events are sent although its condition fails; "+expr.Discreet(err), err)
	}
	switch {
	case err != nil || !wanted:
		return err
	case hook.Mails():
		return s.mail(ctx, b, hook, n, event)
	}
	return s.post(ctx, b, hook, n, event)
}

// send makes one try, at the target's pace.
func (s *Service) send(ctx context.Context, b *bundle.Bundle, hook *action.Hook, n *ledger.Notification, request connector.Request) connector.Reply {
	ctx = pace.With(ctx, &pace.Job{Line: pace.Line{Action: "notify " + hook.Name}, Patience: deliveryPatience})
	ctx, room := memory.ForReply(ctx, memory.Owner(hook.Team, hook.Target))
	defer room.Release()
	return s.Targets.Connector(b, hook.Target).Send(ctx, connector.Envelope{IntentID: n.ID, Attempt: n.Tries}, request)
}

// BreakNotify is the kind of break that says that a hook does not tell people what it should.
const BreakNotify = "notify_failed"

// alarm opens a break, unless the same one is open. So the problem must not vary from one event to the
// next, nor hold their data, which erasure could not reach there. The cause goes only to the log.
func (s *Service) alarm(ctx context.Context, hook, problem string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	message := fmt.Sprintf("notify.%s: %s; the server's log has the details", hook, problem)
	s.Jobs.Log.Error("a notification has a fault", "hook", hook, "problem", problem, "error", cause)
	return s.Ledger.AlarmAgain(ctx, BreakNotify, message)
}
