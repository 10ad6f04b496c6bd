package console

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/money"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type searchData struct {
	Query   url.Values
	States  []string
	Intents []*remitv1.Intent
	CSV     string
	// Narrowed says that one of the filters that are folded away is set.
	Narrowed bool
}

func (c *console) search(v *visit) (page, error) {
	query := v.URL.Query()
	query.Del("page")
	data := searchData{Query: query, CSV: "/intents.csv?" + query.Encode()}
	for state := remitv1.State(1); int(state) < len(remitv1.State_name); state++ {
		data.States = append(data.States, stateName(state))
	}
	for _, name := range strings.Fields("principal approver since until min max unit id") {
		data.Narrowed = data.Narrowed || query.Get(name) != ""
	}
	p := page{template: "search", Title: "Search", Section: "Search"}
	found, err := c.find(v, v.pageToken(), pageSize)
	if err != nil {
		p.status, p.Problem = explain(err)
	} else {
		p.Source = v.here("/search")
		p.Every = seldom
	}
	data.Intents = found.GetIntents()
	p.Next = v.nextPage("/search", found.GetNextPageToken())
	p.Data = data
	return p, nil
}

// find reads a page of what the visit's query asks for. An id stands for itself, whatever else is set.
func (c *console) find(v *visit, pageToken string, size int32) (*remitv1.ListIntentsResponse, error) {
	f := filter{query: v.URL.Query()}
	if id := f.text("id"); id != "" {
		found, err := c.intents.GetIntent(v.Context(), &remitv1.GetIntentRequest{IntentId: id})
		if err != nil {
			return nil, err
		}
		return &remitv1.ListIntentsResponse{Intents: []*remitv1.Intent{found.GetIntent()}}, nil
	}
	request := &remitv1.ListIntentsRequest{
		States: f.states(), Action: f.text("action"), Resource: f.text("resource"), Principal: f.text("principal"), Approver: f.text("approver"),
		Since: f.day("since", 0), Until: f.day("until", 1), MinAmount: f.amount("min"), MaxAmount: f.amount("max"), Unit: f.text("unit"),
		PageSize: size, PageToken: pageToken,
	}
	if request.Since != nil && request.Until != nil && !request.GetSince().AsTime().Before(request.GetUntil().AsTime()) {
		f.refuse("the last day is before the first")
	}
	if f.err != nil {
		return nil, f.err
	}
	return c.intents.ListIntents(v.Context(), request)
}

// filter reads the search form, and keeps the first thing that is wrong with it.
type filter struct {
	query url.Values
	err   error
}

func (f *filter) refuse(format string, args ...any) { f.err = cmp.Or(f.err, invalid(format, args...)) }

func (f *filter) text(name string) string {
	return strings.ToValidUTF8(strings.TrimSpace(f.query.Get(name)), "\uFFFD")
}

func (f *filter) states() []remitv1.State {
	if f.text("state") == "" {
		return nil
	}
	state := remitv1.State_value["STATE_"+strings.ToUpper(f.text("state"))]
	if state == 0 {
		f.refuse("there is no state %.40q", f.text("state"))
	}
	return []remitv1.State{remitv1.State(state)}
}

// day is the start, in UTC, of the day so many after the one that was given.
func (f *filter) day(name string, after int) *timestamppb.Timestamp {
	if f.text(name) == "" {
		return nil
	}
	day, err := time.Parse(time.DateOnly, f.text(name))
	if err != nil {
		f.refuse("%.40q is not a day; write one such as 2030-01-31", f.text(name))
	}
	return timestamppb.New(day.AddDate(0, 0, after))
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
