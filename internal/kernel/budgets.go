package kernel

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

// BudgetUse is the present window of one budget, for one subject.
type BudgetUse struct {
	Grant                 string
	Budget                authority.Budget
	Subject               string
	Spent, Reserved, Left int64
	// Renews is zero if no more will come.
	Renews time.Time
}

// maxBudgetRows bounds one answer.
const maxBudgetRows = 10_000

// Budgets shows the budgets of one grant and those above it, or of every grant that the caller may see.
func (k *Kernel) Budgets(ctx context.Context, caller authority.Actor, name string) ([]BudgetUse, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	grants := ask(k, func(g *authority.Graph, now time.Time) []*authority.Grant { return g.BudgetedGrants(p, name, now) })
	if grants == nil && name != "" {
		return nil, noSuchGrant(name)
	}
	uses, err := k.readBudgets(ctx, grants)
	if len(uses) > maxBudgetRows {
		return nil, InvalidField("grant", "the answer would have %d rows and the limit is %d; name one grant", len(uses), maxBudgetRows)
	}
	return uses, err
}

func (k *Kernel) readBudgets(ctx context.Context, grants []*authority.Grant) ([]BudgetUse, error) {
	now := k.ledger.Now()
	windows := map[authority.Meter]authority.Charge{}
	for _, grant := range grants {
		for _, budget := range grant.Budgets {
			meter := authority.Meter{Grant: grant.Name, Budget: budget.Key()}
			windows[meter] = authority.Charge{Meter: meter, Window: budget.Window(now)}
		}
	}
	used, reserved, err := k.ledger.Spending(ctx, slices.Collect(maps.Values(windows)))
	if err != nil {
		return nil, err
	}
	uses := budgetUses(grants, used, reserved, now)
	return ask(k, func(g *authority.Graph, _ time.Time) []BudgetUse {
		return oncePerPrincipal(g, uses, func(use *BudgetUse) *BudgetUse { return use })
	}), nil
}

func budgetUses(grants []*authority.Grant, used, reserved authority.Usage, now time.Time) []BudgetUse {
	subjects := map[authority.Meter][]authority.Meter{}
	for _, meter := range slices.SortedFunc(maps.Keys(used), authority.Meter.Compare) {
		whole := authority.Meter{Grant: meter.Grant, Budget: meter.Budget}
		subjects[whole] = append(subjects[whole], meter)
	}
	var uses []BudgetUse
	for _, grant := range grants {
		for _, budget := range grant.Budgets {
			whole := authority.Meter{Grant: grant.Name, Budget: budget.Key()}
			meters := subjects[whole]
			if meters == nil {
				meters = []authority.Meter{whole}
			}
			for _, meter := range meters {
				uses = append(uses, budgetUse(budget, meter, used, reserved, now))
			}
		}
	}
	return uses
}

func budgetUse(budget authority.Budget, meter authority.Meter, used, reserved authority.Usage, now time.Time) BudgetUse {
	window := budget.Window(now)
	total, open := window.Used(used[meter]), window.Used(reserved[meter])
	return BudgetUse{
		Grant: meter.Grant, Budget: budget, Subject: meter.Subject,
		Spent: total - open, Reserved: open, Left: max(0, budget.Limit-total),
		Renews: budget.Renews(used[meter], max(1, total-budget.Limit+1), now),
	}
}
