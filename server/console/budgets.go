package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// bar is a budget's present window, and what one intent would add to it.
type bar struct {
	*remitv1.BudgetUse
	Added int64
}

func impactBars(impacts []*remitv1.BudgetImpact) (bars []bar) {
	for _, impact := range impacts {
		bars = append(bars, bar{BudgetUse: impact.GetUse(), Added: impact.GetAmount()})
	}
	return bars
}

// Name is the grant's own or, since that of a delegated one is made up, its holder's.
func (b bar) Name() string {
	if b.GetDelegatedBy() != "" {
		return b.GetHolder()
	}
	return b.GetGrant()
}

// Limit is an amount or a count.
func (b bar) Limit() int64 { return b.GetBudget().GetAmount() + b.GetBudget().GetCount() }

// Quantity writes so much of what the budget counts.
func (b bar) Quantity(n int64) string {
	budget := b.GetBudget()
	if budget.GetUnit() == "" {
		return number(n)
	}
	return client.FormatAmount(&n, budget.GetUnit(), budget.Decimals)
}

// After is what the intent would leave.
func (b bar) After() int64 { return max(0, b.GetLeft()-b.Added) }

// Over is how far past the limit the budget would be.
func (b bar) Over() int64 { return max(0, b.GetSpent()+b.GetReserved()-b.Limit()+b.Added) }

func (b bar) taken() float64 {
	return float64(b.GetSpent()) + float64(b.GetReserved()) + float64(b.Added)
}

func (b bar) fullness() float64 { return b.taken() / max(1, float64(b.Limit())) }

// segment is a part of a bar or a column, in percent of its length.
type segment struct{ Class, Start, Length string }

// Segments lays out spent, reserved and added.
func (b bar) Segments() []segment {
	return stack([]string{"spent", "reserved", "added"}, []int64{b.GetSpent(), b.GetReserved(), b.Added}, max(b.taken(), float64(b.Limit())))
}

func stack(classes []string, values []int64, whole float64) (segments []segment) {
	// What is there at all stays in sight.
	const least = 0.6
	start := 0.0
	for i, value := range values {
		if value > 0 {
			length := max(least, 100*float64(value)/whole)
			segments = append(segments, segment{classes[i], fmt.Sprintf("%.2f%%", min(start, 100-length)), fmt.Sprintf("%.2f%%", length)})
			start += length
		}
	}
	return segments
}

const maxBars = 200

// SplitLink leads to the budget's split by agent. grant is that of the page's own query.
func (b bar) SplitLink(grant string) string {
	query := url.Values{"budget": {budgetKey(b.GetWindow())}}
	if grant != "" {
		query.Set("grant", grant)
	}
	return "/budgets?" + query.Encode()
}

// IntentsLink leads to what the budget counts of one proposer, or of all.
func (b bar) IntentsLink(proposer string) string {
	return searchLink("budget", budgetKey(b.GetWindow()), "proposer", proposer)
}

type budgetsData struct {
	Bars  []bar
	All   int
	Grant string
	// Split says that the page has one budget, by agent.
	Split bool
}

func (c *console) budgets(v *visit) (page, error) {
	f := filter{query: v.URL.Query()}
	request := &remitv1.GetBudgetsRequest{Grant: f.text("grant"), Only: f.budget()}
	request.ByAgent = request.GetOnly() != nil
	if f.err != nil {
		return page{}, f.err
	}
	p := page{template: "budgets", Title: "Budgets", Section: "Budgets", Source: v.here("/budgets"), Every: often}
	if request.GetByAgent() {
		p.Every = seldom
	}
	found, err := c.authority.GetBudgets(v.Context(), request)
	if status.Code(err) == codes.FailedPrecondition { // just after an upgrade, the split is not ready
		_, p.Problem = explain(err)
		request.ByAgent = false
		found, err = c.authority.GetBudgets(v.Context(), request)
	}
	var bars []bar
	for _, use := range found.GetBudgets() {
		bars = append(bars, bar{BudgetUse: use})
	}
	if err == nil && v.team() != "" {
		bars, err = c.barsOfTeam(v, bars)
	}
	if request.GetOnly() == nil {
		p.Teams = v.teamChoices(v.overseenTeams())
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.fullness(), a.fullness()) })
	p.Data = budgetsData{Bars: bars[:min(len(bars), maxBars)], All: len(bars), Grant: request.GetGrant(), Split: request.GetOnly() != nil}
	return p, err
}

// maxGrantPages bounds how many of a team's grants are looked through for their budgets.
const maxGrantPages = 10

// barsOfTeam keeps the budgets of the grants that cover some of the chosen team's actions.
func (c *console) barsOfTeam(v *visit, bars []bar) ([]bar, error) {
	request := &remitv1.ListGrantsRequest{Action: actionsOf(v.team(), ""), PageSize: maxAPIPage}
	covers := map[string]bool{}
	for range maxGrantPages {
		found, err := c.authority.ListGrants(v.Context(), request)
		if err != nil {
			return nil, err
		}
		for _, g := range found.GetGrants() {
			covers[g.GetName()] = true
		}
		if found.GetNextPageToken() == "" {
			return slices.DeleteFunc(bars, func(b bar) bool { return !covers[b.GetGrant()] }), nil
		}
		request.PageToken = found.GetNextPageToken()
	}
	return nil, invalid("the team has too many grants to pick its budgets out; open one grant's from Authority")
}
