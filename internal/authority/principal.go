package authority

import "time"

// Kind is the sort of a principal.
type Kind string

// The kinds of principal.
const (
	Agent   Kind = "agent"
	Human   Kind = "human"
	Service Kind = "service"
)

// Principal is an agent, human or service that Remit knows.
type Principal struct {
	ID     string   `json:"id"`
	Kind   Kind     `json:"kind"`
	Groups []string `json:"groups,omitempty"`
	// Lineage lists who created a sub-agent, its root first.
	Lineage []string `json:"lineage,omitempty"`
}

// Root is the principal that this one descends from, or itself.
func (p Principal) Root() string {
	if len(p.Lineage) > 0 {
		return p.Lineage[0]
	}
	return p.ID
}

// Actor is a principal as it proved itself on one call. It is stored with what it did, so that
// a later decision can tell whether that proof still counts.
type Actor struct {
	ID string `json:"id"`
	// Token is the id of the Remit token that it showed, if it showed one.
	Token string `json:"token,omitempty"`
	// Claim is what an outside issuer said about it, if one signed it in.
	Claim *Claim `json:"claim,omitempty"`
}

// Claim is an outside issuer's word about an actor.
type Claim struct {
	Issuer string   `json:"issuer"`
	Groups []string `json:"groups,omitempty"`
	// GroupsUntil is when the groups stop counting.
	GroupsUntil time.Time `json:"groups_until"`
}
