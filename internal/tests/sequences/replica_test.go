package sequences_test

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

var agent = authority.Actor{ID: "agent"}

// An intent's id says what it does: "step 2", or "undo 2 by the batch". Its purpose says if it needs approval.
const needsApproval = "needs approval"

func (w *world) draft(id string) intent.Intent {
	in := intent.Intent{ID: id, ProposedAt: w.clock(), Content: []byte(id)}
	in.Proposer, in.Executor = agent, &agent
	in.BusinessKeys = []string{strings.Join(strings.Fields(id)[:2], " ")}
	if w.chance(0.1) {
		in.Purpose = needsApproval
	}
	return in
}

func (w *world) propose() {
	b := batch.Batch{ID: batchID, ProposedAt: w.clock(), Proposer: agent, Executor: &agent}
	b.Order, b.OnFailure = receipts.OrderSequence, pick(w, receipts.OnFailureUndo, receipts.OnFailureUndo, receipts.OnFailureStop)
	var drafts []batch.Draft
	for i := range 2 + w.dice.IntN(4) {
		w.members = append(w.members, fmt.Sprint("step ", i))
		drafts = append(drafts, batch.Draft{Intent: new(w.draft(w.members[i]))})
	}
	if err := batch.Enlist(&b, drafts); err != nil {
		panic(err)
	}
	var members []*intent.Intent
	for _, d := range drafts {
		c := intent.Propose(*d.Intent, w.rules)
		c.Decide(w.decision(&c.Intent))
		w.write(c)
		members = append(members, &c.Intent)
	}
	w.writeBatch(batch.Propose(b, members))
	w.dueAt(batchID, w.clock())
}

func (w *world) decision(in *intent.Intent) (d intent.Decision) {
	d.KeyHolder = w.holderOf(in)
	if in.Purpose == needsApproval {
		d.Approvals = []authority.Requirement{{Group: "finance", Count: 1}}
	}
	for _, a := range in.Approvers() {
		d.Ruling.Approvers = append(d.Ruling.Approvers, authority.Principal{ID: a.ID, Groups: []string{"finance"}})
	}
	if w.terms.revoked {
		d.Ruling.Denied = []intent.Reason{{Code: authority.GrantRevoked}}
	} else if w.terms.frozen {
		d.Ruling.Frozen = &intent.Reason{Code: authority.Frozen}
	}
	return d
}

// decide may begin an attempt, as the kernel's does. The batch that it asks may be an old copy.
func (p *process) decide(c *intent.Change, known batch.Batch) {
	d := p.decision(&c.Intent)
	d.Token = strconv.FormatUint(p.dice.Uint64(), 36)
	if m := c.Intent.Batch; m != nil && c.Intent.State.Waiting() {
		d.Turn = intent.TurnNotCome
		if known.Admits(m.Index) {
			d.Turn = intent.TurnCome
			d.Relies.OnVersion(batchID, known.Version)
		}
	}
	c.Decide(d)
}

// run applies an event to an intent's latest version until it commits, and then sends what that allows.
// An event that returns nil has nothing to write.
func (p *process) run(id string, happen func(stored intent.Intent) *intent.Change) {
	for {
		stored, epoch := p.rows[id], p.terms.epoch
		c := happen(stored)
		if c == nil {
			return
		}
		if c.ConcernsOriginal(stored.State) {
			c.TellOriginal(p.rows[c.Intent.Compensates])
		}
		committed := p.commit(func() bool {
			holds := p.guardsHold(c, epoch)
			if holds {
				p.write(c)
			}
			return holds
		})
		if committed && c.Send != nil {
			p.attempt(id, *c.Send)
		}
		if committed {
			return
		}
	}
}

func (p *process) change(id string, happen func(*intent.Change) (write bool)) {
	p.run(id, func(stored intent.Intent) *intent.Change {
		if c := intent.Begin(stored, p.rules, p.clock()); happen(c) {
			return c
		}
		return nil
	})
}

func (p *process) attempt(id string, a intent.Attempt) {
	reply := intent.Reply{Outcome: intent.OutcomeRetry, Busy: true}
	if p.clock().Before(a.Deadline) {
		reply = p.send(id, a)
	}
	p.change(id, func(c *intent.Change) bool {
		c.Replied(a.Token, reply)
		return len(c.Steps) > 0
	})
}

