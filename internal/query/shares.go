package query

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Share is what the proposals of one agent take of a budget.
type Share struct {
	Proposer                 string
	Spent, Reserved, Intents int64
}

// maxSplits bounds the budgets in use that one answer splits, since each reads the intents of its window.
const maxSplits = 100

// split gives each budget its shares. They go by the filter that a search for the budget's window uses,
// so the two cannot disagree.
func (q *Budgets) split(ctx context.Context, who access.Caller, uses []BudgetUse) error {
	var inUse []*BudgetUse
	for i := range uses {
		if uses[i].Spent+uses[i].Reserved > 0 {
			inUse = append(inUse, &uses[i])
		}
	}
	if len(inUse) > maxSplits {
		return refusal.InvalidField("by_agent", "%d budgets are in use and at most %d can be split at once; name one", len(inUse), maxSplits)
	}
	for _, use := range inUse {
		if err := q.splitOne(ctx, who, use); err != nil {
			return refuseIfBehind(err)
		}
	}
	return nil
}

func (q *Budgets) splitOne(ctx context.Context, who access.Caller, use *BudgetUse) error {
	charged, err := q.Ledger.ChargedIn(ctx, use.Window)
	if err != nil {
		return err
	}
	agents := newByAgent(q.Authority)
	f := seenBy(q.Authority, who, ledger.IntentFilter{Charged: charged})
	err = countSeen(ctx, q.Ledger, who, f, ledger.Grouping{Amounts: true, Proposer: true}, func(g *ledger.Group) {
		if use.Budget.Unit == "" {
			agents.add(&g.Like, g.Intents, g.Intents)
		} else {
			agents.add(&g.Like, g.Intents, g.Amount)
		}
	})
	rest := use.Spent + use.Reserved
	for _, a := range agents.largest() {
		spent := a.byState[intent.Succeeded]
		use.Shares = append(use.Shares, Share{Proposer: a.proposer, Spent: spent, Reserved: a.total - spent, Intents: a.intents})
		rest -= a.total
	}
	// The shares were read a moment after the budget, so they may have grown past it.
	use.Unattributed = max(0, rest)
	return err
}
