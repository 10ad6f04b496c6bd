package sequences_test

import (
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
)

func (w *world) schedulePeople() {
	sometimes := func(chance float64, do func(*process)) {
		if w.chance(chance) {
			// Most happens near the start.
			w.after(w.upTo(w.upTo(w.upTo(w.calm))), func() { w.spawn(do) })
		}
	}
	sometimes(0.5, (*process).cancelBatch)
	sometimes(0.1, func(p *process) { p.amend("a revocation", func(t *terms) { t.revoked = true }) })
	sometimes(0.2, func(p *process) {
		p.amend("a freeze", func(t *terms) { t.frozen = true })
		p.after(p.upTo(10*time.Second), func() { p.amend("a thaw", func(t *terms) { t.frozen = false }) })
	})
	sometimes(0.1, func(p *process) {
		p.change(pick(w, w.members...), func(c *intent.Change) bool { return c.Cancel(agent.ID, "") == nil })
	})
	sometimes(0.3, func(p *process) { p.compensate(pick(w, w.members...), "by hand") })
	for range 3 {
		sometimes(0.3, (*process).executeAnyMember)
		// Being due is only a hint, so a second carrier must be harmless.
		sometimes(0.5, (*process).carry)
	}
	w.doRounds()
}

func (w *world) amend(what string, change func(*terms)) {
	w.reach(what)
	change(&w.terms)
	w.terms.epoch++
}

func (p *process) cancelBatch() {
	for done := false; !done; {
		c := batch.Begin(p.batch, p.clock())
		if c.Cancel(agent, "") != nil || !c.Changed() {
			return
		}
		done = p.commit(func() bool { return p.writeBatch(c) })
	}
	p.reach("a cancellation")
	p.dueAt(batchID, p.clock())
}

func (p *process) executeAnyMember() {
	p.change(pick(p.world, p.members...), func(c *intent.Change) bool {
		if !c.RequestExecution(authority.Actor{ID: "somebody"}) {
			return false
		}
		p.decide(c, p.batch)
		return true
	})
}

// doRounds has people approve, reject and resolve what waits for them, until nothing is open.
func (w *world) doRounds() {
	open := !w.batch.State.Final()
	for _, id := range slices.Sorted(maps.Keys(w.rows)) {
		state := w.rows[id].State
		open = open || !state.Final()
		if state == intent.AwaitingApproval || state == intent.Escalated {
			w.spawn(func(p *process) { p.change(id, p.attend) })
		}
	}
	if open {
		w.after(w.upTo(3*time.Second), w.doRounds)
	}
}

func (p *process) attend(c *intent.Change) bool {
	in := &c.Intent
	switch {
	case in.State == intent.Escalated:
		// They look at the books once nothing can be on its way any more.
		quiet := p.underWay[in.ID] == 0 && p.clock().After(in.Attempts[len(in.Attempts)-1].Deadline)
		return quiet && c.Resolve("person", len(in.Attempts), p.booked[in.ID], "") == nil
	case p.chance(0.1):
		return c.Reject(intent.Rejection{By: "approver"}, "") == nil
	}
	added, _ := c.Approve(authority.Actor{ID: "approver"}, in.Digest, "")
	if added {
		c.Decide(p.decision(in))
	}
	return added
}
