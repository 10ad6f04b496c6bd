package kernel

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
func (k *Kernel) deliverDue(ctx context.Context) error {
	b := k.edition().bundle
	if b.Hooks == nil {
		return nil
	}
	var deliveryLease time.Duration
	for _, hook := range b.Hooks {
		deliveryLease = max(deliveryLease, deliveryPatience+b.Targets[hook.Target].Timeout+deliveryMargin)
	}
	for {
		fits, busy := k.deliveries.room(deliveryClaim)
		if !fits {
			return nil
		}
		due, err := k.ledger.ClaimNotifications(ctx, deliveryClaim, deliveryLease, busy)
		for _, n := range due {
			if leave, err := k.deliveries.enter(n.Hook); err == nil {
				k.spawn("delivering a webhook", func() {
					defer leave()
					k.deliver(k.draining, n)
				})
			}
		}
		if len(due) < deliveryClaim {
			return err
		}
	}
}

func (k *Kernel) deliver(ctx context.Context, n ledger.Notification) {
	err := k.post(ctx, n)
	now := k.ledger.Now()
	var next time.Time
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
	case now.Sub(n.HappenedAt) >= deliverFor:
		k.log.Error("a webhook was given up", "hook", n.Hook, "id", n.ID, "error", err)
	case errors.Is(err, errHookGone):
		next = now.Add(min(deliveryWait(n, err), time.Minute))
	default:
		next = now.Add(deliveryWait(n, err))
		k.log.Warn("a webhook was not delivered, and will be tried again", "hook", n.Hook, "id", n.ID, "error", err)
	}
	// If this fails, the lease runs out and it is delivered again.
	_ = k.ledger.Renotify(ctx, n.ID, next)
}

func deliveryWait(n ledger.Notification, err error) time.Duration {
	wait := min(time.Second<<min(n.Tries-1, 20), lastDeliveryWait)
	if refusal, ok := errors.AsType[*connector.ReplyError](err); ok {
		return max(wait, refusal.RetryAfter)
	}
	return wait
}

func (k *Kernel) post(ctx context.Context, n ledger.Notification) error {
	if err := k.sync(ctx); err != nil {
		return err
	}
	b := k.edition().bundle
	i := slices.IndexFunc(b.Hooks, func(h *action.Hook) bool { return h.Name == n.Hook })
	if i < 0 {
		return nil // the operator has removed it
	}
	event, err := k.event(ctx, n)
	if err != nil {
		return err
	}
	request, err := b.Hooks[i].Render(ctx, event)
	if err != nil {
		return err
	}
	return k.sendHook(ctx, b, b.Hooks[i], n, request)
}

// BreakHookGone is the kind of break that stops a webhook for as long as it is open.
const BreakHookGone = "webhook_gone"

var errHookGone = errors.New("its receiver has answered 410 Gone")

func (k *Kernel) sendHook(ctx context.Context, b *bundle.Bundle, hook *action.Hook, n ledger.Notification, request connector.Request) error {
	pacer := k.targets.pacer(hook.Target)
	target := pacer.Connector(k.targets.connector(b, hook.Target))
	address, err := target.Address()
	if err != nil {
		return err
	}
	// The message names the receiver, so a webhook that is pointed at another goes on.
	gone := fmt.Sprintf("webhook %s is stopped, because its receiver (%.8s) answered 410 Gone; give it another, or close this break to try again",
		hook.Name, hashOf(address, b.Notify[hook.Name].Path))
	stopped, err := k.ledger.AlarmOpen(ctx, BreakHookGone, gone)
	if stopped || err != nil {
		return cmp.Or(err, errHookGone)
	}
	ctx = pace.With(ctx, &pace.Job{Patience: deliveryPatience})
	ctx, room := memory.ForReply(ctx, hook.Target)
	defer room.Release()
	reply := target.Send(ctx, connector.Envelope{IntentID: n.ID, Attempt: n.Tries}, request)
	switch {
	case reply.Outcome == intent.OutcomeSucceeded || reply.Outcome == intent.OutcomeProcessing:
		return nil
	case reply.Status == http.StatusGone:
		k.log.Error("a break was opened", "kind", BreakHookGone, "message", gone)
		return cmp.Or(k.ledger.AlarmAgain(ctx, BreakHookGone, gone), errHookGone)
	}
	return &connector.ReplyError{Reply: reply.Reply}
}

func (k *Kernel) event(ctx context.Context, n ledger.Notification) (action.Event, error) {
	event := action.Event{Type: "intent." + n.State, Timestamp: n.HappenedAt.UTC()}
	data, page := &event.Data, "/intents/"+n.IntentID
	if n.IntentID != "" {
		in, err := k.ledger.Intent(ctx, n.IntentID)
		if err != nil {
			return event, err
		}
		content, _ := pin.Open(in.Content, in.Digest) // an erased one has no summary
		data.IntentID, data.Action, data.Proposer, data.Summary = in.ID, in.Action, in.Proposer.ID, content.Summary
		if len(in.Reasons) > 0 && strings.EqualFold(string(in.State), n.State) {
			data.Message = in.Reasons[0].Message
		}
	}
	if n.State == action.BreakState {
		found, err := k.ledger.Breaks(ctx, true, n.BreakID-1, 1)
		if err != nil || len(found) == 0 {
			return event, errors.Join(errors.New("reading the break"), err)
		}
		event.Type, data.Action, data.Message = "break.opened", found[0].Action, found[0].Message
		if n.IntentID == "" {
			page = "/breaks"
		}
	}
	if k.publicURL != "" {
		data.URL = strings.TrimSuffix(k.publicURL, "/") + page
	}
	return event, nil
}
