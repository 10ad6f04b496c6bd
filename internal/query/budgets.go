package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// BudgetUse is the present window of one budget, for one subject.
type BudgetUse struct {
	Grant                 string
	Budget                authority.Budget
	Subject               string
	Spent, Reserved, Left int64
	// Renews is zero if no more will come.
	Renews time.Time
	// Window is what the row counts.
	Window ledger.BudgetWindow
	// Shares are set if the budget was split. Unattributed is what they leave of Spent and Reserved.
	Shares       []Share
	Unattributed int64
}

// maxBudgetRows bounds one answer.
const maxBudgetRows = 10_000

// BudgetQuery picks budgets.
type BudgetQuery struct {
	// Grant picks those of one grant and the grants above it. Empty stands for every live grant.
	Grant string
	// Only, if set, picks one row.
	Only    *authority.Meter
	ByAgent bool
}

// List shows the budgets that the caller may see.
func (q *Budgets) List(ctx context.Context, caller authority.Actor, asked BudgetQuery) ([]BudgetUse, error) {
	who, err := q.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	views := map[string]authority.BudgetView{}
	var grants []*authority.Grant
	for _, view := range who.BudgetedGrants(asked.Grant) {
		views[view.Grant.Name] = view
		if asked.Only == nil || asked.Only.Grant == view.Grant.Name {
			grants = append(grants, view.Grant)
		}
	}
	if len(views) == 0 && asked.Grant != "" {
		return nil, access.NoSuchGrant(asked.Grant)
	}
	uses, err := q.Of(ctx, grants)
	if err != nil {
		return nil, err
	}
	uses = slices.DeleteFunc(uses, func(use BudgetUse) bool {
		return !views[use.Grant].Shows(use.Budget, use.Subject) || asked.Only != nil && *asked.Only != use.Window.Meter
	})
	if len(uses) > maxBudgetRows {
		return nil, refusal.InvalidField("grant", "the answer would have %d rows and the limit is %d; name one grant", len(uses), maxBudgetRows)
	}
	if asked.ByAgent {
		err = q.split(ctx, who, uses)
	}
	return uses, err
}

// Of reads the budgets of these grants, without asking who may see them.
func (q *Budgets) Of(ctx context.Context, grants []*authority.Grant) ([]BudgetUse, error) {
	now := q.Ledger.Now()
	windows := map[authority.Meter]authority.Charge{}
	for _, grant := range grants {
		for _, budget := range grant.Budgets {
			meter := authority.Meter{Grant: grant.Name, Budget: budget.Key()}
			windows[meter] = authority.Charge{Meter: meter, Window: budget.Window(now)}
		}
	}
	used, reserved, err := q.Ledger.Spending(ctx, slices.Collect(maps.Values(windows)))
	if err != nil {
		return nil, err
	}
	uses := budgetUses(grants, used, reserved, now)
	return oncePerPrincipal(q.Authority, uses, func(use *BudgetUse) *BudgetUse { return use }), nil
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
	total := window.Used(used[meter])
	open := window.Used(reserved[meter])
	return BudgetUse{
		Grant: meter.Grant, Budget: budget, Subject: meter.Subject,
		Spent: total - open, Reserved: open, Left: max(0, budget.Limit-total),
		Renews: budget.Renews(used[meter], max(1, total-budget.Limit+1), now),
		Window: ledger.BudgetWindow{Meter: meter, Since: window.Oldest(), Until: window.Bucket},
	}
}

// oncePerPrincipal shows a budget's meters for the ids of one principal as one row. Each of them is
// charged, so the fullest is the one that binds.
func oncePerPrincipal[Row any](present *access.Authority, rows []Row, useOf func(*Row) *BudgetUse) []Row {
	type share struct {
		grant, principal string
		budget           authority.Budget
	}
	places := map[share]int{}
	var shown []Row
	for _, row := range rows {
		use := useOf(&row)
		if use.Budget.Each != authority.EachPrincipal {
			shown = append(shown, row)
			continue
		}
		use.Subject = present.Canonical(use.Subject)
		this := share{grant: use.Grant, principal: use.Subject, budget: use.Budget}
		place, seen := places[this]
		switch {
		case !seen:
			places[this] = len(shown)
			shown = append(shown, row)
		case use.Left < useOf(&shown[place]).Left:
			shown[place] = row
		}
	}
	return shown
}
