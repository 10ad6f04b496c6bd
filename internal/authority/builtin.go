package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// The built-in actions change Remit's own authority, where a bundle asks that others approve that.
const (
	BuiltInPrefix  = "remit."
	ApplyBundle    = BuiltInPrefix + "apply_bundle"
	CreateToken    = BuiltInPrefix + "create_token"
	ConfirmPasskey = BuiltInPrefix + "confirm_passkey"
)

// builtInResources covers every resource of the built-in actions that no installation can do without.
var builtInResources = map[string]string{ApplyBundle: "bundle/*", CreateToken: "principal/*"}

// BuiltIn reports whether an action's name is one of those that Remit keeps for itself.
func BuiltIn(action string) bool { return strings.HasPrefix(action, BuiltInPrefix) }

// rightNeeded is the right that a grant must hold for its subject to do this. A built-in action is
// proposed and executed by administrators alone, whatever a pattern such as * covers.
func (req Request) rightNeeded(right Right) Right {
	if BuiltIn(req.Action) && (right == Propose || right == Execute) {
		return Administer
	}
	return right
}

// administrators lists the principals of the bundle that administer, by id.
func (g *Graph) administrators(now time.Time) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.principals)), func(id string) bool { return !g.Administers(g.principals[id], now) })
}

// AdministratorSignsIn reports whether some administrator has a live token or an alias, or may come from an issuer.
func (g *Graph) AdministratorSignsIn(now time.Time) bool {
	administrators := g.administrators(now)
	for _, token := range g.tokens {
		if token.Live(now) && slices.Contains(administrators, g.Canonical(token.Principal)) {
			return true
		}
	}
	return len(g.issuers) > 0 || slices.ContainsFunc(administrators, func(id string) bool { return len(g.principals[id].Aliases) > 0 })
}

// CanApprove reports whether, for some administrator, others could fill the quorum for every built-in action.
func (g *Graph) CanApprove(q Quorum, now time.Time) bool {
	people := slices.Collect(maps.Values(g.principals))
	proposers := g.administrators(now)
	if len(g.issuers) > 0 {
		// An issuer's users are not listed, so there may be any number in any group.
		proposers = append(proposers, "")
		for group, count := range q {
			people = append(people, slices.Repeat([]Principal{{ID: "?", Groups: []string{group}}}, count)...)
		}
	}
	for action, resource := range builtInResources {
		people = slices.DeleteFunc(people, func(p Principal) bool {
			return !g.May(p, Approve, Request{Action: action, Resources: []string{resource}}, now)
		})
	}
	return slices.ContainsFunc(proposers, func(proposer string) bool {
		_, missing := q.Seat(slices.DeleteFunc(slices.Clone(people), func(p Principal) bool { return p.ID == proposer }))
		return missing == nil
	})
}

// ApprovesBundle reports whether p may approve a change to the bundle with this digest.
func (g *Graph) ApprovesBundle(p Principal, digest string, now time.Time) bool {
	return g.May(p, Approve, Request{Action: ApplyBundle, Resources: []string{"bundle/" + digest}}, now)
}

// ApprovesPart reports whether p may approve any change to one team's folder, or to the root's files alone.
func (g *Graph) ApprovesPart(p Principal, team string, now time.Time) bool {
	return g.May(p, Approve, Request{Action: ApplyBundle, Resources: []string{PartResource(team, "*")}}, now)
}

// LiveGrants lists every grant whose chain is live, by name. Each is as it was given, less the rights that a grant above it lacks.
func (g *Graph) LiveGrants(now time.Time) []GrantStatus {
	members := map[string][]string{}
	for id, p := range g.principals {
		for _, group := range p.Groups {
			members[GroupPrefix+group] = append(members[GroupPrefix+group], id)
		}
	}
	var live []GrantStatus
	for _, grant := range g.candidates(Principal{}, "") {
		if chain := g.Chain(grant); g.whyDead(chain, now) == nil {
			s := GrantStatus{Grant: *grant, Members: slices.Compact(slices.Sorted(slices.Values(members[grant.To])))}
			s.Rights = chainRights(chain)
			live = append(live, s)
		}
	}
	return live
}

// Size counts the delegated grants and the tokens, which is what Prune has to look at.
func (g *Graph) Size() int { return len(g.delegated.byName) + len(g.tokens) }
