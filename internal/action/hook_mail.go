package action

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// maxRecipients is half of what every mail server must take in one message.
const maxRecipients = 50

const (
	notAddresses = expr.Not("a mail address or a list of them, each in ASCII and in a string of its own")
	notAnyone    = expr.Not("a list with anyone in it; to leave events out, use states or when")
)

var notFewEnough = expr.Not(fmt.Sprintf("a list of at most %d addresses; use a mailing list", maxRecipients))

// recipients compiles a hook's to. One that is the same for every event is tried at once.
func (c *compiler) recipients(hook *Hook, source Source) {
	const example = `'"finance@example.com"'`
	switch {
	case source == "":
		c.Errorf("", "mail needs the key to, as in to: %s", example)
		return
	case strings.Contains(string(source), "@") && !strings.ContainsAny(string(source), "\"`#"):
		c.Errorf("to", "this is an expression, so each address needs quotes of its own, as in %s", example)
		return
	}
	before := len(c.problems)
	hook.to = c.expr("to", source, c.scope, policy.KindString|policy.KindArray)
	if len(c.problems) > before || hook.to.Uses(nameEvent) {
		return
	}
	if _, err := hook.Recipients(context.Background(), Event{}); err != nil {
		message := strings.TrimPrefix(err.Error(), "to: ")
		c.problems = append(c.problems, Problem{Key: "to", Message: message, OnlyIfNew: true})
	}
}

// Recipients gives the addresses to mail an event to, each once. If some are faulty it gives the others,
// and an error too. It never gives neither.
func (h *Hook) Recipients(ctx context.Context, event Event) (addresses []string, err error) {
	names, err := h.scope(event)
	if err != nil {
		return nil, err
	}
	value, err := h.to.Eval(ctx, names)
	if err != nil {
		return nil, err
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	if len(items) == 0 {
		return nil, h.to.Fail(notAnyone)
	}
	for _, item := range items {
		text, _ := item.(string)
		mailbox, faulty := connector.ParseMailbox(text)
		if faulty != nil {
			err = h.to.Fail(notAddresses)
		} else if !slices.ContainsFunc(addresses, func(a string) bool { return strings.EqualFold(a, mailbox.Address) }) {
			addresses = append(addresses, mailbox.Address)
		}
		if len(addresses) > maxRecipients {
			return nil, h.to.Fail(notFewEnough)
		}
	}
	return addresses, err
}
