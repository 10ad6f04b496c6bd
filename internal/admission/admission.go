// Package admission bounds how much work a replica takes on, and shares that out among principals and
// targets. It never queues: what does not fit is refused at once. Package memory bounds bytes.
package admission

import (
	"cmp"
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
)

// Limits are what an operator can set. A zero Rate means no limit; any other zero means the default.
type Limits struct {
	// Rate is how many changes a principal and its sub-agents may ask for in a second.
	Rate float64
	// MaxAwaiting is how many of their intents may await approval at once, over all replicas.
	MaxAwaiting int
	// MaxInFlight bounds the requests being decided or sent, and MaxPerTarget one target's share of them.
	MaxInFlight  int
	MaxPerTarget int
}

// DefaultLimits are those of `remit serve`.
var DefaultLimits = Limits{Rate: 200, MaxAwaiting: 1000, MaxInFlight: 8192, MaxPerTarget: 2560}

// Requests admits the requests that change something. A principal and its sub-agents count as one.
type Requests struct {
	Limits Limits

	gate  *Gate
	rates rates
	// members meters the proposals that are stored in batches.
	members rates
}

// NewRequests fills in the defaults.
func NewRequests(limits Limits) *Requests {
	limits.MaxAwaiting = cmp.Or(limits.MaxAwaiting, DefaultLimits.MaxAwaiting)
	limits.MaxInFlight = cmp.Or(limits.MaxInFlight, DefaultLimits.MaxInFlight)
	limits.MaxPerTarget = cmp.Or(limits.MaxPerTarget, DefaultLimits.MaxPerTarget)
	return &Requests{
		Limits:  limits,
		gate:    NewGate(limits.MaxInFlight, limits.MaxPerTarget),
		rates:   rates{perSecond: limits.Rate, leastBurst: 1},
		members: rates{perSecond: limits.Rate, leastBurst: batch.MaxSize},
	}
}

// Charge counts a request against its caller's rate.
func (r *Requests) Charge(caller authority.Actor) error {
	return r.rates.take(authority.Root(caller.ID), 1)
}

// ChargeMembers counts the members of a new batch. They have a bucket of their own, which holds the largest
// batch and fills at the caller's rate.
func (r *Requests) ChargeMembers(caller authority.Actor, n int) error {
	return r.members.take(authority.Root(caller.ID), n)
}

// AwaitRate waits until a batch may start one more member, which counts as one change by its executor. It
// leaves half of that principal's burst to its other requests.
func (r *Requests) AwaitRate(ctx context.Context, executor authority.Actor) error {
	return r.rates.takeSpare(ctx, authority.Root(executor.ID))
}

// Admit charges a request and takes a place for it, among those of the target that it may call.
func (r *Requests) Admit(caller authority.Actor, target string) (leave func(), err error) {
	if err := r.Charge(caller); err != nil {
		return nil, err
	}
	return r.gate.enterFor(authority.Root(caller.ID), target)
}

// AdmitWithoutPlace is Admit for a request that calls no target, such as Cancel, which a full gate must not stop.
func (r *Requests) AdmitWithoutPlace(caller authority.Actor) (leave func(), err error) {
	if err := r.Charge(caller); err != nil {
		return nil, err
	}
	return r.gate.pass()
}

// Shut refuses all further requests.
func (r *Requests) Shut() { r.gate.Shut() }

// Wait returns when every admitted request has left.
func (r *Requests) Wait() { r.gate.Wait() }

// Prune forgets the principals that have been idle.
func (r *Requests) Prune() {
	r.rates.prune()
	r.members.prune()
}
