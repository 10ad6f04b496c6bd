package access

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/refusal"
)

var subAgentName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Delegate gives a child of one of the caller's grants to d.To or, with a name, to a new sub-agent.
func (s *Service) Delegate(ctx context.Context, caller authority.Actor, d authority.Delegation, subAgent string) (grant authority.Grant, issued Issued, err error) {
	if err := checkDelegation(d, subAgent); err != nil {
		return grant, issued, err
	}
	if err := s.Requests.Charge(caller); err != nil {
		return grant, issued, err
	}
	if err := s.Requests.ChargeAmendment(s.Authority.TeamOfName(caller.ID), admission.Delegations); err != nil {
		return grant, issued, err
	}
	d.Name = ids.DelegatedPrefix + strings.ToLower(rand.Text()[:16])
	err = s.Authority.Amend(ctx, &caller, func(a *Amendment) error {
		d.To = a.Graph.Canonical(d.To)
		if subAgent != "" {
			d.To = a.By.ID + "/" + subAgent
		}
		var refused *authority.Reason
		grant, refused = a.Graph.Delegate(caller, d, a.Now)
		if refused != nil {
			return Forbid(refused)
		}
		switch exists := a.Graph.Exists(d.To, a.Now); {
		case subAgent != "" && exists:
			return refusal.New(refusal.Exists, refusal.PrincipalExists, "sub-agent %s exists; choose another name, or delegate to it with `to`", d.To)
		case subAgent == "" && (!exists || !a.Graph.MayHold(d.To, a.Graph.Chain(&grant))):
			return refusal.InvalidField("to", "there is no principal %q that could hold this grant", d.To)
		case len(d.To) > refusal.MaxName:
			return refusal.InvalidField("new_principal", "its id would be longer than %d bytes", refusal.MaxName)
		}
		a.Grant = &grant
		if err := RecordTerms(a, chronicle.GrantDelegated, grant.Name, "", grant); err != nil || subAgent == "" {
			return err
		}
		var madeWith []string
		if maker, ok := a.Graph.Token(caller.Token); ok {
			madeWith = append(slices.Clip(maker.MadeWith), maker.ID)
		}
		issued = NewToken()
		return a.AdmitToken(issued.Hash, d.To, grant.SubAgentExpires(), madeWith...)
	})
	return grant, issued, err
}

func checkDelegation(d authority.Delegation, subAgent string) error {
	switch {
	case d.Parent == "":
		return refusal.InvalidField("parent", "it is required; name one of your grants")
	case (d.To == "") == (subAgent == ""):
		return refusal.InvalidField("to", "give either to or new_principal")
	case strings.HasPrefix(d.To, authority.GroupPrefix):
		return refusal.InvalidField("to", "a delegation goes to one principal, not to a group")
	case subAgent != "" && !subAgentName.MatchString(subAgent):
		return refusal.InvalidField("new_principal", "use up to 64 letters, digits, dots, dashes and underscores")
	case d.Depth != nil && *d.Depth < 0:
		return refusal.InvalidField("depth", "it is negative")
	}
	names := map[string][]string{"parent": {d.Parent}, "to": {d.To}, "actions": d.Actions, "resources": d.Resources, "purposes": d.Purposes}
	for _, right := range d.Rights {
		if !slices.Contains(authority.Rights, right) {
			return refusal.InvalidField("rights", "%.64q is not one of %v", right, authority.Rights)
		}
		names["rights"] = append(names["rights"], string(right))
	}
	for unit, most := range d.MaxAmount {
		if most < 0 {
			return refusal.InvalidField("max_amount", "it is negative")
		}
		names["max_amount"] = append(names["max_amount"], unit)
	}
	if len(d.Budgets) > refusal.MaxListed {
		return refusal.InvalidField("budgets", "it has %d entries and the limit is %d", len(d.Budgets), refusal.MaxListed)
	}
	for i, budget := range d.Budgets {
		if budget.Over != nil {
			names["over"] = append(names["over"], budget.Over.Group)
		}
		if err := budget.Check(); err != nil {
			return refusal.InvalidField(fmt.Sprintf("budgets[%d]", i), "%v", err)
		}
		names["budgets"] = append(names["budgets"], budget.Unit)
	}
	return refusal.CheckLists(names)
}

// RevokeGrant ends a grant and all below it, under this bundle and every later one. It records nothing
// if that has been done before.
func (s *Service) RevokeGrant(ctx context.Context, caller authority.Actor, name, reason string) (recorded bool, err error) {
	if err := refusal.CheckNote("reason", reason); err != nil {
		return false, err
	}
	err = s.Authority.Amend(ctx, &caller, func(a *Amendment) error {
		grant := a.Graph.Grant(name)
		owner := a.Graph.Teams().Owner(name)
		if grant != nil {
			owner = a.Graph.OwnerOfChain(a.Graph.Chain(grant))
		}
		switch {
		case grant == nil && a.Graph.Revoked(name) && strings.HasPrefix(name, ids.DelegatedPrefix):
			// The graph has forgotten who could revoke it. Nobody can guess such a name.
			return nil
		case (grant == nil || !a.Graph.HoldsOrDelegated(a.By, a.Graph.Chain(grant))) && !a.administersTeam(owner):
			return lacks(a.By.ID, authority.Administer)
		case a.Graph.Revoked(name):
			return nil
		case grant == nil:
			return NoSuchGrant(name)
		}
		a.Revoke = name
		a.Record(chronicle.GrantRevoked, name, reason)
		recorded = true
		return nil
	})
	return recorded, err
}

// NoSuchGrant is the refusal for a grant that does not exist, or that the caller may not see.
func NoSuchGrant(name string) error {
	return refusal.New(refusal.NotFound, refusal.GrantNotFound, "there is no grant %.256q that you may see", name)
}

// Survey says who can do what now, by at most limit of the grants that the caller may see.
func (c Caller) Survey(f authority.GrantFilter, limit int) (authority.Survey, error) {
	if f.Right != "" && !slices.Contains(authority.Rights, f.Right) {
		return authority.Survey{}, refusal.InvalidField("right", "%.64q is not one of %v", f.Right, authority.Rights)
	}
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Survey(c.Principal, f, c.of.active.Bundle.ActionTargets(), limit, now), nil
}
