package server

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func readDelegation(req *remitv1.DelegateRequest) (authority.Delegation, error) {
	ttl, err := readSpan("ttl", req.GetTtl())
	if err != nil {
		return authority.Delegation{}, err
	}
	d := authority.Delegation{
		Parent: req.GetParent(), To: req.GetTo(), TTL: ttl, MaxAmount: req.GetMaxAmount(),
		Rights:  each(req.GetRights(), func(r string) authority.Right { return authority.Right(r) }),
		Actions: req.GetActions(), Resources: req.GetResources(), Purposes: req.GetPurposes(),
	}
	if req.Depth != nil {
		d.Depth = new(int(req.GetDepth()))
	}
	for i, b := range req.GetBudgets() {
		budget, err := readBudget(fmt.Sprintf("budgets[%d]", i), b)
		if err != nil {
			return d, err
		}
		d.Budgets = append(d.Budgets, budget)
	}
	return d, nil
}

func readBudget(field string, b *remitv1.Budget) (authority.Budget, error) {
	_, byAmount := b.GetLimit().(*remitv1.Budget_Amount)
	if b.GetLimit() == nil || byAmount != (b.GetUnit() != "") {
		return authority.Budget{}, refusal.InvalidField(field, "give either amount with unit, or count")
	}
	rolling, err := readSpan(field+".rolling", b.GetRolling())
	budget := authority.Budget{
		Unit: b.GetUnit(), Limit: b.GetAmount() + b.GetCount(),
		Per: authority.Period(b.GetPer()), Rolling: rolling, Zone: b.GetZone(), Each: authority.Each(b.GetEach()),
	}
	if over := b.GetOver(); over != nil {
		if over.GetFallback() != nil || over.GetReason() != "" {
			return budget, refusal.InvalidField(field+".over", "only a policy can give a reason or a fallback")
		}
		budget.Over = &authority.Requirement{Group: over.GetGroup(), Count: int(over.GetCount())}
	}
	return budget, err
}

func (s *Server) budgetProto(b authority.Budget) *remitv1.Budget {
	out := &remitv1.Budget{Unit: b.Unit, Limit: &remitv1.Budget_Amount{Amount: b.Limit}, Per: string(b.Per), Zone: b.Zone, Each: string(b.Each)}
	out.Decimals = s.replica.Authority.Bundle().Units.Stated(b.Unit)
	if b.Unit == "" {
		out.Limit = &remitv1.Budget_Count{Count: b.Limit}
	}
	if b.Rolling > 0 {
		out.Rolling = durationpb.New(b.Rolling)
	}
	if b.Over != nil {
		out.Over = requirementProto(*b.Over)
	}
	return out
}

func (s *Server) grantProto(g authority.GrantStatus) *remitv1.Grant {
	out := &remitv1.Grant{
		Name: g.Name, To: g.To, Rights: rightsProto(g.Rights), Actions: g.Actions, Resources: g.Resources, Purposes: g.Purposes,
		MaxAmount: g.MaxAmount, Budgets: each(g.Budgets, s.budgetProto), Expires: timeProto(g.Expires),
		Depth: int32(g.Depth), Parent: g.Parent, Members: g.Members, Teams: g.Teams, Decimals: map[string]int32{},
		Through: g.Through, Units: g.Units, NoAmounts: g.NoAmounts, Inexact: g.Inexact, MayRevoke: g.MayRevoke,
		Holders: each(g.Holders, holderProto), Below: int32(g.Below), FirstBelow: each(g.FirstBelow, s.grantProto),
	}
	if g.Given != nil {
		out.Given = s.grantProto(authority.GrantStatus{Grant: *g.Given})
	}
	for unit := range g.MaxAmount {
		if places, known := s.replica.Authority.Bundle().Units.Decimals(unit); known {
			out.Decimals[unit] = int32(places)
		}
	}
	if g.By != nil {
		out.DelegatedBy = g.By.ID
	}
	if g.Dead != nil {
		out.Dead = reasonProto(*g.Dead)
	}
	return out
}

func rightsProto(rights []authority.Right) []string {
	return each(rights, func(r authority.Right) string { return string(r) })
}

// How much an answer says of one holder, or of one right.
const (
	maxNamed       = 10
	maxFreezesSaid = 3
)

func firstOf[Item any](list []Item, most int) []Item { return list[:min(len(list), most)] }

func holderProto(h authority.Holder) *remitv1.Holder {
	out := &remitv1.Holder{
		Principal: h.ID, Rights: rightsProto(h.Rights), SignsIn: string(h.Door),
		FrozenRights: rightsProto(h.Frozen), Freezes: each(firstOf(h.Freezes, maxFreezesSaid), reasonProto),
	}
	var actions []string
	for _, right := range h.Rights {
		actions = append(actions, h.Held[right]...)
	}
	slices.Sort(actions)
	out.FrozenActions = firstOf(slices.Compact(actions), maxNamed)
	if h.LockedOut != nil {
		out.LockedOut = reasonProto(*h.LockedOut)
	}
	return out
}

func rightHoldersProto(r authority.RightHolders) *remitv1.RightHolders {
	return &remitv1.RightHolders{
		Right: string(r.Right), Able: int32(len(r.Able)), FirstAble: firstOf(r.Able, maxNamed), Frozen: int32(len(r.Frozen)), LockedOut: int32(len(r.LockedOut)),
	}
}
