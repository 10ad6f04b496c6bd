package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// From this code up, a mail server says that trying again as before will not help.
const permanentCode = 500

// mail sends an event to those of its recipients that are not settled, and adds to n those that now are.
func (s *Service) mail(ctx context.Context, b *bundle.Bundle, hook *action.Hook, n *ledger.Notification, event action.Event) error {
	to, faulty := hook.Recipients(ctx, event)
	if faulty != nil {
		err := s.alarm(ctx, hook.Name, "mail is not reaching everyone; "+expr.Discreet(faulty), faulty)
		if err != nil || to == nil {
			return errors.Join(faulty, err)
		}
	}
	mark := func(address string) string { return ids.Hash(n.ID, strings.ToLower(address)) }
	m := &connector.Mail{To: to, Subject: subject(event), Text: text(event)}
	m.Recipients = slices.DeleteFunc(slices.Clone(to), func(address string) bool { return slices.Contains(n.Settled, mark(address)) })
	if len(m.Recipients) == 0 {
		return nil
	}
	whole := s.send(ctx, b, hook, n, m)
	var again error
	for _, address := range m.Recipients {
		reply, own := whole.Recipients[address]
		if !own {
			reply = whole.Reply
		}
		if err := s.settle(ctx, hook, address, reply); err != nil {
			again = err
		} else {
			n.Settled = append(n.Settled, mark(address))
		}
	}
	return again
}

// settle returns nil if a recipient needs no further try: the server took the mail, or a break says that it never will.
func (s *Service) settle(ctx context.Context, hook *action.Hook, address string, reply intent.Reply) error {
	if reply.Outcome == intent.OutcomeSucceeded {
		return nil
	}
	failure := fmt.Errorf("mail to %s: %s", address, reply.Message)
	if reply.Said != "" {
		failure = fmt.Errorf("%w (%s)", failure, reply.Said)
	}
	switch {
	case reply.Outcome == intent.OutcomeRefused:
		return s.alarm(ctx, hook.Name, "a mail was refused for good; "+reply.Message, failure)
	case reply.Status >= permanentCode:
		return errors.Join(failure, s.alarm(ctx, hook.Name, "mail waits until the server accepts the target's username, password and from; "+reply.Message, failure))
	}
	return failure
}
