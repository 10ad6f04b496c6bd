// Package admission bounds how much work a replica takes on, and shares that out among principals and
// targets. It never queues: what does not fit is refused at once. Package memory bounds bytes.
package admission

import (
	"cmp"

	"github.com/remit/remit/internal/authority"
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
}

// NewRequests fills in the defaults.
func NewRequests(limits Limits) *Requests {
	limits.MaxAwaiting = cmp.Or(limits.MaxAwaiting, DefaultLimits.MaxAwaiting)
	limits.MaxInFlight = cmp.Or(limits.MaxInFlight, DefaultLimits.MaxInFlight)
	limits.MaxPerTarget = cmp.Or(limits.MaxPerTarget, DefaultLimits.MaxPerTarget)
	return &Requests{
		Limits: limits,
		gate:   NewGate(limits.MaxInFlight, limits.MaxPerTarget),
		rates:  rates{perSecond: limits.Rate},
	}
}

// Charge counts a request against its caller's rate.
func (r *Requests) Charge(caller authority.Actor) error {
	return r.rates.take(authority.Root(caller.ID))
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
func (r *Requests) Prune() { r.rates.prune() }
