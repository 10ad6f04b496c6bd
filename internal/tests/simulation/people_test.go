package simulation_test

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

var agent = authority.Actor{ID: "agent"}

func (w *world) schedulePeople() {
	// The agent calls again, as after a lost answer, and once more when all is calm.
	for _, when := range []time.Duration{20 * ms, w.early(), w.calm + 10*time.Second} {
		w.at(max(when, 20*ms), w.execute)
	}
	if w.chance(0.15) {
		w.at(w.upTo(w.early()), func() { w.amend("policy asks for two approvals", func(t *terms) { t.approvals = 2 }) })
		for range 3 {
			name := pick(w, "ann", "bob", "eve")
			w.at(w.early(), func() { w.approve(name) })
		}
		w.at(w.early(), func() {
			if w.chance(0.3) {
				w.request(func(_ *turn, c *intent.Change) error { return c.Cancel(agent.ID, "") })
			}
		})
		if w.chance(0.7) {
			w.amend("policy asks for two approvals", func(t *terms) { t.approvals = 2 })
		}
	}
	if w.chance(0.15) {
		w.at(w.early(), func() { w.amend("the grant is revoked", func(t *terms) { t.revoked = true }) })
	}
	w.spell("a freeze", func(t *terms, on bool) { t.frozen = on })
	w.spell("a broken policy", func(t *terms, on bool) { t.policyBroken = on })
	if w.chance(0.3) {
		for range 4 {
			w.at(w.early(), w.resolve)
		}
	}
}

// spell is an obstacle that comes and goes.
func (w *world) spell(what string, set func(*terms, bool)) {
	if !w.chance(0.2) {
		return
	}
	from := w.early()
	w.at(from, func() { w.amend(what+" begins", func(t *terms) { set(t, true) }) })
	w.at(from+w.upTo(w.calm-from), func() {
		w.amend(what+" ends", func(t *terms) { set(t, false) })
		w.wake()
	})
}

func (w *world) execute() {
	t := w.newTurn()
	t.terms = w.ledger.terms
	t.later(0, func() {
		t.run(func() *intent.Change {
			c := t.begin()
			if t.in.Version == 0 {
				c = intent.Propose(intent.Intent{ID: "intent", ProposedAt: t.clock()}, w.rules)
			} else if c.Tick(); len(c.Steps) > 0 {
				return c
			}
			if !c.RequestExecution(agent) {
				return nil
			}
			t.decide(c, true)
			return c
		}, nil)
	})
}

func (w *world) request(do func(*turn, *intent.Change) error) {
	if w.ledger.row.Version == 0 {
		return
	}
	t := w.newTurn()
	t.later(0, func() {
		t.run(func() *intent.Change {
			c := t.begin()
			if do(t, c) != nil || len(c.Steps) == 0 {
				return nil
			}
			c.CheckAuthority = true
			return c
		}, nil)
	})
}

func (w *world) approve(name string) {
	w.request(func(t *turn, c *intent.Change) error {
		added, err := c.Approve(authority.Actor{ID: name}, c.Intent.Digest, "")
		if added {
			w.approvers[name] = true
			t.decide(c, false)
		}
		return err
	})
}

// resolve is a hasty person who reports what the target shows this instant. They hold back only
// where Remit could not know better: when a request that it may take for dead is still under way.
func (w *world) resolve() {
	w.request(func(_ *turn, c *intent.Change) error {
		t := &w.target
		shown := t.list()
		if len(shown) < len(t.books) || t.count(working) > 0 {
			return nil
		}
		for _, r := range t.underWay {
			if r.attempt > t.mark && w.now >= r.deadline+t.settles {
				return nil
			}
		}
		err := c.Resolve("person", len(w.ledger.row.Attempts), t.count(paid) > 0, "")
		if w.note("a person resolves: %v", err); err == nil {
			w.seen["resolved"] = true
		} else if err.(*intent.Refusal).Code == intent.AttemptOpen { //nolint:errorlint // the core does not wrap
			w.seen["resolve refused"] = true
		}
		return err
	})
}
