package console_test

import (
	"net/http"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// openHearing is a trial with a debate, a subgraph and a woken route.
func openHearing(t *testing.T, bed *tb.Bed) work {
	hearing := openWork(t, bed, "hearing", "appeal-3", &remitv1.Edge{FromTask: "motion", ToTask: "audit"})
	hearing.write("desk", "motion", "", "Pay in full")
	must(bed.As("desk").Exchange.ActivateRoute(t.Context(), &remitv1.ActivateRouteRequest{Run: hearing.run, Route: "second-opinion"}))
	return hearing
}

func TestARunsPageShowsItsShape(t *testing.T) {
	t.Parallel()
	w := openHearing(t, newOffice(t))
	dana := signedIn(t, w.Bed, "dana")
	dana.get("/runs/"+w.run).is(http.StatusOK).lacks("Cancel this run").says(
		"Halts", "This is a trial", "the edge from motion to audit", "pro@1 Ready Do it By dana Debate round 1 of 2 Due", "Debate round 2 of 2",
		"second-opinion Awake Woken by desk", "screen.lookup", "Limits: 7 messages, 2h",
	)
	dana.send(dana.get(w.path("pro%401")).formOf("send").with("result.text", "It is owed")).says("Your result is recorded")

	payout := openWork(t, w.Bed, "payout", "refund")
	dana.get("/runs/" + payout.run).says("Effect: payment.send").lacks("Do it")
	dana.get(payout.path("pay")).says("This task is an effect").lacks("Your answer")
}

func TestARunsPageHidesTheIntentsThatItsViewerMayNotSee(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	signedIn(t, s.Bed, "approver-a").get("/runs/"+s.run).says("Repay", "Awaiting approval").lacks("may not see")
	signedIn(t, s.Bed, "calculator").get("/runs/"+s.run).says("1 that you may not see is not listed").lacks("Repay", "Awaiting approval", s.evidenced.GetId())

	again := tb.Asking("expense.pay", "88-again", `{"claim": "claim-88", "to": "dana", "cents": 64200}`)
	again.Evidence = map[string]string{}
	for _, task := range must(s.As("coordinator").Exchange.GetRun(t.Context(), &remitv1.GetRunRequest{Run: s.run})).GetTasks() {
		if task.GetHandle() != "" {
			again.Evidence[task.GetTask()] = task.GetHandle()
		}
	}
	s.As("coordinator").Propose(again)
	review := s.As("auditor").Review
	first := must(review.ReviewRun(t.Context(), &remitv1.ReviewRunRequest{Run: s.run, PageSize: 1}))
	second := must(review.ReviewRun(t.Context(), &remitv1.ReviewRunRequest{Run: s.run, PageSize: 1, PageToken: first.GetNextPageToken()}))
	if first.GetIntents()[0].GetId() >= second.GetIntents()[0].GetId() || second.GetNextPageToken() != "" {
		t.Errorf("the pages are %v and %v", first, second)
	}
}

func TestCancellingAndFilteringRuns(t *testing.T) {
	t.Parallel()
	bed := newOffice(t)
	first := openClaim(t, bed, "claim-1")
	second := openWork(t, bed, "research", "tides")
	cancelPath := "/runs/" + first.run + "/cancel"

	dana := signedIn(t, bed, "dana")
	dana.get(cancelPath).says("You cannot cancel this")
	dana.post(cancelPath, "reason", "mine").is(http.StatusForbidden)
	signedIn(t, bed, "stranger").get(cancelPath).is(http.StatusNotFound)

	desk := signedIn(t, bed, "desk")
	desk.get("/runs/" + first.run).says("Cancel this run")
	form := desk.get(cancelPath).says("This cannot be undone").formOf("cancel")
	desk.send(form).is(http.StatusBadRequest).says("Say why")
	desk.send(form.with("reason", "filed twice")).says("Cancelled", "desk cancelled it", "assess Not done").lacks("Cancel this run", "Due")
	desk.send(form).is(http.StatusConflict).says("cancelled already")

	desk.get("/runs?state=cancelled").says("claim-1").lacks("tides")
	desk.get("/runs?topology=research").says("tides").lacks("claim-1")
	desk.get("/runs?subject=claim-1&state=open").says("No run matches")
	desk.get("/runs?state=lost").is(http.StatusBadRequest)

	operator := signedIn(t, bed, "operator")
	form = operator.get("/runs/" + second.run).says("No grant lets you see it").lacks("tides").formOf("cancel")
	operator.send(form.with("reason", "runaway")).is(http.StatusOK).says("It is over Cancelled")
}
