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
}

var allSeries = []series{
	{Name: "Succeeded", Class: "good", states: []string{"SUCCEEDED"}},
	{Name: "Waiting or under way", Class: "busy", states: []string{"AWAITING_APPROVAL", "APPROVED", "EXECUTING", "PROCESSING"}},
	{Name: "Unknown or escalated", Class: "warn", states: []string{"UNKNOWN", "ESCALATED"}},
	{Name: "Failed", Class: "bad", states: []string{"FAILED"}},
	{Name: "Denied or rejected", Class: "stopped", states: []string{"DENIED", "REJECTED"}},
	{Name: "Duplicate, expired or cancelled", Class: "quiet", states: []string{"DUPLICATE", "EXPIRED", "CANCELLED"}},
}

// outcomeRow is the intents of a period, of an agent or of the whole span, with a cell for each series.
type outcomeRow struct {
	Label, Link string
	Cells       []outcomeCell
	Total       int64
	Segments    []segment
}

type outcomeCell struct {
	Intents int64
	Link    string
}

// maxAgentRows keeps the page short. The agent filter reaches the others.
const maxAgentRows = 100

type outcomesData struct {
	Spans                  []span
	Span                   span
	Team, Action, Proposer string
	Series                 []series
	All                    outcomeRow
	Columns, Agents        []outcomeRow
	// Others is how many intents are in no agent's row.
	Others int64
	// Ticks label the first, the middle and the last column.
	Ticks []string
	Top   int64
}

func (c *console) outcomes(v *visit) (page, error) {
	f := filter{query: v.URL.Query()}
	data := outcomesData{Spans: spans, Span: spans[1], Team: v.team(), Action: f.text("action"), Proposer: f.text("proposer"), Series: allSeries}
	if i := slices.IndexFunc(spans, func(s span) bool { return s.Key == f.text("span") }); i >= 0 {
		data.Span = spans[i]
	}
	s := data.Span
	since := time.Now().UTC().Truncate(s.step).Add(-s.step * time.Duration(s.periods-1))
	found, err := c.review.CountOutcomes(v.Context(), &remitv1.CountOutcomesRequest{
		Since: timestamppb.New(since), Step: durationpb.New(s.step), Periods: int32(s.periods),
		Action: actionsOf(data.Team, data.Action), Proposer: data.Proposer, ByAgent: true,
	})
	data.fill(since, found)
	return page{
		template: "outcomes", Title: "Outcomes", Section: "Outcomes", Source: v.here("/outcomes"), Every: seldom,
		Teams: v.teamChoices(v.inspectedTeams()), Data: data,
	}, err
}

func (d *outcomesData) fill(since time.Time, found *remitv1.CountOutcomesResponse) {
	s := d.Span
	whole := periodKey(since, since.Add(s.step*time.Duration(s.periods)))
	d.All = d.row("", whole, d.Proposer, found.GetCounts())
	d.Others = d.All.Total
	for _, agent := range found.GetAgents()[:min(len(found.GetAgents()), maxAgentRows)] {
		row := d.row(agent.GetProposer(), whole, agent.GetProposer(), agent.GetCounts())
		d.Agents = append(d.Agents, row)
		d.Others -= row.Total
	}
	byPeriod := map[int][]*remitv1.OutcomeCount{}
	for _, count := range found.GetCounts() {
		byPeriod[int(count.GetPeriod())] = append(byPeriod[int(count.GetPeriod())], count)
	}
	for i := range s.periods {
		from := since.Add(s.step * time.Duration(i))
		column := d.row(from.Format(s.layout), periodKey(from, from.Add(s.step)), d.Proposer, byPeriod[i])
		d.Columns = append(d.Columns, column)
		d.Top = max(d.Top, column.Total)
	}
	for i := range d.Columns {
		d.Columns[i].layOut(d.Top)
	}
	d.Ticks = []string{d.Columns[0].Label, d.Columns[s.periods/2].Label, d.Columns[s.periods-1].Label}
}

// row adds up some counts, and links each number to a search with the filters that it was counted by.
func (d *outcomesData) row(label, period, proposer string, counts []*remitv1.OutcomeCount) outcomeRow {
	link := func(states []string) string {
		return searchLink("period", period, "team", d.Team, "action", d.Action, "proposer", proposer, "state", strings.Join(states, ","))
	}
	row := outcomeRow{Label: label, Link: link(nil)}
	for _, s := range allSeries {
		cell := outcomeCell{Link: link(s.states)}
		for _, count := range counts {
			if slices.Contains(s.states, stateName(count.GetState())) {
				cell.Intents += count.GetIntents()
			}
		}
		row.Cells = append(row.Cells, cell)
		row.Total += cell.Intents
	}
	return row
}

func (r *outcomeRow) layOut(top int64) {
	var classes []string
	var values []int64
	for i, cell := range r.Cells {
		classes = append(classes, allSeries[i].Class)
		values = append(values, cell.Intents)
	}
	r.Segments = stack(classes, values, float64(top))
}
