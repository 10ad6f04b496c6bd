package intent_test

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/intent"
)

// commit stores a change and prints it: its receipts, what the ledger and the kernel must do, and
// where the intent then stands.
func (s *script) commit(c *intent.Change) (lines []string) {
	var steps []string
	from := string(s.in.State)
	for _, step := range c.Steps {
		r := step.Receipt
		text := string(r.Kind) + " " + r.Outcome
		if r.Closes != nil {
			text += fmt.Sprint(" closes ", r.Closes)
		}
		if r.RestsOn != "" {
			text += " on " + r.RestsOn
		}
		if r.State != "" {
			s.edges[from], from = append(s.edges[from], r.State), r.State
			text += " -> " + r.State
		}
		steps = append(steps, text)
	}
	if steps != nil {
		lines = append(lines, "receipts: "+strings.Join(steps, "; "))
	}
	if orders := orders(c); orders != nil {
		lines = append(lines, "do: "+strings.Join(orders, ", "))
	}
	s.in = c.Intent
	s.broken = cmp.Or(s.broken, s.in.CheckInvariants())
	return append(lines, s.standing()+s.next(c))
}

func orders(c *intent.Change) (list []string) {
	if c.Reserve {
		list = append(list, "reserve")
	}
	if c.Release {
		list = append(list, "release")
	}
	if c.Send != nil {
		list = append(list, fmt.Sprintf("send %d by %s", c.Send.Number, c.Send.Deadline.Sub(start)))
	}
	for _, br := range c.Breaks {
		list = append(list, "open a break: "+br.Kind)
	}
	return list
}

func (s *script) standing() string {
	text := string(s.in.State)
	for _, r := range s.in.Reasons {
		text += " (" + string(r.Code) + ")"
	}
	if !s.in.State.Final() {
		for _, a := range s.in.Attempts {
			text += fmt.Sprintf(" %d:%s", a.Number, cmp.Or(a.ClosedBy, "open"))
		}
	}
	return text
}

// next says what the kernel would do once the intent is due.
func (s *script) next(c *intent.Change) string {
	due := c.Due()
	if due.IsZero() {
		return ""
	}
	then := intent.Begin(s.in, s.rules, due)
	then.Tick()
	work := map[intent.Work]string{intent.NoWork: "nothing", intent.DecideWork: "decide", intent.ReadbackWork: "read back"}[then.Work()]
	if len(then.Steps) > 0 {
		work = "tick"
	}
	return fmt.Sprintf("; %s at %s", work, due.Sub(start))
}
