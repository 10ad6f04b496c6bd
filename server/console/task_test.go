package console_test

import (
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
)

func TestAPersonWithNoGrantDoesATaskFromTheInbox(t *testing.T) {
	t.Parallel()
	w := openClaim(t, newOffice(t), "claim-7")
	dana := signedIn(t, w.Bed, "dana")
	dana.get("/").says("Inbox 1", "assess: claim-7").lacks("not an approver")
	page := dana.get(w.path("assess")).says("Due", "Sent by desk", "<img src=x onerror=alert(1)>U+202E", "Is it covered?", "after the excess")
	if strings.Contains(page.body, "<img src=x") || regexp.MustCompile(`value="(true|false)" checked`).MatchString(page.body) {
		t.Error("an input became markup, or an answer was chosen in advance")
	}
	body := dana.get(html.UnescapeString(regexp.MustCompile(`/body\?[^"]*`).FindString(page.body))).is(http.StatusOK)
	if body.body != claimBody || body.header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(body.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the body came as %v: %s", body.header, body.body)
	}
	signedIn(t, w.Bed, "stranger").get(body.at).is(http.StatusNotFound)
	signedIn(t, w.Bed, "stranger").get(w.path("assess")).is(http.StatusNotFound).lacks("claim-7")
	dana.get(w.path("close")).is(http.StatusForbidden)
	if must(w.As("erin").Exchange.ClaimTask(t.Context(), &remitv1.ClaimTaskRequest{Topology: "claims"})).GetRun() != w.run {
		t.Error("looking at the task took it from a colleague")
	}
	dana.get("/tasks").says("Claimed by erin")

	const remarks = "Seen\u00a0today </textarea>"
	wrong := dana.send(page.formOf("send").with("result.cents", "1,000").with("result.rate", "12,50").with("result.garage.email", "x").with("result.remarks", remarks))
	wrong.is(http.StatusBadRequest).says("Nothing was recorded", "Choose one.", "Write a whole number", "Write digits with a point", "Fill this in.", "not a valid email", "Seen today </textarea>")
	longer := dana.send(wrong.formOf("add-result.parts").with("result.parts.0", "roof")).is(http.StatusOK).says("Parts 2").lacks("Choose one.")
	form := longer.formOf("send")
	if form.values.Get("result.cents") != "1,000" {
		t.Errorf("what was typed is lost: %v", form.values)
	}
	form.with("result.covered", "false").with("result.cents", "9007199254740991").with("result.rate", "12.50").with("result.garage.email", "")
	dana.send(form.with("result.parts.1", "glass").with("result.extra", `{"a": [1]}`)).is(http.StatusOK).says("Your result is recorded")
	if got, want := w.assessment(), `{"cents":9007199254740991,"covered":false,"extra":{"a":[1]},"parts":["roof","glass"],"rate":12.5}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	dana.get("/").says("No task waits for you").lacks("Inbox 1")
	dana.get(w.path("assess") + "?sent=console-0").says("You already did this task").lacks("is recorded")
	if refusals := w.state().GetRefusals(); len(refusals) > 0 {
		t.Errorf("the console left refusals in the run: %v", refusals)
	}
}

func TestATasksFormThatIsSentTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	w := openClaim(t, newOffice(t), "claim-7")
	dana := signedIn(t, w.Bed, "dana")
	page := dana.get(w.path("assess"))
	for _, typed := range []string{"one tab", "another"} {
		dana.send(page.formOf("fail").with("result.remarks", typed)).says("this try has failed is recorded", "ready again")
	}
	dana.send(page.formOf("abstain")).is(http.StatusConflict).says("That try has ended", "Try 2")

	form := w.assessing(dana)
	var clicks sync.WaitGroup
	for range 4 {
		tab := *dana
		clicks.Go(func() { tab.send(form).says("Your result is recorded") })
	}
	clicks.Wait()
	dana.send(form.with("result.cents", "999")).is(http.StatusConflict).says("Nothing was recorded", "You already did this task", "999")
	w.hasMessages(3)
}

// losingReplies carries out each Send, and reports that it failed.
type losingReplies struct{ grpc.ClientConnInterface }

func (l losingReplies) Invoke(ctx context.Context, method string, args, reply any, options ...grpc.CallOption) error {
	err := l.ClientConnInterface.Invoke(ctx, method, args, reply, options...)
	if method == remitv1.ExchangeService_Send_FullMethodName {
		return status.Error(codes.Unavailable, "the reply was lost")
	}
	return err
}

type noSignOuts struct{ console.SignOuts }

func (noSignOuts) SignedOut(context.Context, string) (bool, error) { return false, nil }

func TestATasksPageTellsTheTruthAfterALostReply(t *testing.T) {
	t.Parallel()
	w := openClaim(t, newOffice(t), "claim-7")
	lossy := httptest.NewServer(console.New(losingReplies{w.Conn}, noSignOuts{}, w.Keys, ""))
	defer lossy.Close()
	dana := signedIn(t, w.Bed, "dana")
	dana.base = lossy.URL
	dana.send(w.assessing(dana)).is(http.StatusOK).says("Your result is recorded")
	w.hasMessages(2)
}

func TestATaskThatHasPassedSaysWhyAndKeepsTheAnswer(t *testing.T) {
	t.Parallel()
	bed := newOffice(t)
	dana := signedIn(t, bed, "dana")
	erin := signedIn(t, bed, "erin")

	taken := openClaim(t, bed, "taken")
	form := taken.assessing(dana)
	erin.send(taken.assessing(erin)).says("Your result is recorded")
	dana.send(form).is(http.StatusConflict).says("Nothing was recorded", "Another of its owners already did this task", "1200")

	cancelled := openClaim(t, bed, "cancelled")
	form = cancelled.assessing(dana)
	must(bed.As("desk").Exchange.CancelRun(t.Context(), &remitv1.CancelRunRequest{Run: cancelled.run}))
	dana.send(form).is(http.StatusConflict).says("This run is cancelled: desk cancelled it", "1200")

	revised := openClaim(t, bed, "revised")
	form = revised.assessing(dana)
	back := erin.get(revised.path("assess")).formOf("send-back.file")
	erin.send(back).is(http.StatusBadRequest).says("Fill this in.").lacks("Choose one.")
	for range 2 {
		erin.send(back.with("back.file.summary.text", "Which car?")).says("Your request for a revision is recorded")
	}
	signedIn(t, bed, "desk").get(revised.path("file")).says("assess asks file for a revision", "Which car?", "Round 2")
	dana.send(form).is(http.StatusConflict).says("waits for its inputs")
	revised.write("desk", "file", "", "The blue one")
	again := dana.send(form).is(http.StatusConflict).says("inputs were replaced", "The blue one").lacks("Send file back")
	dana.send(again.formOf("send")).says("Your result is recorded")

	late := openWork(t, bed, "hurried", "late")
	form = dana.get(late.path("assess")).formOf("send").with("result.text", "my long answer")
	tb.Eventually(t, "the deadline", func() bool { return late.state().GetState() == remitv1.RunState_RUN_STATE_FAILED })
	dana.send(form).is(http.StatusConflict).says("The deadline has passed", "my long answer")
}

func TestATasksAnswerOutlivesTheSession(t *testing.T) {
	t.Parallel()
	w := openClaim(t, newOffice(t), "claim-7")
	form := w.assessing(signedIn(t, w.Bed, "dana"))
	later := nobody(t, w.Bed)
	later.send(form).says("Nothing was recorded")
	page := later.post("/signin", "token", w.Token("dana"), "next", form.values.Get("shown-at"))
	w.hasMessages(1)
	later.send(page.formOf("send")).says("Your result is recorded", "1200")
}

func TestAPersonHandsOutWavesAndAnotherAbstains(t *testing.T) {
	t.Parallel()
	w := openWork(t, newOffice(t), "research", "tides")
	dana := signedIn(t, w.Bed, "dana")
	page := dana.get(w.path("lead")).says("Waves left: 2 of search")
	dana.send(page.formOf("wave")).is(http.StatusBadRequest).says("no slot to hand out")
	dana.send(page.formOf("send").with("result.text", "done").with("slots.search.0.summary.text", "moon")).is(http.StatusBadRequest).says("these would never go out")
	wave := page.formOf("wave").with("slots.search.0.summary.text", "moon").with("slots.search.0.owner", "scout").with("slots.search.1.summary.text", "wind")
	for range 2 {
		dana.send(wave).says("2 of 2 slots handed out")
	}
	w.hasMessages(2)

	erin := signedIn(t, w.Bed, "erin")
	erin.get("/").says("Inbox 1", "search / 2").lacks("search / 1")
	erin.get(w.path("search") + "?slot=1").is(http.StatusForbidden).lacks("moon")
	erin.send(erin.get(w.path("search") + "?slot=2").says("wind").formOf("abstain")).says("Your abstention is recorded")
	w.write("scout", "search", "1", "it pulls")
	dana.get("/runs/"+w.run).says("Waves: 1", "Do it")
	page = dana.get(w.path("lead")+"?json=1").says("it pulls", "The inputs are incomplete", "search / 2 is missing: Abstained")
	dana.send(page.formOf("send").with("result", `[1]`)).is(http.StatusBadRequest)
	dana.send(page.formOf("send").with("result", `{"text": ""}`)).says("Your result is recorded")
}