// step does what a due intent needs. offer is the batch that offers it its turn, if one does.
func (p *process) step(id string, offer *batch.Batch) {
	readBack := false
	p.change(id, func(c *intent.Change) bool {
		known := p.batch
		if c.Tick(); len(c.Steps) > 0 {
			return true
		}
		if offer != nil {
			c.OfferTurn(offer.Executor)
			known, offer = *offer, nil
		}
		readBack = c.Work() == intent.ReadbackWork
		if c.Work() == intent.DecideWork {
			p.decide(c, known)
		}
		return !readBack
	})
	if readBack {
		rb := p.readBack(p.rows[id])
		p.change(id, func(c *intent.Change) bool {
			c.ReadBack(rb)
			return true
		})
	}
}

// carry drives the batch's core as package batches does. Each read is at a moment of its own.
func (p *process) carry() {
	var refused *batch.UndoRefusal
	for more := true; more; {
		p.hop()
		b := p.batch
		view := p.look(&b)
		view.UndoRefused, refused = refused, nil
		c := batch.Begin(b, p.clock())
		work := c.Advance(view)
		if work == batch.TakeCensus {
			view.Census = &batch.Census{}
			for _, id := range p.members {
				p.hop()
				view.Census.Add(&b, new(p.rows[id]))
			}
			work = c.Advance(view)
		}
		if c.Changed() {
			if !p.commit(func() bool { return p.writeBatch(c) }) {
				continue
			}
			b = c.Batch
			b.Version++
		}
		more, refused = p.work(&b, work, view.Current)
	}
	p.dueAt(batchID, p.batch.Due(p.clock()))
}

func (p *process) work(b *batch.Batch, work batch.Work, current *intent.Intent) (more bool, refused *batch.UndoRefusal) {
	switch work {
	case batch.StartMembers:
		if more = b.WouldStart(current); more {
			p.step(current.ID, b)
		}
		return more, nil
	case batch.CancelMembers:
		for _, id := range p.members {
			p.change(id, func(c *intent.Change) bool {
				c.Withdraw()
				return len(c.Steps) > 0
			})
		}
	case batch.RunUndo:
		return true, p.compensate(current.ID, "by the batch")
	}
	return work != batch.NoWork, nil
}

func undoID(member, by string) string { return strings.Replace(member, "step", "undo", 1) + " " + by }

func (p *process) look(b *batch.Batch) batch.View {
	p.hop()
	var members []intent.Intent
	for _, id := range p.members {
		members = append(members, p.rows[id])
	}
	view := batch.NewView(b, members)
	if b.State != batch.Undoing {
		return view
	}
	id := view.Current.ID
	p.hop()
	if own, proposed := p.rows[undoID(id, "by the batch")]; proposed {
		view.OwnUndo = &own
	}
	p.hop()
	view.Current = new(p.rows[id])
	p.hop()
	view.Current.Undo = view.Current.FindUndo([]intent.KeyHolder{{Intent: new(p.rows[p.holders[ids.UndoKey(id)]])}})
	return view
}

// compensate proposes and executes the undo of a member, if the kernel would.
func (p *process) compensate(member, by string) *batch.UndoRefusal {
	p.hop()
	switch {
	case p.rows[member].State != intent.Succeeded:
		return &batch.UndoRefusal{Code: "WRONG_STATE", ForGood: true}
	case p.terms.revoked:
		return &batch.UndoRefusal{Code: "NO_GRANT", ForGood: true}
	case p.terms.frozen:
		p.sleep(100 * time.Millisecond)
		return &batch.UndoRefusal{Code: "FROZEN"}
	}
	undo := p.draft(undoID(member, by))
	undo.Compensates, undo.Releases = member, p.chance(0.5)
	undo.BusinessKeys = append(undo.BusinessKeys, ids.UndoKey(member))
	p.run(undo.ID, func(stored intent.Intent) *intent.Change {
		if stored.Version > 0 {
			return nil
		}
		undo.ProposedAt = p.clock()
		c := intent.Propose(undo, p.rules)
		p.decide(c, p.batch)
		return c
	})
	return nil
}
