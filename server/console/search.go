package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type searchData struct {
	Query url.Values
	searchForm
	States, Fields []choice
	Intents        []*remitv1.Intent
	Totals         *remitv1.Totals
	// BudgetName is empty if the reader may not see the form's budget, or it has ended.
	BudgetName string
	// Filtered says that some filter is set, and Narrowed that one of those which are folded away is.
	Filtered, Narrowed bool
	// SeesOthers says that some grant shows the reader intents that are not their own.
	SeesOthers bool
	// Inspects are the teams of which the reader sees every intent. SeesAll says that none that matches is hidden.
	Inspects []string
	SeesAll  bool
}

// choice is one option of a select.
type choice struct {
	Value, Name string
	Chosen      bool
}

var (
	foldedFilters = strings.Fields("field action resource principal proposer approver least most min max unit id")
	openFilters   = strings.Fields("q team state by since until period budget")
)

// formLabels puts the form's words in place of the API's.
var formLabels = strings.NewReplacer("at_least:", "At least:", "at_most:", "At most:")

func (c *console) search(v *visit) (page, error) {
	query := v.URL.Query()
	isSet := func(name string) bool { return query.Get(name) != "" }
	form, err := readSearchForm(query)
	var found *remitv1.ListIntentsResponse
	if err == nil {
		found, err = c.find(v, form, v.pageToken(), pageSize, form.counting)
	}
	p := page{template: "search", Title: "Search", Section: "Search", Next: v.nextPage("/search", found.GetNextPageToken())}
	if err != nil {
		p.status, p.Problem = explain(err)
		p.Problem = formLabels.Replace(p.Problem)
	} else if form.counting == remitv1.Counting_COUNTING_QUICK { // a full count is too much work to repeat unasked
		p.Source = v.here("/search")
		p.Every = seldom
	}
	narrowed := slices.ContainsFunc(foldedFilters, isSet)
	p.Teams = v.teamChoices(v.overseenTeams())
	p.Data = searchData{
		Query: query, searchForm: form, Intents: found.GetIntents(), Totals: found.GetTotals(),
		BudgetName: c.budgetName(v, form.Budget),
		States:     choices(stateNames(), strings.ToUpper(query.Get("state")), statesInWords),
		Fields:     choices(found.GetFieldNames(), query.Get("field"), words),
		Filtered:   narrowed || slices.ContainsFunc(openFilters, isSet), Narrowed: narrowed,
		SeesOthers: v.holds("inspect", "approve", "resolve", "execute", "compensate"),
		Inspects:   v.inspectedTeams(), SeesAll: v.caller.GetInspectsAll() || slices.Contains(v.inspectedTeams(), v.team()),
	}
	return p, nil
}

// find reads a page of what the form asks for. An id stands for itself, whatever else is set.
func (c *console) find(v *visit, form searchForm, pageToken string, size int32, counting remitv1.Counting) (*remitv1.ListIntentsResponse, error) {
	if form.id != "" {
		found, err := c.intents.GetIntent(v.Context(), &remitv1.GetIntentRequest{IntentId: form.id})
		if err != nil {
			return nil, err
		}
		return &remitv1.ListIntentsResponse{Intents: []*remitv1.Intent{found.GetIntent()}}, nil
	}
	form.request.PageToken = pageToken
	form.request.PageSize = size
	form.request.Counting = counting
	return c.intents.ListIntents(v.Context(), form.request)
}

func (c *console) budgetName(v *visit, w *remitv1.BudgetWindow) string {
	if w == nil {
		return ""
	}
	found, _ := c.authority.GetBudgets(v.Context(), &remitv1.GetBudgetsRequest{Only: w}) // the search is right without the name
	if len(found.GetBudgets()) == 0 {
		return ""
	}
	return bar{BudgetUse: found.GetBudgets()[0]}.Name()
}

// choices always has what is chosen, so that sending the form again changes nothing.
func choices(values []string, chosen string, name func(string) string) (list []choice) {
	if chosen != "" && !slices.Contains(values, chosen) {
		values = append(slices.Clip(values), chosen)
	}
	for _, value := range values {
		list = append(list, choice{Value: value, Name: name(value), Chosen: value == chosen})
	}
	return list
}

func stateNames() (names []string) {
	for state := remitv1.State(1); int(state) < len(remitv1.State_name); state++ {
		names = append(names, stateName(state))
	}
	return names
}

func statesInWords(list string) string { return words(strings.ReplaceAll(list, ",", " or ")) }

// Local writes a time in the search's zone.
func (d searchData) Local(t *timestamppb.Timestamp) string {
	return t.AsTime().In(cmp.Or(d.Zone, time.UTC)).Format("2 Jan 2006, 15:04:05 MST")
}

// Count writes a number of intents.
func (searchData) Count(n int64) string {
	if n == 1 {
		return "1 intent"
	}
	return number(n) + " intents"
}

// outcomeTotal is one kind of outcome, with its amount in each unit.
type outcomeTotal struct {
	Name, Class string
	Intents     int64
	Amounts     []string
}

// Sums sets the totals out by outcome. It leaves out the outcomes that nothing had.
func (d searchData) Sums() []outcomeTotal {
	sums := []outcomeTotal{{Name: "Took effect", Class: "good"}, {Name: "Not final", Class: "busy"}, {Name: "No effect", Class: "quiet"}}
	for _, unit := range d.Totals.GetUnits() {
		for i, sum := range []*remitv1.Sum{unit.GetTookEffect(), unit.GetOpen(), unit.GetNoEffect()} {
			sums[i].Intents += sum.GetIntents()
			if sum.GetIntents() > 0 && unit.GetUnit() != "" {
				sums[i].Amounts = append(sums[i].Amounts, client.FormatAmount(&sum.Amount, unit.GetUnit(), unit.Decimals))
			}
		}
	}
	return slices.DeleteFunc(sums, func(s outcomeTotal) bool { return s.Intents == 0 })
}
