package server_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const shapedTeam = `
principals: {lead: {kind: agent}, scout: {kind: agent}, pro: {kind: agent}, con: {kind: agent}, judge: {kind: agent}}
artefacts:
  note: {schema: {required: [text], properties: {text: {type: string}}}}
topologies:
  debate:
    opened_by: lead
    output: ruling
    limits: {time: 1h}
    routes: {doubt: {after: motion, when: artefact.text == "doubtful", wakes: audit}}
    tasks:
      motion: {by: lead, makes: note}
      audit: {by: scout, makes: note, needs: [motion]}
      pro: {by: pro, makes: note, needs: [motion]}
      con: {by: con, makes: note, needs: [motion]}
      ruling:
        by: judge
        makes: note
        needs: [audit, {task: pro, kind: contest, rounds: 2}, {task: con, kind: contest, rounds: 2}]
        gather: {partial: fail}
  study:
    opened_by: lead
    output: review
    runs_per_subject: 1
    tasks:
      plan: {by: lead, makes: note, gather: {partial: fail}}
      search: {by: scout, makes: note, needs: [{task: plan, kind: allocation, max: 2, waves: 2}]}
      review: {uses: debate, needs: [plan]}
`

func TestWavesAndADebateInASubgraphRunOnTwoReplicas(t *testing.T) {
	t.Parallel()
	const note = `{"text": "so"}`
	bed := tb.New(t, tb.Options{}, tb.File("team.yaml", shapedTeam))
	here := openRun(bed, "lead", "study", "s")
	there := here.on(bed.Start())
	for wave, slot := range []string{"1", "2"} {
		// The lease of the turn before has not lapsed, and must not keep the next turn from a claim.
		turn := must(there.as("lead").ClaimTask(t.Context(), &remitv1.ClaimTaskRequest{Topology: "study", Task: "plan"}))
		left := turn.GetInputs().GetAllowances()[0]
		if int(left.GetWaves()) != 2-wave || left.GetSchema().GetFields()["required"] == nil {
			t.Fatalf("before wave %d it may hand out %v", wave+1, left)
		}
		must(here.try("lead", "plan", &remitv1.Item{To: "search", Summary: object(note)}))
		g := must(there.as("scout").Gather(t.Context(), &remitv1.GatherRequest{Run: here.id, Task: "search", Slot: slot}))
		must(there.as("scout").Send(t.Context(), &remitv1.SendRequest{Run: here.id, Task: "search", Basis: g.GetHandle(), Items: []*remitv1.Item{{Summary: object(note)}}}))
	}
	here.do("lead", "plan", note)
	there.do("lead", "review.motion", `{"text": "doubtful"}`)
	if round := must(here.as("pro").ClaimTask(t.Context(), &remitv1.ClaimTaskRequest{Topology: "study", Task: "review.pro"})); round.GetTask() != "review.pro@1" {
		t.Fatalf("the contestant claimed %v", round)
	}
	entry := &remitv1.GetArtefactRequest{Handle: here.do("pro", "review.pro@1", note)}
	_, err := there.as("con").GetArtefact(t.Context(), entry)
	tb.Refused(t, err, codes.NotFound, "ARTEFACT_NOT_FOUND")
	there.do("con", "review.con@1", note)
	must(here.as("con").GetArtefact(t.Context(), entry))
	here.do("pro", "review.pro", note)
	there.do("con", "review.con", note)
	here.do("scout", "review.audit", note)
	there.do("judge", "review", note)

	run := must(here.as("lead").GetRun(t.Context(), &remitv1.GetRunRequest{Run: here.id}))
	if run.GetState() != remitv1.RunState_RUN_STATE_DONE || run.GetTasks()[0].GetWaves() != 2 || run.GetSubgraphs()[0].GetDeadline() == nil {
		t.Errorf("the run is %v", run)
	}
	bed.Verify()
}

func TestATrialLeavesTheSubjectItsRuns(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("team.yaml", shapedTeam))
	open := func(key string, without ...*remitv1.Edge) (*remitv1.OpenRunResponse, error) {
		return bed.As("lead").Exchange.OpenRun(t.Context(), &remitv1.OpenRunRequest{Topology: "study", Subject: "s", IdempotencyKey: key, Without: without})
	}
	_, err := open("trial", &remitv1.Edge{FromTask: "review", ToTask: "plan"})
	tb.Refused(t, err, codes.InvalidArgument, "UNKNOWN_EDGE")
	edge := &remitv1.Edge{FromTask: "plan", ToTask: "review.motion"}
	trial := team{bed.Replica, must(open("trial", edge)).GetRun()}
	if trial.gather("lead", "review.motion").GetState() != remitv1.GatherState_GATHER_STATE_READY || must(open("trial", edge, edge)).GetRun() != trial.id {
		t.Error("the motion still waits for the plan, or the key gave another run")
	}
	_, err = open("trial")
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
	must(open("real"))
}
