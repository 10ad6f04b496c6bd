package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
)

// maxKeys bounds the business keys in which a world departs from history.
const maxKeys = 250_000

// world is history as it would have gone under one bundle.
type world struct {
	bundle *bundle.Bundle
	graph  *authority.Graph
	// people never changes, so that readings can use it while graph moves on.
	people *authority.Graph
	usage  authority.Usage
	// keys says who holds a business key, only where that differs from what really happened.
	keys map[string]bool
}

func newWorld(b *bundle.Bundle) *world {
	declared := b.Declared()
	return &world{
		bundle: b, graph: authority.NewGraph().WithBundle(declared), people: authority.NewGraph().WithBundle(declared),
		usage: authority.Usage{}, keys: map[string]bool{},
	}
}

// fate is where one intent stands in one world.
type fate struct {
	Verdict
	key     string
	charges []authority.Charge
	spent   bool
}

// question is what the graph is asked at a decision: an executor or an approver who came later is left out.
func question(d *decision, request authority.Request) authority.Question {
	in := d.Intent
	q := authority.Question{Request: request, Proposer: in.Proposer}
	if in.Executor != nil && in.Executor.ID == d.receipt.Actor {
		q.Executor = in.Executor
	}
	for _, approval := range in.Approvals {
		if !approval.At.After(d.receipt.Time) {
			q.Approvers = append(q.Approvers, approval.By)
		}
	}
	return q
}

// judge puts a reading to the grants, in the order in which the core weighs them.
func (w *world) judge(read reading, q authority.Question, proposedAt, at time.Time, isNew, keyHeld bool) fate {
	f := fate{Verdict: Verdict{Outcome: Denied, Amount: read.request.Amount, Unit: read.request.Unit, Units: read.units, Reasons: read.refused}, key: read.key}
	if read.refused != nil {
		return f
	}
	ruling := w.graph.Decide(q, at)
	switch hasGrant := ruling.Denied == nil || ruling.Denied[0].Code == authority.BudgetExceeded; {
	case hasGrant && keyHeld:
		f.Outcome = Duplicate
		f.Reasons = because(intent.BusinessKeyHeld, "another intent holds its business key")
	case ruling.Denied != nil:
		f.Reasons = ruling.Denied
	case read.denied != nil:
		f.Reasons = read.denied
	case isNew && ruling.Frozen != nil:
		f.Reasons = []authority.Reason{*ruling.Frozen}
	default:
		f.Outcome = Allowed
		needs := authority.NewNeeds(read.approvals, ruling.BudgetApprovals)
		f.Quorum = needs.Quorum
		f.Fallbacks = needs.Fallbacks()
		f.Signed = needs.SignedGroups()
		f.charges = ruling.Charges
		if _, missing := needs.Seat(ruling.Approvers, at.Sub(proposedAt)); missing != nil {
			f.Outcome = NeedsApproval
		}
	}
	return f
}

func (w *world) decide(d *decision, read reading) fate {
	q := question(d, read.request)
	q.Usage = w.usage
	return w.judge(read, q, d.Intent.ProposedAt, d.receipt.Time, d.receipt.Seq == 1, w.holds(read.key, d))
}

// carry charges an intent that is not judged as it was really made, whether or not there is room.
func (w *world) carry(d *decision) fate {
	return fate{key: keyOf(d.Intent), charges: w.graph.Decide(question(d, d.Intent.Request), d.receipt.Time).Charges}
}

// holds reports whether another intent holds the key at this decision.
func (w *world) holds(key string, d *decision) bool {
	duplicate := Outcome(d.receipt.Outcome) == Duplicate
	if held, differs := w.keys[key]; differs {
		return held
	}
	return duplicate && (key == keyOf(d.Intent) || d.Intent.Compensates != "")
}

// keyOf is the key from the action's once_per. That of an undo comes after it.
func keyOf(in *intent.Intent) string {
	if n := len(in.BusinessKeys); n == 0 || (n == 1 && in.Compensates != "") {
		return ""
	}
	return in.BusinessKeys[0]
}

// settle ends an intent's wait. realKey is the key that it really took, if it took one.
func (w *world) settle(f *fate, goesAhead bool, realKey string) {
	f.spent = goesAhead
	if goesAhead {
		for _, c := range f.charges {
			w.charge(c)
		}
	}
	switch {
	case goesAhead && f.key == realKey:
		delete(w.keys, f.key)
	case len(w.keys) >= maxKeys:
	case goesAhead && f.key != "":
		w.keys[f.key] = true
	case realKey != "" && !w.keys[realKey]:
		w.keys[realKey] = false
	}
}

func (w *world) charge(c authority.Charge) {
	buckets := slices.DeleteFunc(w.usage[c.Meter], func(b authority.Bucket) bool { return b.Start.Before(c.Oldest()) })
	i, found := slices.BinarySearchFunc(buckets, c.Bucket, func(b authority.Bucket, t time.Time) int { return b.Start.Compare(t) })
	if !found {
		buckets = slices.Insert(buckets, i, authority.Bucket{Start: c.Bucket})
	}
	buckets[i].Used = addCapped(buckets[i].Used, c.Amount)
	w.usage[c.Meter] = buckets
}

// release gives back what an intent that FAILED had taken.
func (w *world) release(f fate) {
	if !f.spent {
		return
	}
	delete(w.keys, f.key)
	for _, c := range f.charges {
		for i, bucket := range w.usage[c.Meter] {
			if bucket.Start.Equal(c.Bucket) {
				w.usage[c.Meter][i].Used -= c.Amount
			}
		}
	}
}

// prune forgets the grants that have run out and the meters whose windows have passed.
func (w *world) prune(now time.Time) {
	w.graph.Prune(now)
	maps.DeleteFunc(w.usage, func(meter authority.Meter, buckets []authority.Bucket) bool {
		grant := w.graph.Grant(meter.Grant)
		return grant == nil || !slices.ContainsFunc(grant.Budgets, func(b authority.Budget) bool {
			return b.Key() == meter.Budget && !buckets[len(buckets)-1].Start.Before(b.Window(now).Oldest())
		})
	})
}
