package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// BreakHookGone is the kind of break that stops a webhook for as long as it is open.
const BreakHookGone = "webhook_gone"

var errHookGone = errors.New("its receiver has answered 410 Gone")

func (s *Service) post(ctx context.Context, b *bundle.Bundle, hook *action.Hook, n *ledger.Notification, event action.Event) error {
	request, err := hook.Render(ctx, event)
	if err != nil {
		return errors.Join(err, s.alarm(ctx, hook.Name, "its request cannot be made, so events wait; mend its path or json", err))
	}
	address, err := s.Targets.Connector(b, hook.Target).Address()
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
	reply := s.send(ctx, b, hook, n, request)
	switch {
	case reply.Outcome == intent.OutcomeSucceeded || reply.Outcome == intent.OutcomeProcessing:
		return nil
	case reply.Status == http.StatusGone:
		s.Jobs.Log.Error("a break was opened", "kind", BreakHookGone, "message", gone)
		return cmp.Or(s.Ledger.AlarmAgain(ctx, BreakHookGone, gone), errHookGone)
	}
	return &connector.ReplyError{Reply: reply.Reply}
}
