package authority

import (
	"slices"
	"time"
)

// Question asks whether an intent has authority.
type Question struct {
	Request
	Proposer Actor
	// Executor is nil until somebody asks for execution.
	Executor  *Actor
	Approvers []Actor
	// Parties are those of the intent's earlier decisions.
	Parties []string
	// ChargedGrants is set once the first attempt has reserved its budget. Only those grants may then be used.
	ChargedGrants *GrantPair
	// Reprice works out the charges under those grants again, as for the first attempt. A verifier asks for that.
	Reprice bool
	// Usage is what the caller knows to have been spent.
	Usage Usage
}

// GrantPair names the grants under which an intent is proposed and executed.
type GrantPair struct {
	Propose string
	Execute string
}

// Names lists the grants, each once.
func (p GrantPair) Names() []string {
	return slices.DeleteFunc(slices.Compact([]string{p.Propose, p.Execute}), func(name string) bool { return name == "" })
}

// Ruling is the graph's answer.
type Ruling struct {
	// Denied says why the intent has no authority. If it is set, only Parties means anything.
	Denied []Reason
	// Frozen is set while a freeze holds the intent.
	Frozen   *Reason
	Proposer Principal
	// Grants are those that give the proposer and the executor their rights.
	Grants GrantPair
	// Charges are what the first attempt must reserve. There are none once it has.
	Charges []Charge
	// BudgetApprovals holds the approvals that budgets ask for.
	BudgetApprovals []Requirement
	// Approvers are those whose approval counts now, each once.
	Approvers []Principal
	// Uncounted has the ids, as the question gave them, of the approvers who are not among those.
	Uncounted []string
	// FrozenApprovers are those whose approval would count if a freeze did not hold it. ApproversFrozen says which.
	FrozenApprovers []Principal
	ApproversFrozen *Reason
	// Parties are the proposer, the executor, and all who created or delegated to them.
	Parties []string
	// Until is when the first thing that the ruling rests on runs out. Zero means never.
	Until time.Time
}

// Decide answers a question at one moment.
func (g *Graph) Decide(q Question, now time.Time) Ruling {
	r := Ruling{Parties: union(q.Parties, append(Lineage(q.Proposer.ID), g.passkeyOwners(q.Request)...))}
	var total bill
	var charged GrantPair
	if q.ChargedGrants != nil {
		charged = *q.ChargedGrants
	}
	r.Proposer, r.Grants.Propose = g.authorize(&r, &total, q, q.Proposer, Propose, charged.Propose, now)
	if q.Executor != nil && r.Denied == nil {
		r.Parties = union(r.Parties, Lineage(q.Executor.ID))
		_, r.Grants.Execute = g.authorize(&r, &total, q, *q.Executor, Execute, charged.Execute, now)
	}
	if r.Denied != nil {
		return r
	}
	r.Charges = mergeCharges(total.charges)
	r.BudgetApprovals = total.approvals
	r.Frozen = g.whyFrozen(r.Parties, q.Request)
	for _, approver := range q.Approvers {
		before := len(r.Approvers)
		g.countApprover(&r, approver, q.Request, now)
		if len(r.Approvers) == before {
			r.Uncounted = append(r.Uncounted, approver.ID)
		}
	}
	return r
}

// authorize finds the first grant that gives the actor the right and whose budgets have room, and adds
// it to the ruling and the bill. If charged names a grant, only that one will do, and it is not priced again.
func (g *Graph) authorize(r *Ruling, total *bill, q Question, a Actor, right Right, charged string, now time.Time) (Principal, string) {
	p, gone := g.actingAs(a, right, q.Request, now)
	if gone != nil {
		r.Denied = []Reason{*gone}
		return p, ""
	}
	var full []Reason
	for _, grant := range g.grantsThatMayCover(p, q.Request) {
		if !slices.Contains(grant.Rights, q.rightNeeded(right)) || (charged != "" && grant.Name != charged) {
			continue
		}
		chain := g.Chain(grant)
		if len(g.gaps(chain, right, q.Request, now)) > 0 {
			continue
		}
		if charged == "" || q.Reprice {
			cost, noRoom := g.price(chain, p, q.Request, q.Usage, now)
			if noRoom != nil {
				full = append(full, *noRoom)
				continue
			}
			total.charges = append(total.charges, cost.charges...)
			total.approvals = append(total.approvals, cost.approvals...)
		}
		r.limitUntil(a, chain, now)
		for _, link := range chain[:len(chain)-1] {
			r.Parties = union(r.Parties, Lineage(link.By.ID))
		}
		return p, grant.Name
	}
	switch {
	case full != nil:
		r.Denied = slices.Compact(full[:min(len(full), maxFits)])
	case charged != "":
		r.Denied = []Reason{*reason(NoGrant, "grant %q, under which the first attempt was made, no longer lets %s %s this", charged, p.ID, right)}
	default:
		r.Denied = g.WhyNot(p, right, q.Request, now)
	}
	return p, ""
}

// countApprover adds the actor to the ruling's approvers, if their approval still counts.
func (g *Graph) countApprover(r *Ruling, a Actor, req Request, now time.Time) {
	p, gone := g.Approver(a, now)
	same := func(o Principal) bool { return o.ID == p.ID }
	if gone != nil || g.isParty(p, r.Parties) || slices.ContainsFunc(r.Approvers, same) || slices.ContainsFunc(r.FrozenApprovers, same) {
		return
	}
	for _, grant := range g.grantsThatMayCover(p, req) {
		chain := g.Chain(grant)
		if len(g.gaps(chain, Approve, req, now)) > 0 {
			continue
		}
		if frozen := g.whyJudgeFrozen(p, req); frozen != nil {
			r.FrozenApprovers = append(r.FrozenApprovers, p)
			r.ApproversFrozen = frozen
			return
		}
		r.Approvers = append(r.Approvers, p)
		r.limitUntil(a, chain, now)
		return
	}
}

// limitUntil brings Until forward to the end of the actor's claimed groups and of the chain.
func (r *Ruling) limitUntil(a Actor, chain []*Grant, now time.Time) {
	actors := []*Actor{&a}
	for _, link := range chain {
		r.Until = earlier(r.Until, link.Expires)
		actors = append(actors, link.By)
	}
	for _, actor := range actors {
		if actor != nil && actor.Claim != nil && now.Before(actor.Claim.GroupsUntil) {
			r.Until = earlier(r.Until, actor.Claim.GroupsUntil)
		}
	}
}
