// Package admission bounds how much work a replica takes on, and shares that out among teams, principals
// and targets. It never queues: what does not fit is refused at once. Package memory bounds bytes.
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

	teamOf TeamOf
	gate   *Gate
	rates  rates
	// members meters the proposals that are stored in batches.
	members rates
}

// NewRequests fills in the defaults.
func NewRequests(limits Limits, teamOf TeamOf) *Requests {
	limits.MaxAwaiting = cmp.Or(limits.MaxAwaiting, DefaultLimits.MaxAwaiting)
	limits.MaxInFlight = cmp.Or(limits.MaxInFlight, DefaultLimits.MaxInFlight)
	limits.MaxPerTarget = cmp.Or(limits.MaxPerTarget, DefaultLimits.MaxPerTarget)
	gate := NewGate(limits.MaxInFlight, limits.MaxPerTarget, teamOf)
	gate.teamParts = 2
	return &Requests{Limits: limits, teamOf: teamOf, gate: gate}
}

// buckets gives a caller's own bucket and its team's, which for one of the root's has no limit.
func (r *Requests) buckets(caller authority.Actor, team Team, leastBurst int) (own, shared bucket) {
	own = bucket{principal: authority.Root(caller.ID), what: "changes", perSecond: r.Limits.Rate, leastBurst: leastBurst}
	if team.Name != "" {
		shared = bucket{team: team.Name, what: "changes", perSecond: r.rateOf(team), leastBurst: leastBurst}
	}
	return own, shared
}

// Charge counts a request against the rates of its caller and of the caller's team.
func (r *Requests) Charge(caller authority.Actor) error {
	return r.charge(caller, r.teamOf(caller.ID))
}

func (r *Requests) charge(caller authority.Actor, team Team) error {
	own, shared := r.buckets(caller, team, 1)
	if err := r.rates.take(own, 1); err != nil {
		return err
	}
	return r.rates.take(shared, 1)
}

// ChargeMembers counts the members of a new batch. They have buckets of their own, which hold the largest
// batch and fill at the same rates.
func (r *Requests) ChargeMembers(caller authority.Actor, n int) error {
	own, shared := r.buckets(caller, r.teamOf(caller.ID), batch.MaxSize)
	if err := r.members.take(own, n); err != nil {
		return err
	}
	return r.members.take(shared, n)
}

// AwaitRate waits until a batch may start one more member, which counts as one change by its executor. It
// leaves half of each burst to other requests.
func (r *Requests) AwaitRate(ctx context.Context, executor authority.Actor) error {
	own, shared := r.buckets(executor, r.teamOf(executor.ID), 1)
	if err := r.rates.takeSpare(ctx, own); err != nil {
		return err
	}
	return r.rates.takeSpare(ctx, shared)
}

// Admit charges a request and takes a place for it, among those of the target that it may call. The place
// counts for the caller's team or, if the caller is the root's, for the target's.
func (r *Requests) Admit(caller authority.Actor, target string) (leave func(), err error) {
	team := r.teamOf(caller.ID)
	if err := r.charge(caller, team); err != nil {
		return nil, err
	}
	switch targets := r.teamOf(target); {
	case team.Name == "":
		team = targets
	case team.Name != targets.Name:
		// A team must not use up the places of a target that is not its own, or of those who call none.
		target = authority.AllOfTeam(team.Name)
	}
	return r.gate.enterFor(authority.Root(caller.ID), target, team)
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
