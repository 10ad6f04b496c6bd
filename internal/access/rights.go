package access

import (
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// May reports whether the caller holds a right over a request.
func (c Caller) May(right authority.Right, req authority.Request) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.May(c.Principal, right, req, now)
}

// MayOnSomeResource reports whether it holds a right over some resource of an action, or of any action if that is empty.
func (c Caller) MayOnSomeResource(right authority.Right, action string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.MayOnSomeResource(c.Principal, right, action, now)
}

// WhyNot says what keeps the caller from holding a right over a request.
func (c Caller) WhyNot(right authority.Right, req authority.Request) []authority.Reason {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.WhyNot(c.Principal, right, req, now)
}

// ClosestGrants says how each of the caller's grants of a right fits a request.
func (c Caller) ClosestGrants(right authority.Right, req authority.Request) []authority.Fit {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.ClosestGrants(c.Principal, right, req, now)
}

// Administers reports whether the caller may change authority.
func (c Caller) Administers() bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Administers(c.Principal, now)
}

// SeesEverything reports whether the caller may see the whole authority graph and the bundle.
func (c Caller) SeesEverything() bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.SeesEverything(c.Principal, now)
}

// InspectsAll reports whether the caller may inspect every action and resource.
func (c Caller) InspectsAll() bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.InspectsAll(c.Principal, now)
}

// MaySee reports whether the caller may read an intent.
func (c Caller) MaySee(in *intent.Intent) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.MaySee(c.Principal, in.Parties, in.Request, now)
}

// MaySeeBreak reports whether the caller may read a break that concerns this request.
func (c Caller) MaySeeBreak(req authority.Request) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.MaySeeBreak(c.Principal, req, now)
}

// CannotApprove says why the caller may not approve or reject an intent, or returns nil.
func (c Caller) CannotApprove(in *intent.Intent) *authority.Reason {
	now := c.of.lock()
	defer c.of.unlock()
	return in.CannotApprove(c.of.graph, c.Principal, now)
}

// CannotResolve says why the caller may not resolve an intent, or returns nil.
func (c Caller) CannotResolve(in *intent.Intent) *authority.Reason {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.CannotJudge(c.Principal, authority.Resolve, in.Parties, in.Request, now)
}

// CannotCancel says why the caller may not cancel an intent, or returns nil.
func (c Caller) CannotCancel(in *intent.Intent) *authority.Reason {
	c.of.lock()
	defer c.of.unlock()
	return in.CannotCancel(c.of.graph, c.Principal)
}

// HasApproved is false again once what an approval rested on has lapsed, so that it can be given anew.
func (c Caller) HasApproved(in *intent.Intent) bool { return c.of.Tally(in).Complete(c.Principal) }

// IsAwaited reports whether an intent has an open seat that the caller's approval would fill, or waits only to be decided again.
func (c Caller) IsAwaited(in *intent.Intent) bool {
	now := c.of.lock()
	defer c.of.unlock()
	graph := c.of.graph
	if in.State != intent.AwaitingApproval || !now.Before(in.Deadline) || in.CannotApprove(graph, c.Principal, now) != nil {
		return false
	}
	tally := in.Tally(graph, now)
	return tally.Full() || tally.HasSeatFor(c.Principal)
}

// ActionsSeen gives the patterns of the actions whose intents the caller may see without being a party.
func (c Caller) ActionsSeen() []string {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.ActionsSeen(c.Principal, now)
}

// Sights says which intents the caller may see without being a party.
func (c Caller) Sights() []authority.Sight {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Sights(c.Principal, now)
}

// ActionsOf gives the patterns of the actions over which the caller holds a right.
func (c Caller) ActionsOf(right authority.Right) []string {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.ActionsOf(c.Principal, now, right)
}

// RightsOver gives the caller's rights over each of these actions.
func (c Caller) RightsOver(actions []string) map[string][]authority.Right {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.RightsOver(c.Principal, actions, now)
}

// BudgetedGrants gives the grants with budgets that the caller may see: one and those above it, or with no name all.
func (c Caller) BudgetedGrants(name string) []authority.BudgetView {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.BudgetedGrants(c.Principal, name, now)
}
