package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/zones"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// searchFlags are the filters that only a server can apply.
type searchFlags struct {
	filters
	text, field, proposer string
	atLeast, atMost       string
	byEffect              bool
	zone                  zone
	budget                string
	budgetRow             uint
}

func (f *searchFlags) addFlags(cmd *cobra.Command) {
	f.filters.addFlags(cmd, "proposed")
	flags := cmd.Flags()
	flags.StringVar(&f.text, "find", "", "only with these `words`, or parts of words, in a declared field such as the payee")
	flags.StringVar(&f.field, "field", "", "let --find look only in the field of this `name`")
	flags.StringVar(&f.proposer, "proposer", "", "only proposed by exactly this `principal`, without its sub-agents")
	flags.StringVar(&f.atLeast, "at-least", "", "only with at least this `amount` of --unit, such as 25.00")
	flags.StringVar(&f.atMost, "at-most", "", "only with at most this `amount` of --unit")
	flags.BoolVar(&f.byEffect, "by-effect", false, "only those that took effect; --since, --until and the order go by when they did")
	flags.Var(&f.zone, "zone", "read days and write times in this time zone, such as Europe/Berlin (default UTC)")
	flags.StringVar(&f.budget, "budget", "", "only what the budget of this `grant` counts now")
	flags.UintVar(&f.budgetRow, "budget-row", 0, "the `number` of the grant's row in remit grant budgets, if it has several")
	cmd.MarkFlagsMutuallyExclusive("at-least", "min-amount")
	cmd.MarkFlagsMutuallyExclusive("at-most", "max-amount")
}

func (f *searchFlags) request(ctx context.Context, s *session) (*remitv1.ListIntentsRequest, error) {
	f.since.placeIn(f.zone.location())
	f.until.placeIn(f.zone.location())
	if err := f.check(s.cmd); err != nil {
		return nil, err
	}
	if err := refuseEmpty(s.cmd, "find", "field", "proposer", "at-least", "at-most", "budget"); err != nil {
		return nil, err
	}
	switch {
	case f.field != "" && f.text == "":
		return nil, usagef("--field needs --find")
	case f.atLeast+f.atMost != "" && f.unit == "":
		return nil, usagef("--at-least and --at-most need --unit")
	case f.budgetRow > 0 && f.budget == "":
		return nil, usagef("--budget-row needs --budget")
	}
	window, err := f.window(ctx, s)
	return &remitv1.ListIntentsRequest{
		States: f.states, Action: f.action, Resource: f.resource, Principal: f.principal, Approver: f.approver, Proposer: f.proposer,
		Since: f.since.at, Until: f.until.at, ByEffect: f.byEffect, Text: f.text, Field: f.field, Budget: window,
		MinAmount: f.least.amount, MaxAmount: f.most.amount, AtLeast: f.atLeast, AtMost: f.atMost, Unit: f.unit,
	}, err
}

// window is nil without --budget.
func (f *searchFlags) window(ctx context.Context, s *session) (window *remitv1.BudgetWindow, err error) {
	if f.budget == "" {
		return window, nil
	}
	// Someone who holds a delegated grant sees the budgets above it only among all of theirs.
	found, err := s.Authority.GetBudgets(ctx, &remitv1.GetBudgetsRequest{Grant: f.budget})
	if err != nil {
		found, err = s.Authority.GetBudgets(ctx, &remitv1.GetBudgetsRequest{})
	}
	rows := slices.DeleteFunc(found.GetBudgets(), func(u *remitv1.BudgetUse) bool { return u.GetGrant() != f.budget })
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, usagef("there is no grant %q with a budget that you may see; `remit grant budgets` lists them", f.budget)
	case f.budgetRow > uint(len(rows)), f.budgetRow == 0 && len(rows) > 1:
		return nil, usagef("%s has %s in `remit grant budgets`; choose one with --budget-row, from 1", f.budget, counted(len(rows), "row"))
	}
	return rows[max(f.budgetRow, 1)-1].GetWindow(), nil
}

// zone is a flag for a time zone.
type zone struct{ chosen *time.Location }

func (z *zone) Type() string { return "zone" }

func (z *zone) String() string {
	if z.chosen == nil {
		return ""
	}
	return z.chosen.String()
}

func (z *zone) Set(name string) (err error) {
	z.chosen, err = zones.Load(name)
	return err
}

func (z *zone) location() *time.Location {
	if z.chosen == nil {
		return time.UTC
	}
	return z.chosen
}
