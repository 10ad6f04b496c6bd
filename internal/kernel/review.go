package kernel

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// Inbox reads a page of the intents that wait for the caller's approval.
func (k *Kernel) Inbox(ctx context.Context, caller authority.Actor, after ledger.IntentCursor, limit int) ([]intent.Intent, ledger.IntentCursor, error) {
	p, err := k.identify(ctx, caller)
	if err == nil {
		err = checkName("page_token", after.ID)
	}
	if err != nil {
		return nil, after, err
	}
	actions := ask(k, func(g *authority.Graph, now time.Time) []string { return g.ActionsOf(p, now, authority.Approve) })
	if len(actions) == 0 {
		return nil, ledger.IntentCursor{}, nil
	}
	f := ledger.IntentFilter{States: []intent.State{intent.AwaitingApproval}, Viewer: &ledger.Viewer{Actions: actions}}
	return k.pageOfIntents(ctx, f, after, limit, func(in *intent.Intent) bool {
		return k.cannotApprove(p, in) == nil && !k.approvedBy(p, in)
	})
}

// Review is an intent with what one principal needs to judge it.
type Review struct {
	Intent                       intent.Intent
	CannotApprove, CannotResolve *authority.Reason
	Approved                     bool
	Impacts                      []Impact
	SameKey                      []intent.Intent
	MoreSameKey                  bool
}

// Review reads an intent for whoever may see it.
func (k *Kernel) Review(ctx context.Context, caller authority.Actor, id string) (r Review, err error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return r, err
	}
	if r.Intent, err = k.visible(ctx, p, id); err != nil {
		return r, err
	}
	in := &r.Intent
	r.CannotApprove, r.CannotResolve, r.Approved = k.cannotApprove(p, in), k.cannotJudge(p, authority.Resolve, in), k.approvedBy(p, in)
	if in.State.Waiting() && (k.may(p, authority.Approve, in) || k.may(p, authority.Inspect, in)) {
		if r.Impacts, err = k.impacts(ctx, in); err != nil {
			return r, err
		}
	}
	r.SameKey, r.MoreSameKey, err = k.sameKey(ctx, p, in)
	return r, err
}

// approvedBy is false again once what an approval rested on has lapsed, so that it can be given anew.
func (k *Kernel) approvedBy(p authority.Principal, in *intent.Intent) bool {
	return slices.ContainsFunc(in.Approvals, func(a intent.Approval) bool {
		return k.isCalled(p, a.By.ID) && ask(k, func(g *authority.Graph, now time.Time) bool {
			then, gone := g.Principal(a.By, now)
			return gone == nil && g.May(then, authority.Approve, in.Request, now) && in.Quorum.Admits(then)
		})
	})
}

const maxSameKey = 20

func (k *Kernel) sameKey(ctx context.Context, p authority.Principal, in *intent.Intent) (list []intent.Intent, more bool, err error) {
	if len(in.BusinessKeys) == 0 {
		return nil, false, nil
	}
	// One may be the intent itself, and one shows that there are more.
	found, err := k.ledger.SameKey(ctx, in.BusinessKeys[0], maxSameKey+2)
	others := 0
	for _, other := range found {
		holds := other.State == intent.Succeeded || !other.State.Final() && !other.State.Waiting()
		switch {
		case other.ID == in.ID:
		case !k.maySee(p, &other) || !holds && others == maxSameKey:
			more = true
		case holds:
			list = append(list, other)
		default:
			list, others = append(list, other), others+1
		}
	}
	return list, more, err
}

// Impact is what an intent would take from one budget.
type Impact struct {
	BudgetUse
	Amount int64
}

// maxPayers bounds the grants that are found to have no room before one pays.
const maxPayers = 8

// impacts finds the grants that would pay now, or else the last that could if it had room.
func (k *Kernel) impacts(ctx context.Context, in *intent.Intent) ([]Impact, error) {
	var charges, read []authority.Charge
	var used, reserved authority.Usage
	for range maxPayers {
		question := authority.Question{Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Usage: used}
		ruling := ask(k, func(g *authority.Graph, now time.Time) authority.Ruling { return g.Decide(question, now) })
		if ruling.Denied != nil {
			break
		}
		known := len(read)
		for _, c := range ruling.Charges {
			if !slices.ContainsFunc(read, func(o authority.Charge) bool { return o.Grant == c.Grant && o.Budget == c.Budget }) {
				read = append(read, c)
			}
		}
		if charges = ruling.Charges; len(read) == known {
			break
		}
		var err error
		if used, reserved, err = k.ledger.Spending(ctx, read); err != nil {
			return nil, err
		}
	}
	return ask(k, func(g *authority.Graph, now time.Time) (list []Impact) {
		for _, c := range charges {
			grant := g.Grant(c.Grant)
			for i := 0; grant != nil && i < len(grant.Budgets); i++ {
				if budget := grant.Budgets[i]; budget.Key() == c.Budget {
					list = append(list, Impact{budgetUse(budget, c.Meter, used, reserved, now), c.Amount})
				}
			}
		}
		return oncePerPrincipal(g, list, func(i *Impact) *BudgetUse { return &i.BudgetUse })
	}), nil
}
