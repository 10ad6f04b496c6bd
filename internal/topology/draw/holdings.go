package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/topology"
)

// Why a holder cannot use a right.
const (
	Frozen    = "frozen"
	LockedOut = "cannot sign in"
)

// Holding is one right over one action, as it stands now.
type Holding struct {
	topology.Holding
	DelegatedBy string
	// Stopped is Frozen, LockedOut, or empty if the right can be used.
	Stopped string
	leak    bool
}

// maxSubAgents is how many of one root's sub-agents get a box each. More share one.
const maxSubAgents = 5

// Holdings draws who can use which rights over which actions, and who delegated to whom.
func Holdings(holdings []Holding) Picture {
	return picture(present(holdings, func(string) []string { return nil }))
}

// The most that a picture of authority is made from.
const (
	MaxGrants   = 10_000
	maxHoldings = 50_000
)

// RunAuthority draws the grants that bear on a plan, over the actions of the active bundle. It draws all or nothing.
func RunAuthority(plan *topology.Plan, survey authority.Survey, actions []string, units money.Units) Picture {
	var holdings []Holding
	for _, grant := range survey.Grants {
		for _, h := range holdingsOf(grant, actions, units) {
			if plan.Bears(h.Holding) {
				h.leak = plan.Unclaimed(h.Holding)
				holdings = append(holdings, h)
			}
		}
		if survey.Next != "" || len(holdings) > maxHoldings {
			return Picture{Title: authorityPanel().title}
		}
	}
	return picture(present(holdings, plan.Demands))
}

func holdingsOf(grant authority.GrantStatus, actions []string, units money.Units) []Holding {
	covered := slices.DeleteFunc(slices.Clone(actions), func(name string) bool { return authority.BuiltIn(name) || !authority.MatchAny(grant.Actions, name) })
	h := Holding{Holding: topology.Holding{Limits: topology.DescribeLimits(grant.Grant, units)}}
	if len(grant.Through) > 0 {
		h.DelegatedBy = grant.Through[len(grant.Through)-1]
	}
	var holdings []Holding
	for _, holder := range grant.Holders {
		h.Principal = holder.ID
		for _, right := range grant.Rights {
			h.Right = right
			over := covered
			if right == authority.Administer || right == authority.Freeze {
				over = []string{topology.Everything}
			}
			for _, action := range over {
				h.Action = action
				h.Stopped = ""
				if holder.LockedOut != nil {
					h.Stopped = LockedOut
				} else if slices.Contains(holder.Held[right], action) {
					h.Stopped = Frozen
				}
				holdings = append(holdings, h)
			}
		}
	}
	return holdings
}

// present draws a dashed arrow for a right that cannot be used, and says why.
func present(holdings []Holding, demands func(action string) []string) *panel {
	p := authorityPanel()
	p.caption = "who can cause what now"
	if len(holdings) == 0 {
		p.add("", box{lines: []string{"nobody here holds a right"}})
	}
	boxes := crowdsOf(holdings)
	principal := func(name string) int {
		b := boxes[name]
		if b.lines == nil {
			b.lines = []string{name}
		}
		return p.add("by "+b.lines[0], b)
	}
	// Arrows are laid out from earlier boxes to later ones, so those who delegate come first.
	slices.SortStableFunc(holdings, func(a, b Holding) int { return cmp.Compare(a.depth(), b.depth()) })
	for _, h := range holdings {
		if h.DelegatedBy == "" {
			principal(h.Principal)
		} else if from, to := principal(h.DelegatedBy), principal(h.Principal); from != to {
			p.join(arrow{from: from, to: to, lines: []string{"delegated"}})
		}
	}
	last := map[string]int{}
	for i, h := range holdings {
		if h.Stopped == "" {
			last[h.limitsKey()] = i
		}
	}
	for i, h := range holdings {
		action := actionBox(h.Action, demands(h.Action))
		a := arrow{from: principal(h.Principal), to: p.add("do "+h.Action, action), dormant: h.Stopped != "", alarm: h.leak, lines: []string{h.label()}}
		// The rights of one grant share an arrow, so its limits come once, after the last of them.
		if h.Stopped == "" && !boxes[h.Principal].shared && last[h.limitsKey()] == i {
			a.lines = append(a.lines, h.Limits...)
		}
		p.join(a)
	}
	return p
}

func (h Holding) limitsKey() string {
	return strings.Join(append([]string{h.Principal, h.Action}, h.Limits...), "\n")
}

func (h Holding) depth() int { return strings.Count(h.Principal, "/") + min(len(h.DelegatedBy), 1) }

func (h Holding) label() string {
	label := string(h.Right)
	if h.leak {
		label += " (leak)"
	}
	if h.Stopped != "" {
		label += ": " + h.Stopped
	}
	return label
}

// crowdsOf gives a box for each sub-agent of a root that has many: one for all that are in the same case.
func crowdsOf(holdings []Holding) map[string]box {
	// A sub-agent is stopped only if all its rights to act are.
	stopped := map[string]string{}
	for _, h := range holdings {
		acts := h.Right == authority.Propose || h.Right == authority.Execute
		if was, known := stopped[h.Principal]; authority.Root(h.Principal) != h.Principal && acts && (!known || was != "") {
			stopped[h.Principal] = h.Stopped
		}
	}
	type crowd struct{ root, stopped string }
	byRoot := map[string]int{}
	sizes := map[crowd]int{}
	counted := map[string]crowd{}
	for _, h := range holdings {
		c := crowd{authority.Root(h.Principal), stopped[h.Principal]}
		if _, known := counted[h.Principal]; !known && c.root != h.Principal {
			counted[h.Principal] = c
			byRoot[c.root]++
			sizes[c]++
		}
	}
	boxes := map[string]box{}
	for id, c := range counted {
		if byRoot[c.root] > maxSubAgents {
			title := fmt.Sprintf("%d of %s's sub-agents", sizes[c], c.root)
			if c.stopped != "" {
				title += ": " + c.stopped
			}
			boxes[id] = box{lines: []string{title}, dormant: c.stopped != "", shared: true}
		}
	}
	return boxes
}
