package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/internal/pin"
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

// deliverDue starts the deliveries that are due. A slow receiver holds up only its own.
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
				s.Jobs.Go("delivering a webhook", func() {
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
	err := s.post(ctx, n)
	now := s.Ledger.Now()
	var next time.Time
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
	case now.Sub(n.HappenedAt) >= deliverFor:
		s.Jobs.Log.Error("a webhook was given up", "hook", n.Hook, "id", n.ID, "error", err)
	case errors.Is(err, errHookGone):
		next = now.Add(min(deliveryWait(n, err), time.Minute))
	default:
		next = now.Add(deliveryWait(n, err))
		s.Jobs.Log.Warn("a webhook was not delivered, and will be tried again", "hook", n.Hook, "id", n.ID, "error", err)
	}
	// If this fails, the lease runs out and it is delivered again.
	_ = s.Ledger.Renotify(ctx, n.ID, next)
}

func deliveryWait(n ledger.Notification, err error) time.Duration {
	wait := min(time.Second<<min(n.Tries-1, 20), lastDeliveryWait)
	if refused, ok := errors.AsType[*connector.ReplyError](err); ok {
		return max(wait, refused.RetryAfter)
	}
	return wait
}

func (s *Service) post(ctx context.Context, n ledger.Notification) error {
	if err := s.Authority.Sync(ctx); err != nil {
		return err
	}
	b := s.Authority.Bundle()
	i := slices.IndexFunc(b.Hooks, func(h *action.Hook) bool { return h.Name == n.Hook })
	if i < 0 {
		return nil // the operator has removed it
	}
	event, err := s.event(ctx, n)
	if err != nil {
		return err
	}
	request, err := b.Hooks[i].Render(ctx, event)
	if err != nil {
		return err
	}
	return s.sendHook(ctx, b, b.Hooks[i], n, request)
}

// BreakHookGone is the kind of break that stops a webhook for as long as it is open.
const BreakHookGone = "webhook_gone"

var errHookGone = errors.New("its receiver has answered 410 Gone")

func (s *Service) sendHook(ctx context.Context, b *bundle.Bundle, hook *action.Hook, n ledger.Notification, request connector.Request) error {
	target := s.Targets.Connector(b, hook.Target)
	address, err := target.Address()
	if err != nil {
		return err
	}
	// The message names the receiver, so a webhook that is pointed at another goes on.
	gone := fmt.Sprintf("webhook %s is stopped, because its receiver (%.8s) answered 410 Gone; give it another, or close this break to try again",
		hook.Name, ids.Hash(address, b.Notify[hook.Name].Path))
	stopped, err := s.Ledger.AlarmOpen(ctx, BreakHookGone, gone)
	if stopped || err != nil {
		return cmp.Or(err, errHookGone)
	}
	ctx = pace.With(ctx, &pace.Job{Line: pace.Line{Action: "notify " + hook.Name}, Patience: deliveryPatience})
	ctx, room := memory.ForReply(ctx, hook.Target)
	defer room.Release()
	reply := target.Send(ctx, connector.Envelope{IntentID: n.ID, Attempt: n.Tries}, request)
	switch {
	case reply.Outcome == intent.OutcomeSucceeded || reply.Outcome == intent.OutcomeProcessing:
		return nil
	case reply.Status == http.StatusGone:
		s.Jobs.Log.Error("a break was opened", "kind", BreakHookGone, "message", gone)
		return cmp.Or(s.Ledger.AlarmAgain(ctx, BreakHookGone, gone), errHookGone)
	}
	return &connector.ReplyError{Reply: reply.Reply}
}

func (s *Service) event(ctx context.Context, n ledger.Notification) (action.Event, error) {
	event := action.Event{Type: "intent." + n.State, Timestamp: n.HappenedAt.UTC()}
	data := &event.Data
	page := "/intents/" + n.IntentID
	if n.IntentID != "" {
		in, err := s.Ledger.Intent(ctx, n.IntentID)
		if err != nil {
			return event, err
		}
		content, _ := pin.Open(in.Content, in.Digest) // an erased one has no summary
		data.IntentID = in.ID
		data.Action = in.Action
		data.Proposer = in.Proposer.ID
		data.Summary = content.Summary
		data.Amount = in.FormatAmount()
		if len(in.Reasons) > 0 && strings.EqualFold(string(in.State), n.State) {
			data.Message = in.Reasons[0].Message
		}
	}
	if n.State == action.BreakState {
		found, err := s.Ledger.Breaks(ctx, true, n.BreakID-1, 1)
		if err != nil || len(found) == 0 {
			return event, errors.Join(errors.New("reading the break"), err)
		}
		event.Type = "break.opened"
		data.Action = found[0].Action
		data.Message = found[0].Message
		if n.IntentID == "" {
			page = "/breaks"
		}
	}
	if s.PublicURL != "" {
		data.URL = strings.TrimSuffix(s.PublicURL, "/") + page
	}
	return event, nil
}
