package kernel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
)

const (
	deliveryClaim = 16
	maxDeliveries = 512
	deliveryLease = time.Minute
	// The wait between tries doubles from a second up to lastDeliveryWait, for deliverFor.
	lastDeliveryWait = time.Hour
	deliverFor       = 72 * time.Hour
)

// deliverDue starts the deliveries that are due. A slow receiver holds up only its own.
func (k *Kernel) deliverDue(ctx context.Context) error {
	if k.edition().bundle.Hooks == nil {
		return nil
	}
	for {
		fits, busy := k.deliveries.room(deliveryClaim)
		if !fits {
			return nil
		}
		due, err := k.ledger.ClaimNotifications(ctx, deliveryClaim, deliveryLease, busy)
		for _, n := range due {
			if leave, err := k.deliveries.enter(n.Hook); err == nil {
				k.loops.Go(func() {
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
	var next time.Time
	if err, now := k.post(ctx, n), k.ledger.Now(); ctx.Err() != nil {
		return
	} else if err != nil && now.Sub(n.HappenedAt) < deliverFor {
		next = now.Add(min(time.Second<<min(n.Tries-1, 20), lastDeliveryWait))
		k.log.Warn("a webhook was not delivered, and will be tried again", "hook", n.Hook, "id", n.ID, "error", err)
	} else if err != nil {
		k.log.Error("a webhook was given up", "hook", n.Hook, "id", n.ID, "error", err)
	}
	// If this fails, the lease runs out and it is delivered again.
	_ = k.ledger.Renotify(ctx, n.ID, next)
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
	reply := k.targets.connector(b, b.Hooks[i].Target).Send(ctx, connector.Envelope{IntentID: n.ID, Attempt: n.Tries}, request)
	if reply.Outcome != intent.OutcomeSucceeded && reply.Outcome != intent.OutcomeProcessing {
		return errors.New(reply.Message)
	}
	return nil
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
