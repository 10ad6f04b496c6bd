package console

import (
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// runsPerPage is small, because each run is loaded whole.
const runsPerPage = 20

var runStates = []string{"open", "done", "failed", "halted", "cancelled"}

type runsData struct {
	Runs                           []*remitv1.RunSummary
	States                         []string
	Team, Topology, State, Subject string
}

func (c *console) runs(v *visit) (page, error) {
	f := filter{query: v.URL.Query()}
	data := runsData{States: runStates, Team: v.team(), Topology: f.text("topology"), State: strings.ToLower(f.text("state")), Subject: f.text("subject")}
	if data.State != "" && !slices.Contains(runStates, data.State) {
		return page{}, invalid("there is no state %.40q of a run", data.State)
	}
	found, err := c.review.ListRuns(v.Context(), &remitv1.ListRunsRequest{
		PageSize: runsPerPage, PageToken: v.pageToken(), Topology: data.Topology, Subject: data.Subject,
		State: remitv1.RunState(remitv1.RunState_value["RUN_STATE_"+strings.ToUpper(data.State)]),
	})
	data.Runs = slices.DeleteFunc(found.GetRuns(), func(r *remitv1.RunSummary) bool { return !belongsTo(data.Team, r.GetTopology()) })
	return page{
		template: "runs", Title: "Runs", Section: "Runs", Source: v.here("/runs"), Every: seldom,
		Next: v.nextPage("/runs", found.GetNextPageToken()), Teams: v.teamChoices(v.overseenTeams()), Data: data,
	}, err
}

func runPath(id string) string { return "/runs/" + url.PathEscape(id) }

type runData struct {
	*remitv1.GetRunResponse
	Review   *remitv1.ReviewRunResponse
	Pictures []*remitv1.Picture
	Rows     []taskRow
	// BundleLink leads to the files that declare its topology.
	BundleLink string
}

// taskRow is a task, or one slot of it, on its run's page.
type taskRow struct {
	*remitv1.TaskStatus
	// DebateRound of DebateRounds is set for a contestant in a debate.
	DebateRound, DebateRounds int
	// Live says that it can be done now, and Mine that the viewer is among those who could.
	Live, Mine bool
}

func (c *console) run(v *visit) (page, error) {
	id := v.PathValue("id")
	run, err := c.exchange.GetRun(v.Context(), &remitv1.GetRunRequest{Run: id})
	if status.Code(err) == codes.NotFound {
		// Whoever may administer or freeze can cancel a run that they may not see.
		return c.cancellation(v)
	}
	if err != nil {
		return page{}, err
	}
	reviewed, err := c.review.ReviewRun(v.Context(), &remitv1.ReviewRunRequest{Run: id, PageSize: pageSize, PageToken: v.pageToken()})
	if err != nil {
		return page{}, err
	}
	drawn, err := c.review.DrawRun(v.Context(), &remitv1.DrawRunRequest{Run: id})
	return page{
		template: "run", Title: "Run", Section: "Runs", Source: v.here(runPath(id)), Every: often,
		Next: v.nextPage(runPath(id), reviewed.GetNextPageToken()),
		Data: runData{run, reviewed, drawn.GetPictures(), taskRows(run, v.caller.GetPrincipal()), v.bundleOf(run.GetTopology(), run.GetBundle())},
	}, err
}

func taskRows(run *remitv1.GetRunResponse, viewer string) []taskRow {
	// The last round of a debate has the contestant's plain name.
	earlierRounds := map[string]int{}
	for _, task := range run.GetTasks() {
		contestant, round := debateRound(task.GetTask())
		earlierRounds[contestant] = max(earlierRounds[contestant], round)
	}
	var rows []taskRow
	for _, task := range run.GetTasks() {
		row := taskRow{TaskStatus: task, Live: run.GetState() == remitv1.RunState_RUN_STATE_OPEN && task.GetState() == "ready"}
		row.Mine = row.Live && task.GetEffect() == "" && slices.Contains(task.GetOwners(), viewer)
		if contestant, round := debateRound(task.GetTask()); earlierRounds[contestant] > 0 {
			row.DebateRounds = earlierRounds[contestant] + 1
			row.DebateRound = round
			if round == 0 {
				row.DebateRound = row.DebateRounds
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// Subgraph is nil for one that has not started.
func (d runData) Subgraph(name string) *remitv1.SubgraphStatus {
	i := slices.IndexFunc(d.GetSubgraphs(), func(s *remitv1.SubgraphStatus) bool { return s.GetName() == name })
	if i < 0 {
		return nil
	}
	return d.GetSubgraphs()[i]
}

// MoreIntents says that the API may have stopped counting those that cite the run.
func (d runData) MoreIntents() bool { return len(d.GetIntents()) >= maxAPIPage }

func limitsText(l *remitv1.RunLimits) string {
	var limits []string
	if l.GetMessages() > 0 {
		limits = append(limits, number(l.GetMessages())+" messages")
	}
	if l.GetTokens() > 0 {
		limits = append(limits, number(l.GetTokens())+" tokens")
	}
	if l.GetTime() != nil {
		limits = append(limits, durationText(l.GetTime()))
	}
	if limits == nil {
		return "none of its own"
	}
	return strings.Join(limits, ", ")
}
