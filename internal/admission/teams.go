package admission

import "cmp"

// Team is a team with what the root allows it on each replica. A zero limit means the default, and the
// zero Team is the root, which has no limits as a whole.
type Team struct {
	Name string
	// Rate is how many changes all its principals together may ask for in a second.
	Rate float64
	// InFlight bounds its places in the gate for requests.
	InFlight int
}

// TeamOf gives the team of a principal, a target or a hook.
type TeamOf func(name string) Team

// Unless the root says otherwise, a team may do as much as so many principals.
const (
	principalsPerRate     = 5
	principalsPerAwaiting = 10
)

func (r *Requests) rateOf(team Team) float64 {
	return cmp.Or(team.Rate, principalsPerRate*r.Limits.Rate)
}

// MaxAwaitingPerTeam is how many intents of a team's actions may await approval at once, over all replicas.
func (l Limits) MaxAwaitingPerTeam() int { return principalsPerAwaiting * l.MaxAwaiting }

// An Amendment is a kind of change to authority. Each takes the installation's one lock. The kinds are
// counted apart, so that a team's agents cannot keep its administrators from stopping them.
type Amendment struct {
	what      string
	perSecond float64
	burst     int
}

// The amendments that a team may make only so often. Freezes and revocations are not among them: each can
// narrow authority only once, until one of these widens it again.
var (
	Applies     = Amendment{"applies", 2, 200}
	Thaws       = Amendment{"thaws", 2, 200}
	Tokens      = Amendment{"new tokens", 20, 1000}
	Delegations = Amendment{"delegations", 50, 2000}
)

// ChargeAmendment counts an amendment against its team. It neither blocks nor asks about authority.
func (r *Requests) ChargeAmendment(team string, kind Amendment) error {
	if team == "" {
		return nil
	}
	return r.rates.take(bucket{team: team, what: kind.what, perSecond: kind.perSecond, leastBurst: kind.burst}, 1)
}
