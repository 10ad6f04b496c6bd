package console

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/zones"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// searchForm is what the search form asks for.
type searchForm struct {
	request  *remitv1.ListIntentsRequest
	id       string
	counting remitv1.Counting
	Zone     *time.Location
	// Budget, From and Before come from a link on another page. The form shows each as a box that is ticked.
	Budget       *remitv1.BudgetWindow
	From, Before *timestamppb.Timestamp
}

// readSearchForm gives what it could read beside an error, so that the form can be shown again.
func readSearchForm(query url.Values) (searchForm, error) {
	f := filter{query: query}
	form := searchForm{id: f.text("id"), counting: remitv1.Counting_COUNTING_QUICK, Zone: f.zone(), Budget: f.budget()}
	form.From, form.Before = f.period()
	if f.text("count") == "all" {
		form.counting = remitv1.Counting_COUNTING_ALL
	}
	r := &remitv1.ListIntentsRequest{
		Text: f.text("q"), States: f.states(), Action: actionsOf(f.text("team"), f.text("action")), Resource: f.text("resource"),
		Principal: f.text("principal"), Proposer: f.text("proposer"), Approver: f.text("approver"), Budget: form.Budget,
		ByEffect: f.byEffect(), Since: f.day("since", 0, form.Zone), Until: f.day("until", 1, form.Zone),
		MinAmount: f.amount("min"), MaxAmount: f.amount("max"), AtLeast: f.text("least"), AtMost: f.text("most"), Unit: f.text("unit"),
	}
	if ids.IsIntent(r.GetText()) {
		form.id = r.GetText()
	}
	if r.GetText() != "" {
		r.Field = f.text("field")
	}
	if r.Since != nil && r.Until != nil && !r.GetSince().AsTime().Before(r.GetUntil().AsTime()) {
		f.refuse("the last day is before the first")
	}
	if r.GetAtLeast()+r.GetAtMost() != "" && r.GetUnit() == "" {
		f.refuse("an amount needs its unit, such as EUR")
	}
	if form.From != nil && (r.Since == nil || form.From.AsTime().After(r.GetSince().AsTime())) {
		r.Since = form.From
	}
	if form.Before != nil && (r.Until == nil || form.Before.AsTime().Before(r.GetUntil().AsTime())) {
		r.Until = form.Before
	}
	form.request = r
	return form, f.err
}

// searchLink leads to a search with these keys and values. It leaves out the empty ones.
func searchLink(pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return "/search?" + query.Encode()
}

// filter reads a form of filters, and keeps the first thing that is wrong with it.
type filter struct {
	query url.Values
	err   error
}

func (f *filter) refuse(format string, args ...any) { f.err = cmp.Or(f.err, invalid(format, args...)) }

func (f *filter) text(name string) string {
	return strings.ToValidUTF8(strings.TrimSpace(f.query.Get(name)), "\uFFFD")
}

func (f *filter) states() (states []remitv1.State) {
	if f.text("state") == "" {
		return nil
	}
	for name := range strings.SplitSeq(f.text("state"), ",") {
		state := remitv1.State_value["STATE_"+strings.ToUpper(name)]
		if state == 0 {
			f.refuse("there is no state %.40q", name)
		}
		states = append(states, remitv1.State(state))
	}
	return states
}

func (f *filter) byEffect() bool {
	by := f.text("by")
	if by != "" && by != "effect" {
		f.refuse("a search cannot go by %.40q; it goes by the proposal, or by the effect", by)
	}
	return by == "effect"
}

func (f *filter) zone() *time.Location {
	zone, err := zones.Load(f.text("zone"))
	if err != nil {
		f.refuse("%v", err)
		return time.UTC
	}
	return zone
}

// day is the start of the day so many after the one that was given.
func (f *filter) day(name string, after int, zone *time.Location) *timestamppb.Timestamp {
	if f.text(name) == "" {
		return nil
	}
	day, err := time.Parse(time.DateOnly, f.text(name))
	if err != nil {
		f.refuse("%.40q is not a day; write one such as 2030-01-31", f.text(name))
	}
	return timestamppb.New(zones.StartOf(day.AddDate(0, 0, after), zone))
}

func (f *filter) amount(name string) *int64 {
	if f.text(name) == "" {
		return nil
	}
	amount, err := money.ParseMinor(strings.ReplaceAll(f.text(name), " ", ""))
	if err != nil {
		f.refuse("%.40q is not an amount; %v", f.text(name), err)
	}
	return &amount
}

// periodKey writes two moments as one value of a query.
func periodKey(from, to time.Time) string {
	return from.UTC().Format(time.RFC3339Nano) + "/" + to.UTC().Format(time.RFC3339Nano)
}

func (f *filter) period() (from, before *timestamppb.Timestamp) {
	if f.text("period") == "" {
		return nil, nil
	}
	first, second, _ := strings.Cut(f.text("period"), "/")
	start, startErr := time.Parse(time.RFC3339, first)
	end, endErr := time.Parse(time.RFC3339, second)
	if startErr != nil || endErr != nil {
		f.refuse("the link that led here is damaged: %.60q is not a stretch of time", f.text("period"))
		return nil, nil
	}
	return timestamppb.New(start), timestamppb.New(end)
}

// budgetKey writes a budget's window as one value of a query.
func budgetKey(w *remitv1.BudgetWindow) string {
	encoded, _ := proto.Marshal(w) // it came in a message, so it can go in one
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func (f *filter) budget() *remitv1.BudgetWindow {
	if f.text("budget") == "" {
		return nil
	}
	w := &remitv1.BudgetWindow{}
	encoded, err := base64.RawURLEncoding.DecodeString(f.text("budget"))
	if err != nil || proto.Unmarshal(encoded, w) != nil {
		f.refuse("the link that led here is damaged: it names no budget")
		return nil
	}
	return w
}
