package simulation_test

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/remit/remit/internal/intent"
)

// judge holds the promises against the target's books and against what it saw happen. It reads the
// intent's state and none of the core's bookkeeping.
type judge struct {
	// verdict is the first promise that was broken.
	verdict string
	// brokenInvariant is the first that the core broke. It is reported last, since a broken promise says more.
	brokenInvariant error
	// seen names what this history got to, so that a simulation which goes nowhere is noticed.
	seen map[string]bool
	// lenient leaves only the books to judge by.
	lenient bool

	approvers map[string]bool
	reserved  bool
	// sent counts requests, and unacted those that are on record as not having acted.
	sent, unacted int
	// excused lists the attempts that met a 429 or a lapsed token, or were never sent.
	excused []int
	// noMore is the answer on record that rules out any further attempt.
	noMore     answer
	errorKnown bool
}

func (w *world) fail(format string, args ...any) {
	if w.verdict == "" {
		w.verdict = fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)
	}
}

// checkBooks runs after every event, so a final state must be true when it is reached and ever after.
func (w *world) checkBooks() {
	state, effects := w.ledger.row.State, w.target.count(paid)+w.target.count(working)
	switch {
	case effects > 1:
		w.fail("double effect")
	case state == intent.Succeeded && w.target.count(paid) == 0:
		w.fail("false answer: SUCCEEDED, and the target has not paid")
	case state != "" && state != intent.Succeeded && state.Final() && effects > 0:
		w.fail("false answer: %s, and the target has the payment", state)
	case effects > 0 && !w.reserved:
		w.fail("an effect holds no budget")
	}
}

func (w *world) checkChange(c *intent.Change) {
	was, state := w.ledger.row.State, c.Intent.State
	for _, step := range c.Steps {
		r := step.Receipt
		w.note("receipt: %s %s %v %s", r.Kind, r.Outcome, r.Closes, r.State)
		if r.Closes != nil {
			w.seen["closed by "+r.RestsOn] = true
		}
		if r.Outcome == "held" {
			w.seen["held"] = true
		}
		if r.State != "" {
			w.seen[r.State], was = true, intent.State(r.State)
		}
	}
	before := w.ledger.row.State
	switch {
	case was != state:
		w.fail("the state became %s with no receipt", state)
	case before.Final() && state != before:
		w.fail("the final state %s became %s", before, state)
	case c.Reserve && w.reserved, c.Release && !w.reserved:
		w.fail("budget is reserved or released twice")
	// Remit cannot know that a person who said "not applied" had seen the record that it finds later.
	case len(c.Breaks) > 0 && !w.lenient && (!w.seen["resolved"] || w.target.count(declined) == 0):
		w.fail("a break was opened against an honest target: %s", c.Breaks[0].Message)
	case state == intent.Unknown && len(w.target.books) > 0 && c.Intent.Reasons[0].Code != intent.OutcomeNotKnown && !w.lenient:
		w.fail("the target has a record, and the first reason of the UNKNOWN intent is %s", c.Intent.Reasons[0].Code)
	}
	w.reserved = (w.reserved || c.Reserve) && !c.Release
	if w.reserved && state.Final() && state != intent.Succeeded {
		w.fail("%s keeps its budget", state)
	}
	if c.Send != nil {
		w.checkAttempt(c)
	}
}

func (w *world) checkAttempt(c *intent.Change) {
	terms := w.ledger.terms
	w.seen["attempt "+strconv.Itoa(c.Send.Number)] = true
	switch {
	case terms.revoked || terms.frozen || terms.policyBroken || len(w.approvers) < terms.approvals:
		w.fail("an attempt without authority: %+v, %d approvals", terms, len(w.approvers))
	case c.Send.Number > w.rules.Attempts+len(w.excused):
		w.fail("attempt %d is one too many", c.Send.Number)
	case w.noMore != "":
		w.fail("another attempt after %s", w.noMore)
	case w.seen[string(intent.Escalated)]:
		w.fail("an escalated intent is sent")
	}
}

func (w *world) checkSend() {
	if l := w.level; w.sent > w.unacted && !l.fence && !l.dedupe && !l.settle && !w.lenient {
		w.fail("a second request that may act, with no guarantee")
	}
	w.sent++
}

// heard is told of each answer once it is on record.
func (w *world) heard(r *request, got answer) {
	if w.now > r.deadline+lease/5 && got != busy {
		w.seen["late reply"] = true
	}
	switch got {
	case busy, notNow, lapsed:
		if r.reply != nil {
			w.unacted++
		}
	case serverError:
		w.errorKnown = true
	case paid, working, declined, refused:
		w.noMore = got
	}
}

// needsNobody says whether the guarantees are enough to end the intent without a person.
func (w *world) needsNobody() bool {
	t := &w.target
	if !w.level.readback || slices.ContainsFunc(t.books, func(p *payment) bool { return p.stuck }) {
		return false
	}
	return len(t.books) > 0 || t.fences || (t.settles > 0 && (t.settlesErrors || !w.errorKnown))
}

// restsWithPeople ends the slow readback of an escalated intent, once nothing more can come of it.
func (w *world) restsWithPeople() bool {
	return w.ledger.row.State == intent.Escalated && w.now > w.calm && len(w.queue) == 0 && !w.needsNobody()
}

func (w *world) checkEnd() {
	switch state := w.ledger.row.State; {
	case state == "" && w.ledger.row.Version == 0:
		w.fail("liveness: nothing was stored")
	case !state.Final() && (state != intent.Escalated || w.needsNobody()):
		w.fail("liveness: still %s, long after the last fault", state)
	case w.brokenInvariant != nil:
		w.fail("%v", w.brokenInvariant)
	}
}
