package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/money"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func budgetsCommand() *cobra.Command {
	var byAgent bool
	cmd := remote(&cobra.Command{
		Use:     "budgets [GRANT]",
		Short:   "Show what is spent, reserved and left",
		Example: "  remit grant budgets --as payer\n  remit grant budgets pay-invoices --by-agent --as auditor",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		response, err := s.Authority.GetBudgets(ctx, &remitv1.GetBudgetsRequest{Grant: cmp.Or(args...), ByAgent: byAgent})
		if err != nil {
			return err
		}
		s.show(response, func() {
			header := []string{"GRANT", "BUDGET", "SPENT", "RESERVED", "LEFT", "RENEWS", "HOLDER"}
			var rows [][]string
			for _, use := range response.GetBudgets() {
				rows = append(rows, budgetRows(use)...)
			}
			list(s.printer, rows, "No budgets.", header, func(row []string) []string { return row })
		})
		return nil
	})
	cmd.Flags().BoolVar(&byAgent, "by-agent", false, "also show each agent's share")
	return cmd
}

// budgetRows gives a budget's row, and one below it for each share.
func budgetRows(u *remitv1.BudgetUse) [][]string {
	b := u.GetBudget()
	rows := [][]string{{
		u.GetGrant(), budgetText(b) + optional(u.GetSubject(), ": %s"),
		quantity(b, u.GetSpent()), quantity(b, u.GetReserved()), quantity(b, u.GetLeft()), cmp.Or(stamp(u.GetRenewsAt()), "-"), u.GetHolder(),
	}}
	for _, share := range u.GetShares() {
		by := fmt.Sprintf("  %s by %s", counted(share.GetIntents(), "intent"), share.GetProposer())
		rows = append(rows, []string{"", by, quantity(b, share.GetSpent()), quantity(b, share.GetReserved()), "", "", ""})
	}
	if rest := u.GetUnattributed(); rest > 0 {
		rows = append(rows, []string{"", "  " + quantity(b, rest) + " by others, hidden or not listed", "", "", "", "", ""})
	}
	return rows
}

// quantity writes so much of what a budget counts.
func quantity(b *remitv1.Budget, n int64) string {
	if b.GetUnit() == "" {
		return strconv.FormatInt(n, 10)
	}
	return client.FormatAmount(&n, b.GetUnit(), b.Decimals)
}

func budgetText(b *remitv1.Budget) string {
	text := quantity(b, b.GetAmount())
	if _, counts := b.GetLimit().(*remitv1.Budget_Count); counts {
		text = counted(b.GetCount(), "intent")
	}
	switch {
	case b.GetRolling() != nil:
		text += " in any " + b.GetRolling().AsDuration().String()
	case b.GetPer() == "total":
		text += " in total"
	default:
		text += " per " + b.GetPer()
	}
	if zone := b.GetZone(); zone != "UTC" {
		text += optional(zone, " in %s")
	}
	text += optional(b.GetEach(), " for each %s")
	if b.GetOver() != nil {
		text += " and then with " + requirementText(b.GetOver())
	}
	return text
}

// budgets is a flag that takes one budget each time, with the keys of a bundle's.
type budgets []*remitv1.Budget

func (b *budgets) Type() string   { return "budget" }
func (b *budgets) String() string { return joined(*b, budgetText) }

func (b *budgets) Set(text string) error {
	budget := &remitv1.Budget{}
	seen := map[string]bool{}
	for _, pair := range splitPairs(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if seen[key] {
			return fmt.Errorf("%s is given twice", key)
		}
		seen[key] = true
		if err := setBudgetKey(budget, key, value); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if seen["amount"] == seen["count"] {
		return errors.New("a budget has either amount or count")
	}
	*b = append(*b, budget)
	return nil
}

func setBudgetKey(b *remitv1.Budget, key, value string) error {
	switch key {
	case "amount":
		limit, err := money.ParseMinor(value)
		b.Limit = &remitv1.Budget_Amount{Amount: limit}
		return err
	case "count":
		limit, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return errors.New("write a whole number in plain digits")
		}
		b.Limit = &remitv1.Budget_Count{Count: limit}
	case "rolling":
		var window span
		err := window.Set(value)
		b.Rolling = window.proto()
		return err
	case "unit":
		b.Unit = value
	case "per":
		b.Per = value
	case "zone":
		b.Zone = value
	case "each":
		b.Each = value
	default:
		return errors.New("no such key; write a budget such as amount=50000,unit=EUR,per=day or count=10,rolling=1h")
	}
	return nil
}
