package authority

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// MaxDelegated bounds the unexpired grants that one principal and its sub-agents have delegated.
const MaxDelegated = 100_000

// undelegable are the rights that cannot be delegated.
var undelegable = []Right{Approve, Resolve, Administer, Plan}

// Delegation asks for a child grant. What it leaves out is inherited.
type Delegation struct {
	Name, Parent, To             string
	Rights                       []Right
	Actions, Resources, Purposes []string
	MaxAmount                    map[string]int64
	Budgets                      []Budget
	TTL                          time.Duration
	Depth                        *int
	// VouchedUntil is when the caller's sign-in stops counting, if an outside issuer or a certificate made it.
	VouchedUntil time.Time
}

// Delegate returns the child grant that by asks for, or says why it may not have it.
func (g *Graph) Delegate(by Actor, d Delegation, now time.Time) (Grant, *Reason) {
	chain, refused := g.parentChain(by, d.Parent, now)
	if refused != nil {
		return Grant{}, refused
	}
	depth := MaxDepth
	for below, link := range chain {
		depth = min(depth, link.Depth-below-1)
	}
	if depth < 0 {
		return Grant{}, reason(WiderThanParent, "depth: grant %q allows no further level of delegation", d.Parent)
	}
	if wider := d.wider(chain, depth, g.units, now); wider != nil {
		return Grant{}, reason(WiderThanParent, "a delegation can only narrow: %s", strings.Join(wider, "; "))
	}
	child := d.child(g.CanonicalActor(by), chain, depth, now)
	if tooOld := g.endWithSignIn(&child, d.VouchedUntil, now); tooOld != nil {
		return Grant{}, tooOld
	}
	return child, nil
}

// parentChain gives the chain of the named grant, or says why the actor may not delegate from it.
func (g *Graph) parentChain(by Actor, name string, now time.Time) ([]*Grant, *Reason) {
	p, gone := g.Principal(by, now)
	if gone != nil {
		return nil, gone
	}
	parent := g.Grant(name)
	if parent == nil || !p.is(parent.To) {
		return nil, reason(NoGrant, "%s holds no grant named %q", p.ID, name)
	}
	chain := g.Chain(parent)
	if dead := g.whyDead(chain, now); dead != nil {
		return nil, dead
	}
	if !slices.Contains(chainRights(chain), Delegate) {
		return nil, reason(RightNotGranted, "grant %q does not give the right to delegate", name)
	}
	if g.delegated.delegatedBy[Root(p.ID)] >= MaxDelegated {
		return nil, reason(NoGrant, "%s has %d unexpired delegations, which is the limit; give them a ttl", Root(p.ID), MaxDelegated)
	}
	return chain, nil
}

// wider names each part of the delegation that reaches past the chain.
func (d Delegation) wider(chain []*Grant, depth int, units Units, now time.Time) []string {
	var wider []string
	for _, right := range d.Rights {
		if slices.Contains(undelegable, right) {
			wider = append(wider, fmt.Sprintf("rights: %s cannot be delegated", right))
		} else if !slices.Contains(chainRights(chain), right) {
			wider = append(wider, fmt.Sprintf("rights: the parent lacks %s", right))
		}
	}
	if d.Depth != nil && *d.Depth > depth {
		wider = append(wider, fmt.Sprintf("depth: %d is more than the %d that are left", *d.Depth, depth))
	}
	for _, link := range chain {
		if past := d.widerThan(link, units, now); past != nil {
			return append(wider, past...)
		}
	}
	return wider
}

func (d Delegation) widerThan(link *Grant, units Units, now time.Time) []string {
	var wider []string
	within := func(field string, asked, held []string) {
		for _, pattern := range asked {
			if !MatchAny(held, pattern) {
				wider = append(wider, fmt.Sprintf("%s: %q is not within %q", field, pattern, held))
			}
		}
	}
	// A grant that only freezes may name no actions, and then reaches all of them.
	if len(link.Actions) > 0 || !slices.Contains(link.Rights, Freeze) {
		within("actions", d.Actions, link.Actions)
	}
	within("resources", d.Resources, link.Resources)
	if len(link.Purposes) > 0 {
		within("purposes", d.Purposes, link.Purposes)
	}
	for _, unit := range slices.Sorted(maps.Keys(d.MaxAmount)) {
		if !link.coversUnit(unit) {
			wider = append(wider, fmt.Sprintf("max_amount: the parent does not cover %s", unit))
		} else if most, capped := link.MaxAmount[unit]; capped && d.MaxAmount[unit] > most {
			wider = append(wider, fmt.Sprintf("max_amount: %s is more than %s", units.Format(d.MaxAmount[unit], unit), units.Format(most, unit)))
		}
	}
	if d.TTL > 0 && !link.Expires.IsZero() && now.Add(d.TTL).After(link.Expires) {
		wider = append(wider, fmt.Sprintf("ttl: %s reaches past %s, when the parent expires", d.TTL, stamp(link.Expires)))
	}
	return wider
}

func (d Delegation) child(by Actor, chain []*Grant, depth int, now time.Time) Grant {
	parent := chain[0]
	child := Grant{
		Name: d.Name, To: d.To, Parent: parent.Name, By: &by,
		Rights:    d.Rights,
		Actions:   inherit(d.Actions, parent.Actions),
		Resources: inherit(d.Resources, parent.Resources),
		Purposes:  inherit(d.Purposes, parent.Purposes),
		MaxAmount: d.MaxAmount,
		Budgets:   d.Budgets,
		Expires:   parent.Expires,
		Depth:     depth,
	}
	if d.Depth != nil {
		child.Depth = *d.Depth
	}
	if d.TTL > 0 {
		child.Expires = now.Add(d.TTL)
	}
	if len(d.MaxAmount) == 0 {
		child.MaxAmount = parent.MaxAmount
	}
	if len(d.Rights) == 0 {
		child.Rights = slices.DeleteFunc(chainRights(chain), func(r Right) bool {
			return slices.Contains(undelegable, r) || (r == Delegate && child.Depth == 0)
		})
	}
	return child
}

func inherit(asked, held []string) []string {
	if len(asked) == 0 {
		return held
	}
	return asked
}
