package server_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// wantRuns checks the subjects on the first page.
func wantRuns(t *testing.T, bed *tb.Bed, by string, request *remitv1.ListRunsRequest, want ...string) {
	t.Helper()
	var subjects []string
	for _, run := range must(bed.As(by).Review.ListRuns(t.Context(), request)).GetRuns() {
		subjects = append(subjects, run.GetSubject())
	}
	if !slices.Equal(subjects, want) {
		t.Errorf("%s asks for {%v} and gets %v, not %v", by, request, subjects, want)
	}
}

func (m team) cancel(t *testing.T, by string) (remitv1.RunState, error) {
	response, err := m.as(by).CancelRun(t.Context(), &remitv1.CancelRunRequest{Run: m.id, Reason: "withdrawn"})
	return response.GetState(), err
}

func (m team) erased(t *testing.T) bool {
	_, err := m.as("auditor").GetRun(t.Context(), &remitv1.GetRunRequest{Run: m.id})
	return status.Code(err) == codes.NotFound
}

func TestRunsAreListedByTopologyStateAndSubject(t *testing.T) {
	bed := poolBed(t)
	db := databaseOf(t, bed)
	openRun(bed, "boss", "job", "open")
	must(openRun(bed, "boss", "swarm", "cancelled").cancel(t, "boss"))
	late := openRun(bed, "boss", "brief", "late")
	// The answer must be true before the sweep has been.
	must(db.Exec(t.Context(), `UPDATE runs SET swept_until = 'infinity'`))
	tb.Eventually(t, "the run to halt", func() bool { return late.get("boss").GetState() == runHalted })
	for range 2 {
		for _, by := range []string{"boss", "auditor"} {
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{}, "late", "cancelled", "open")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{State: runHalted}, "late")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{State: runOpen}, "open")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{State: runCancelled, Topology: "swarm"}, "cancelled")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{Topology: "job"}, "open")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{Subject: "late"}, "late")
			wantRuns(t, bed, by, &remitv1.ListRunsRequest{Subject: "late", Topology: "job"})
		}
		wantRuns(t, bed, "ann", &remitv1.ListRunsRequest{}, "cancelled", "open")
		wantRuns(t, bed, "ann", &remitv1.ListRunsRequest{Subject: "late"})
		must(db.Exec(t.Context(), `UPDATE runs SET swept_until = DEFAULT`))
		tb.Eventually(t, "the sweep", func() bool { return rowCount(db, `SELECT count(*) FROM runs WHERE state = 'HALTED'`) == 1 })
	}
}

func TestAnApproverListsTheRunsThatItsIntentsCite(t *testing.T) {
	bed := expensesBed(t)
	bed.As("coordinator").Propose(openClaim(bed, "cited").work().proposal())
	openClaim(bed, "uncited")
	wantRuns(t, bed, "approver", &remitv1.ListRunsRequest{}, "cited")
}

func TestCancellingARunEndsItsTasksAndItsEvidence(t *testing.T) {
	bed := expensesBed(t)
	c := openClaim(bed, "c-1").work()
	in := c.approved(t)
	held := claimTask(bed.Replica, "coordinator", "reimbursement", "")
	_, err := c.cancel(t, "coordinator")
	tb.Refused(t, err, codes.PermissionDenied, "NOT_OWNER")
	other := bed.Start()
	for _, by := range []string{"intake", "operator"} {
		if state := must(c.on(other).cancel(t, by)); state != runCancelled {
			t.Fatalf("the run is %v", state)
		}
	}
	tb.Is(t, bed.As("payroll").ExecuteID(in.GetId(), tb.Patience), denied, "EVIDENCE_RUN_CLOSED")
	wantLost(t, held.extend())
	wantNothing(t, claimTask(bed.Replica, "coordinator", "reimbursement", ""))
	if n := rowCount(databaseOf(t, bed), `SELECT count(*) FROM runs WHERE narrowed = receipts`); n != 1 {
		t.Error("an attempt that was decided before the cancellation could still commit")
	}
	bed.Paid(0, 0)
	bed.Verify()
}

func TestRetentionErasesTheRunsThatNoIntentNeeds(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Files: expenses(t), Configure: func(c *server.Config) { c.Retain = time.Second }})
	open := openClaim(bed, "open")
	citable := openClaim(bed, "citable").work()
	claimTask(bed.Replica, "coordinator", "reimbursement", "").finish()
	cited := openClaim(bed, "cited").work()
	in := tb.Is(t, bed.As("coordinator").Propose(cited.proposal()), awaiting)
	must(cited.cancel(t, "intake"))
	db := databaseOf(t, bed)
	// Not even an index that says so has a run erased early.
	must(db.Exec(t.Context(), `UPDATE runs SET ended_at = '2000-01-01' WHERE id = $1`, open.id))
	for _, subject := range []string{"first", "second"} { // the second shows that the pass which erased the first is over
		idle := openClaim(bed, subject)
		must(idle.cancel(t, "intake"))
		tb.Eventually(t, "the erasure", func() bool { return idle.erased(t) })
	}
	if open.erased(t) || citable.erased(t) || cited.erased(t) {
		t.Fatal("a run that is needed has been erased")
	}
	must(bed.As("coordinator").Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: in.GetId()}))
	tb.Eventually(t, "the erasure", func() bool { return cited.erased(t) })
	wantRuns(t, bed, "auditor", &remitv1.ListRunsRequest{}, "citable", "open")
	if n := rowCount(db, `SELECT count(*) FROM runs WHERE erased AND (team IS NOT NULL OR id IN (SELECT run FROM ready_tasks))`); n != 0 {
		t.Errorf("%d erased runs are in the index", n)
	}
	bed.Verify()
}

func TestFinishingARunDoesNotShutOutWhoeverCouldWakeAReview(t *testing.T) {
	bed := expensesBed(t, screened...)
	c := openClaim(bed, "c-1").work()
	c.do("scorer", "score", aFinding)
	claimTask(bed.Replica, "coordinator", "reimbursement", "").finish()
	_, err := c.as("assessor").ActivateRoute(t.Context(), &remitv1.ActivateRouteRequest{Run: c.id, Route: "hunch"})
	tb.Refused(t, err, codes.FailedPrecondition, "RUN_CLOSED")
	if state := must(c.cancel(t, "assessor")); state != runCancelled {
		t.Errorf("the run is %v", state)
	}
}
