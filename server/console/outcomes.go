package console

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// span is a stretch of time that ends with the present period.
type span struct {
	Key, Name string
	step      time.Duration
	periods   int
	layout    string
}

var spans = []span{
	{"hour", "Hour", 2 * time.Minute, 30, "15:04"},
	{"day", "24 hours", time.Hour, 24, "15:04"},
	{"week", "7 days", 6 * time.Hour, 28, "2 Jan 15:04"},
	{"month", "30 days", 24 * time.Hour, 30, "2 Jan"},
}

// series gathers the states that mean the same to someone who watches trends.
type series struct {
	Name, Class string
	states      []string
	Total       int64
}

var allSeries = []series{
	{Name: "Succeeded", Class: "good", states: []string{"SUCCEEDED"}},
	{Name: "Waiting or under way", Class: "busy", states: []string{"AWAITING_APPROVAL", "APPROVED", "EXECUTING", "PROCESSING"}},
	{Name: "Unknown or escalated", Class: "warn", states: []string{"UNKNOWN", "ESCALATED"}},
	{Name: "Failed", Class: "bad", states: []string{"FAILED"}},
	{Name: "Denied or rejected", Class: "stopped", states: []string{"DENIED", "REJECTED"}},
	{Name: "Duplicate, expired or cancelled", Class: "quiet", states: []string{"DUPLICATE", "EXPIRED", "CANCELLED"}},
}

type column struct {
	Label    string
	Counts   []int64
	Total    int64
	Segments []segment
}

type outcomesData struct {
	Spans   []span
	Span    span
	Action  string
	Series  []series
	Columns []column
	// Ticks label the first, the middle and the last column.
	Ticks []string
	Top   int64
}

func (c *console) outcomes(v *visit) (page, error) {
	query := v.URL.Query()
	data := outcomesData{Spans: spans, Span: spans[1], Action: strings.TrimSpace(query.Get("action")), Series: slices.Clone(allSeries)}
	if i := slices.IndexFunc(spans, func(s span) bool { return s.Key == query.Get("span") }); i >= 0 {
		data.Span = spans[i]
	}
	s := data.Span
	since := time.Now().UTC().Truncate(s.step).Add(-s.step * time.Duration(s.periods-1))
	found, err := c.review.CountOutcomes(v.Context(), &remitv1.CountOutcomesRequest{
		Since: timestamppb.New(since), Step: durationpb.New(s.step), Periods: int32(s.periods), Action: data.Action,
	})
	for i := range s.periods {
		data.Columns = append(data.Columns, column{Label: since.Add(s.step * time.Duration(i)).Format(s.layout), Counts: make([]int64, len(allSeries))})
	}
	data.Ticks = []string{data.Columns[0].Label, data.Columns[s.periods/2].Label, data.Columns[s.periods-1].Label}
	data.fill(found.GetCounts())
	return page{template: "outcomes", Title: "Outcomes", Section: "Outcomes", Source: v.here("/outcomes"), Every: seldom, Data: data}, err
}

func (d *outcomesData) fill(counts []*remitv1.OutcomeCount) {
	var classes []string
	for i, s := range d.Series {
		classes = append(classes, s.Class)
		for _, count := range counts {
			if column := &d.Columns[count.GetPeriod()]; slices.Contains(s.states, stateName(count.GetState())) {
				column.Counts[i] += count.GetIntents()
				column.Total += count.GetIntents()
				d.Series[i].Total += count.GetIntents()
				d.Top = max(d.Top, column.Total)
			}
		}
	}
	for i, column := range d.Columns {
		d.Columns[i].Segments = stack(classes, column.Counts, float64(d.Top))
	}
}
