package simulation_test

import (
	"cmp"
	"time"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/stored"
)

// ledger is the one row and the authority that all replicas share.
type ledger struct {
	row intent.Intent
	// due is zero when only a request can move the intent.
	due   time.Duration
	terms terms
}

// terms are authority at one epoch.
type terms struct {
	epoch                         int
	revoked, frozen, policyBroken bool
	approvals                     int
}

// result is what a replica learns of its commit.
type result string

const (
	committed result = "committed"
	stale     result = "stale"
	narrowed  result = "narrowed"
	late      result = "late"
	inDoubt   result = "in doubt"
)

const lease = 5 * time.Second

func (w *world) commit(c *intent.Change, epoch int, due time.Time) result {
	l := &w.ledger
	switch {
	case c.Intent.Version != l.row.Version:
		return stale
	case c.CheckAuthority && epoch != l.terms.epoch:
		return narrowed
	case !c.CommitBefore.IsZero() && !origin.Add(w.now).Before(c.CommitBefore):
		return late
	}
	w.checkChange(c)
	if err := c.Intent.CheckInvariants(); err != nil && !w.lenient {
		w.brokenInvariant = cmp.Or(w.brokenInvariant, err)
	}
	l.row = c.Intent
	l.row.Version++
	if w.chance(0.02) {
		l.row.Progress = roundTrip(l.row.Progress)
	}
	if l.due = 0; !due.IsZero() {
		w.dueAt(due.Sub(origin))
	}
	return committed
}

// roundTrip is what comes back from the database.
func roundTrip(p intent.Progress) intent.Progress {
	encoded, err := stored.Encode(&p)
	if err != nil {
		panic(err)
	}
	back, err := stored.Decode(encoded)
	if err != nil {
		panic(err)
	}
	return back
}

// dueAt stands for the sweeps, which come by every 100 ms.
func (w *world) dueAt(due time.Duration) {
	due = max(due, 1)
	w.ledger.due = due
	w.at(max(due, w.now)+w.upTo(100*ms), func() {
		if w.ledger.due == due && !w.restsWithPeople() {
			w.claim()
		}
	})
}

func (w *world) claim() {
	if w.ledger.due == 0 {
		return
	}
	w.dueAt(w.now + lease)
	t := w.newTurn()
	t.later(w.hop(), t.step)
}

func (w *world) amend(what string, change func(*terms)) {
	l := &w.ledger
	w.note("%s", what)
	change(&l.terms)
	l.terms.epoch++
}

// wake is what a thaw or a new bundle does.
func (w *world) wake() {
	if w.ledger.row.HoldReason != nil && w.ledger.due != 0 {
		w.dueAt(w.now)
	}
}
