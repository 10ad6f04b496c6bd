package topology

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
)

// Everything stands for the action of a right that is not over one, such as administer.
const Everything = "*"

// Holding is one right that a grant gives a principal over an action.
type Holding struct {
	// Principal is a group, with its prefix, when the bundle declares none of its members.
	Principal string          `json:"principal"`
	Right     authority.Right `json:"right"`
	Action    string          `json:"action"`
	Grant     string          `json:"grant"`
	Resources []string        `json:"resources,omitempty"`
	// Limits are the grant's cap and budgets, in words. None means that only policy bounds it.
	Limits []string `json:"limits,omitempty"`
}

// Leak is a right that a participant holds beyond the topology's effects.
type Leak Holding

// claim is one entry of effects, for one principal.
type claim struct {
	principal string
	right     authority.Right
	action    string
}

func (cl claim) covers(h Holding) bool {
	return cl.principal == h.Principal && cl.right == h.Right && authority.Match(cl.action, h.Action)
}

// expand gives a group's members, or the group itself if they all come from an outside issuer.
func (c *compiler) expand(subject string) []string {
	if members := c.members[subject]; members != nil {
		return members
	}
	return []string{subject}
}

func (c *compiler) readClaims() {
	actions := append(keys(c.world.Actions), Everything)
	for _, action := range keys(c.declared.Effects) {
		if !slices.ContainsFunc(actions, func(name string) bool { return authority.Match(action, name) }) {
			c.fail("unknown_action", nil, "effects names %q, which is not an action; %s", action, hint(c, action, c.world.Actions, "declare it"))
			continue
		}
		for _, name := range keys(c.declared.Effects[action]) {
			right := authority.Right(name)
			if !slices.Contains(authority.Rights, right) {
				c.fail("unknown_right", nil, "effects of %s names %q, which is not a right; use one of %v", action, right, authority.Rights)
				continue
			}
			for _, subject := range c.declared.Effects[action][name] {
				if !strings.HasPrefix(subject, authority.GroupPrefix) {
					c.resolve(nil, "effects of "+action, []string{subject})
				}
				for _, principal := range c.expand(subject) {
					c.effects = append(c.effects, claim{principal, right, action})
				}
			}
		}
	}
}

// readGrants spells out the groups and wildcards of every grant. It has no clock, so one that has expired still counts.
func (c *compiler) readGrants() []Holding {
	var holdings []Holding
	actions := keys(c.world.Actions)
	for _, g := range c.world.Grants {
		covered := slices.DeleteFunc(slices.Clone(actions), func(name string) bool { return !authority.MatchAny(g.Actions, name) })
		limits := DescribeLimits(g, c.world.Units)
		for _, principal := range c.expand(g.To) {
			for _, right := range g.Rights {
				over := covered
				if right == authority.Administer || right == authority.Freeze {
					over = []string{Everything}
				}
				for _, action := range over {
					holdings = append(holdings, Holding{principal, right, action, g.Name, g.Resources, limits})
				}
			}
		}
	}
	return holdings
}

func (c *compiler) checkLeaks() {
	for _, h := range c.holdings {
		switch {
		case c.claims(h):
		case c.Unclaimed(h):
			c.Leaks = append(c.Leaks, Leak(h))
			c.fail("leak", c.firstTaskOf(h.Principal), "%s may %s %s through the grant %s, which effects does not claim; narrow the grant, or add the right to effects",
				h.Principal, h.Right, h.Action, h.Grant)
		case h.Right != authority.Inspect && h.Action != Everything && c.concerns(h.Action):
			c.warn("outside_holder", nil, "%s takes no part but may %s %s through the grant %s; narrow the grant, or add the right to effects",
				h.Principal, h.Right, h.Action, h.Grant)
		}
	}
	for _, cl := range c.effects {
		if !slices.ContainsFunc(c.holdings, cl.covers) {
			c.warn("unheld_right", nil, "effects says that %s may %s %s, but no grant does; add a grant, because effects gives no right",
				cl.principal, cl.right, cl.action)
		}
	}
}

// namedFor reports whether effects gives the principal some part in the action.
func (p *Plan) namedFor(principal, action string) bool {
	return slices.ContainsFunc(p.effects, func(cl claim) bool { return cl.principal == principal && authority.Match(cl.action, action) })
}

// concerns reports whether effects speaks of the action.
func (p *Plan) concerns(action string) bool {
	return slices.ContainsFunc(p.effects, func(cl claim) bool { return authority.Match(cl.action, action) })
}

func (p *Plan) firstTaskOf(principal string) *Node {
	if i := slices.IndexFunc(p.Nodes, func(n *Node) bool { return n.OwnedBy(principal) }); i >= 0 {
		return p.Nodes[i]
	}
	return nil
}

func (p *Plan) holders(right authority.Right, action string) []string {
	var holders []string
	for _, h := range p.holdings {
		if h.Right == right && h.Action == action {
			holders = append(holders, h.Principal)
		}
	}
	return sorted(holders)
}
