package kernel

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// maxListed bounds each list in a delegation.
const maxListed = 100

var subAgentName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Delegate gives a child of one of the caller's grants to d.To or, with a name, to a new sub-agent.
func (k *Kernel) Delegate(ctx context.Context, caller authority.Actor, d authority.Delegation, subAgent string) (grant authority.Grant, issued Issued, err error) {
	if err := checkDelegation(d, subAgent); err != nil {
		return grant, issued, err
	}
	if err := k.rates.take(authority.Root(caller.ID)); err != nil {
		return grant, issued, err
	}
	d.Name = "dg_" + strings.ToLower(rand.Text()[:16])
	err = k.amend(ctx, &caller, func(a *amender) error {
		if d.To = a.graph.Canonical(d.To); subAgent != "" {
			d.To = a.by.ID + "/" + subAgent
		}
		var refused *authority.Reason
		if grant, refused = a.graph.Delegate(caller, d, a.now); refused != nil {
			return forbidden(*refused)
		}
		switch exists := a.graph.Exists(d.To, a.now); {
		case subAgent != "" && exists:
			return fail(Exists, PrincipalExists, "sub-agent %s exists; choose another name, or delegate to it with `to`", d.To)
		case subAgent == "" && !exists:
			return InvalidField("to", "there is no principal %q", d.To)
		case len(d.To) > maxName:
			return InvalidField("new_principal", "its id would be longer than %d bytes", maxName)
		}
		a.Grant = &grant
		if err := recordTerms(a, "grant_delegated", grant.Name, "", grant); err != nil || subAgent == "" {
			return err
		}
		var madeWith []string
		if maker, ok := a.graph.Token(caller.Token); ok {
			madeWith = append(slices.Clip(maker.MadeWith), maker.ID)
		}
		issued, err = a.issue(d.To, grant.SubAgentExpires(), madeWith...)
		return err
	})
	return grant, issued, err
}

func checkDelegation(d authority.Delegation, subAgent string) error {
	switch {
	case d.Parent == "":
		return InvalidField("parent", "it is required; name one of your grants")
	case (d.To == "") == (subAgent == ""):
		return InvalidField("to", "give either to or new_principal")
	case strings.HasPrefix(d.To, authority.GroupPrefix):
		return InvalidField("to", "a delegation goes to one principal, not to a group")
	case subAgent != "" && !subAgentName.MatchString(subAgent):
		return InvalidField("new_principal", "use up to 64 letters, digits, dots, dashes and underscores")
	case d.Depth != nil && *d.Depth < 0:
		return InvalidField("depth", "it is negative")
	}
	names := map[string][]string{"parent": {d.Parent}, "to": {d.To}, "actions": d.Actions, "resources": d.Resources, "purposes": d.Purposes}
	for _, right := range d.Rights {
		if !slices.Contains(authority.Rights, right) {
			return InvalidField("rights", "%.64q is not one of %v", right, authority.Rights)
		}
		names["rights"] = append(names["rights"], string(right))
	}
	for unit, most := range d.MaxAmount {
		if most < 0 {
			return InvalidField("max_amount", "it is negative")
		}
		names["max_amount"] = append(names["max_amount"], unit)
	}
	if len(d.Budgets) > maxListed {
		return InvalidField("budgets", "it has %d entries and the limit is %d", len(d.Budgets), maxListed)
	}
	for i, budget := range d.Budgets {
		if budget.Over != nil {
			names["over"] = append(names["over"], budget.Over.Group)
		}
		if err := budget.Check(); err != nil {
			return InvalidField(fmt.Sprintf("budgets[%d]", i), "%v", err)
		}
		names["budgets"] = append(names["budgets"], budget.Unit)
	}
	return checkLists(names)
}

func checkLists(names map[string][]string) error {
	for field, list := range names {
		if len(list) > maxListed {
			return InvalidField(field, "it has %d entries and the limit is %d", len(list), maxListed)
		}
		for _, name := range list {
			if err := checkName(field, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// RevokeGrant ends a grant and all below it, under this bundle and every later one.
func (k *Kernel) RevokeGrant(ctx context.Context, caller authority.Actor, name, reason string) error {
	if err := checkNote("reason", reason); err != nil {
		return err
	}
	return k.amend(ctx, &caller, func(a *amender) error {
		grant := a.graph.Grant(name)
		switch {
		case (grant == nil || !a.graph.HoldsOrDelegated(a.by, a.graph.Chain(grant))) && !a.administers():
			return lacks(a.by, authority.Administer)
		case a.graph.Revoked(name):
			return nil
		case grant == nil:
			return noSuchGrant(name)
		}
		a.Revoke = name
		a.record("grant_revoked", name, reason)
		return nil
	})
}

func noSuchGrant(name string) error {
	return fail(NotFound, GrantNotFound, "there is no grant %.256q that you may see", name)
}

// Grants lists at most limit of the grants that the caller may see, and the freezes in force.
func (k *Kernel) Grants(ctx context.Context, caller authority.Actor, f authority.GrantFilter, limit int) ([]authority.GrantStatus, []authority.FreezeOrder, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, nil, err
	}
	grants := ask(k, func(g *authority.Graph, now time.Time) []authority.GrantStatus { return g.Grants(p, f, limit, now) })
	return grants, k.freezes(), nil
}
