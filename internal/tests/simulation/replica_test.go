package simulation_test

import (
	"strconv"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// replica is a process. Its clock trails the ledger's, and its copy of authority may be old.
type replica struct {
	w      *world
	name   int
	lag    time.Duration
	terms  terms
	life   int
	wakeAt time.Duration
}

func (r *replica) clock() time.Time { return origin.Add(r.w.now - r.lag) }

func (r *replica) crash() {
	r.w.note("replica %d crashes", r.name)
	r.life, r.wakeAt, r.terms = r.life+1, 0, r.w.ledger.terms
}

func (r *replica) pause(d time.Duration) {
	r.w.note("replica %d is paused for %v", r.name, d)
	r.wakeAt = max(r.wakeAt, r.w.now+d)
}

// turn drives the core as its namesake in internal/kernel does.
type turn struct {
	*replica
	born int
	in   intent.Intent
}

func (w *world) newTurn() *turn {
	r := pick(w, w.replicas...)
	return &turn{replica: r, born: r.life, in: w.ledger.row}
}

// later goes on after d, unless the replica has died. Any such gap may hold a crash or a pause.
func (t *turn) later(d time.Duration, do func()) {
	w := t.w
	if w.fault(0.08) {
		t.crash()
	} else if w.fault(0.08) {
		t.pause(w.upTo(8 * time.Second))
	}
	var resume func()
	resume = func() {
		switch {
		case t.life != t.born:
		case t.wakeAt > w.now:
			w.at(t.wakeAt, resume)
		default:
			do()
		}
	}
	w.after(d, resume)
}

func (t *turn) begin() *intent.Change { return intent.Begin(t.in, t.w.rules, t.clock()) }

// run applies an event and commits, again after each conflict. It calls done, if that is not nil,
// with what became of the commit.
func (t *turn) run(happen func() *intent.Change, done func(result)) {
	w := t.w
	c := happen()
	if c == nil {
		return
	}
	epoch, due := t.terms.epoch, c.Due()
	keeps := !due.IsZero() && c.Send == nil && !due.After(c.Now())
	if keeps {
		due = due.Add(lease)
	}
	w.after(w.hop(), func() {
		got := inDoubt
		if !w.fault(0.3) {
			if got = w.commit(c, epoch, due); got == committed && done != nil {
				done(committed)
			}
		}
		if w.fault(0.3) {
			got = inDoubt
		}
		w.seen[string(got)] = true
		t.later(w.hop(), func() {
			switch got {
			case committed:
				t.follow(c, keeps)
			case inDoubt:
				t.doubt(c, done)
			default:
				t.learn(got)
				t.run(happen, done)
			}
		})
	})
}

func (t *turn) learn(conflict result) {
	switch conflict {
	case stale:
		t.in = t.w.ledger.row
	case narrowed:
		t.terms = t.w.ledger.terms
	}
}

func (t *turn) follow(c *intent.Change, keeps bool) {
	t.in = c.Intent
	t.in.Version++
	if c.Send != nil {
		t.attempt(*c.Send)
	} else if keeps {
		t.step()
	}
}

// doubt never sends. If the commit went through, the token lets this replica say so.
func (t *turn) doubt(c *intent.Change, done func(result)) {
	t.w.note("replica %d does not know whether its commit went through", t.name)
	if done != nil {
		done(inDoubt)
	}
	if t.in = t.w.ledger.row; c.Send != nil && t.in.Version > 0 {
		t.record(c.Send.Token, &request{attempt: c.Send.Number}, busy)
	}
}

func (t *turn) step() {
	claimed := t.in.Version
	t.run(func() *intent.Change {
		if t.in.Version != claimed {
			return nil
		}
		c := t.begin()
		if c.Tick(); len(c.Steps) > 0 {
			return c
		}
		switch c.Work() {
		case intent.DecideWork:
			t.decide(c, true)
		case intent.ReadbackWork:
			t.readBack()
			return nil
		}
		return c
	}, nil)
}

func (t *turn) decide(c *intent.Change, mayStart bool) {
	var d intent.Decision
	switch {
	case t.terms.revoked:
		d.Ruling.Denied = []intent.Reason{{Code: authority.GrantRevoked}}
	case t.terms.policyBroken:
		d.Unfinished = &intent.Reason{Code: intent.PolicyError}
	case t.terms.approvals > 0:
		d.Approvals = []authority.Requirement{{Group: "finance", Count: t.terms.approvals}}
	}
	if t.terms.frozen && !t.terms.revoked {
		d.Ruling.Frozen = &intent.Reason{Code: authority.Frozen}
	}
	for _, a := range c.Intent.Approvers() {
		d.Ruling.Approvers = append(d.Ruling.Approvers, authority.Principal{ID: a.ID, Groups: []string{"finance"}})
	}
	if mayStart {
		d.Token = strconv.FormatUint(t.w.dice.Uint64(), 36)
	}
	c.Decide(d)
}
