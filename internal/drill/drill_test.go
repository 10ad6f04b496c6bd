package drill_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/drill"
	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

const params = `{"invoice":"{trial}","from":"ops","to":"acme","cents":5}`

var noReadback = tb.Edit(func(_ testing.TB, files bundle.Files) {
	before, rest, _ := strings.Cut(string(files["remit.yaml"]), "    readback:")
	_, after, _ := strings.Cut(rest, "    recovery:")
	files["remit.yaml"] = []byte(before + "    recovery:" + after)
})

func configure(t *testing.T, target http.Handler, edits ...tb.Edit) drill.Config {
	server := httptest.NewServer(target)
	t.Cleanup(server.Close)
	b, err := bundle.Load(tb.Bundle(t, edits...))
	conntest.Must(t, err)
	c := b.Targets["bank"].Connect(conntest.Env(map[string]string{"BANK_URL": server.URL, "BANK_TOKEN": tb.BankToken}))
	t.Cleanup(c.Close)
	return drill.Config{Action: b.Actions["payment.send"], Target: c, Params: []byte(params), Wait: tb.Patience, Watch: time.Millisecond}
}

// expect runs a drill, whose last trial must be this one, with this verdict and these words.
func expect(t *testing.T, config drill.Config, trial string, verdict drill.Verdict, words string) drill.Report {
	t.Helper()
	d, err := drill.Plan(config)
	conntest.Must(t, err)
	report := d.Run(t.Context(), func(r drill.Result) { t.Log(r) })
	if last := report.Results[len(report.Results)-1]; last.Trial != trial || report.Verdict != verdict || !strings.Contains(last.Message, words) {
		t.Fatalf("the drill ended with %+v; want %s %s with %q", last, trial, verdict, words)
	}
	return report
}

func TestATargetThatKeepsItsWordPasses(t *testing.T) {
	t.Parallel()
	for recovery, want := range map[string]struct {
		last             string
		trials, payments int
	}{
		"attempts: 3": {"lost-request", 2, 1},
		"settle: 1h":  {"settle", 3, 3},
		"dedupe: 1h":  {"overlap", 4, 4},
		tb.Fence:      {"fence-race", 4, 4},
	} {
		b := bank.New(bank.Options{Dedupe: true})
		report := expect(t, configure(t, b, tb.Recovery(recovery)), want.last, drill.Held, "")
		paid, requests := map[string]bool{}, 0
		for _, p := range b.Payments() {
			paid[p.Reference] = true
		}
		for _, result := range report.Results {
			requests += result.Requests
		}
		// On a slow machine the fence may win the last race.
		n := len(b.Payments()) + strings.Count(report.Results[len(report.Results)-1].Message, "the fence got in first")
		if len(report.Results) != want.trials || n != want.payments || len(paid) != len(b.Payments()) || requests != len(b.Requests()) || len(report.Untested) == 0 {
			t.Errorf("%s: %+v left %v", recovery, report, b.Payments())
		}
	}
}

func TestDedupeThatIsNotHonoured(t *testing.T) {
	t.Parallel()
	b := bank.New(bank.Options{})
	report := expect(t, configure(t, b, tb.Recovery("dedupe: 1h")), "repeat", drill.Broken, "does not honour the key")
	if n := len(b.Payments()); n != 4 || !strings.Contains(report.Untested[0], "overlap") {
		t.Errorf("%d payments; untested: %q", n, report.Untested)
	}
	wrongHeader := tb.Replace("Idempotency-Key", "Request-Key")
	expect(t, configure(t, bank.New(bank.Options{Dedupe: true}), tb.Recovery("dedupe: 1h"), wrongHeader), "repeat", drill.Broken, "idempotency_header")
	expect(t, configure(t, b, tb.Recovery("dedupe: 1h"), noReadback), "repeat", drill.Broken, "different ids")
	expect(t, configure(t, bank.New(bank.Options{Dedupe: true}), tb.Recovery("dedupe: 1h"), noReadback), "overlap", drill.Held, "replies")
}

func TestDedupeThatMissesARequestInFlight(t *testing.T) {
	t.Parallel()
	b := bank.New(bank.Options{})
	var both sync.WaitGroup
	both.Add(2)
	config := configure(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost { // neither finds the other's key
			both.Done()
			both.Wait()
		}
		b.ServeHTTP(w, r)
	}), tb.Recovery("dedupe: 1h"))
	config.Only = []string{"overlap"}
	expect(t, config, "overlap", drill.Broken, "several records")
}

func TestARepeatThatIsRateLimitedProvesNothing(t *testing.T) {
	t.Parallel()
	b := bank.New(bank.Options{})
	b.Fail(bank.None, bank.Status(429))
	config := configure(t, b, tb.Recovery("dedupe: 1h"))
	config.Only = []string{"repeat"}
	expect(t, config, "repeat", drill.Inconclusive, "not put to the test")
}

// lagging hides the first payment from three readbacks.
func lagging(b *bank.Bank) http.Handler {
	b.FailReadback(bank.None, bank.Lag, bank.Lag, bank.Lag)
	return b
}

func TestSettleThatIsTooShort(t *testing.T) {
	t.Parallel()
	config := configure(t, lagging(bank.New(bank.Options{})), tb.Recovery("settle: 60ms"))
	config.Only = []string{"settle"}
	expect(t, config, "settle", drill.Broken, "Raise settle")

	config = configure(t, lagging(bank.New(bank.Options{})), tb.Recovery("settle: 1h"))
	config.Only = []string{"settle"}
	expect(t, config, "settle", drill.Held, "showed within")
}

// slow lets a payment act only once a second readback has been answered.
func slow(b *bank.Bank, act http.HandlerFunc) http.Handler {
	var reads atomic.Int32
	release := make(chan struct{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/accounts") {
			<-release
			act(w, r)
			return
		}
		b.ServeHTTP(w, r)
		if r.Method == http.MethodGet && reads.Add(1) == 2 {
			close(release)
		}
	})
}

func TestSettleThatIsShorterThanTheTargetsWork(t *testing.T) {
	t.Parallel()
	b := bank.New(bank.Options{})
	config := configure(t, slow(b, b.ServeHTTP), tb.Recovery("settle: 1ms"))
	config.Only = []string{"settle"}
	expect(t, config, "settle", drill.Broken, "still empty")
}

func TestFenceThatDoesNotHold(t *testing.T) {
	t.Parallel()
	fences := func(handle func(*bank.Bank, http.ResponseWriter, *http.Request)) drill.Config {
		b := bank.New(bank.Options{})
		mux := http.NewServeMux()
		mux.Handle("/", b)
		mux.HandleFunc("/fences", func(w http.ResponseWriter, r *http.Request) { handle(b, w, r) })
		return configure(t, mux, tb.Recovery(tb.Fence))
	}
	expect(t, fences(func(*bank.Bank, http.ResponseWriter, *http.Request) {}), "fence", drill.Broken, "took effect after a fence")
	expect(t, fences(func(b *bank.Bank, w http.ResponseWriter, r *http.Request) { // the mark ends at 1
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"attempt":2`, `"attempt":1`, 1)))
		b.ServeHTTP(w, r)
	}), "fence", drill.Broken, "attempt 2 was accepted")
	expect(t, fences(func(_ *bank.Bank, w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }), "lost-reply", drill.Inconclusive, "not acknowledged")
	expect(t, configure(t, lagging(bank.New(bank.Options{})), tb.Recovery(tb.Fence)), "lost-reply", drill.Broken, "does not lag")
}

func TestFenceThatIsCheckedOnlyOnArrival(t *testing.T) {
	t.Parallel()
	b := bank.New(bank.Options{})
	config := configure(t, slow(b, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Remit-Attempt", "99") // it is past the check
		b.ServeHTTP(w, r)
	}), tb.Recovery(tb.Fence))
	config.Only = []string{"fence-race"}
	expect(t, config, "fence-race", drill.Broken, "in one step")

	b = bank.New(bank.Options{})
	config = configure(t, slow(b, b.ServeHTTP), tb.Recovery(tb.Fence))
	config.Only = []string{"fence-race"}
	expect(t, config, "fence-race", drill.Held, "the fence got in first")
}

func TestFaultyActions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		edit     tb.Edit
		fault    bank.Fault
		trial    string
		verdict  drill.Verdict
		words    string
		payments int
	}{
		{tb.Replace("record.reference == intent_id", "record.id == intent_id"), bank.None, "lost-reply", drill.Broken, "finds nothing", 1},
		{tb.Replace("[params.to, params.cents]", "[params.from, params.cents]"), bank.None, "lost-reply", drill.Broken, "agrees is false", 1},
		{tb.Replace(`"settled"`, `"done"`), bank.None, "lost-reply", drill.Broken, "no line of status", 1},
		{tb.Replace("/payments?reference={intent_id}\n      records: response.body.payments\n      match: record.reference == intent_id",
			"/payments\n      records: response.body.payments\n      match: record.to == params.to"), bank.None, "lost-request", drill.Broken, "never sent", 1},
		{tb.Replace("response.body.payments", "response.body.items"), bank.None, "lost-reply", drill.Inconclusive, "nothing was sent", 0},
		{tb.Recovery("settle: 1h"), bank.StatusAfter(400), "lost-reply", drill.Broken, "yet it took effect", 1},
		{tb.Recovery("settle: 1h"), bank.Status(400), "lost-reply", drill.Inconclusive, "params that the target accepts", 0},
		{tb.Recovery("settle: 1h"), bank.Decline, "lost-reply", drill.Inconclusive, "it failed", 1},
		{tb.Recovery("settle: 1h"), bank.LoseRequest, "lost-reply", drill.Inconclusive, "left unknown", 0},
	} {
		t.Run(c.words, func(t *testing.T) {
			t.Parallel()
			b := bank.New(bank.Options{})
			b.Fail(c.fault)
			config := configure(t, b, c.edit)
			config.Wait = 200 * time.Millisecond
			expect(t, config, c.trial, c.verdict, c.words)
			if len(b.Payments()) != c.payments {
				t.Errorf("payments: %v", b.Payments())
			}
		})
	}
}

func TestPlanCallsNothing(t *testing.T) {
	t.Parallel()
	target := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) })
	for words, change := range map[string]func(*drill.Config){
		"<nil>":                     func(*drill.Config) {},
		"this field is required":    func(c *drill.Config) { c.Params = []byte("{}") },
		`did you mean "lost-reply"`: func(c *drill.Config) { c.Only = []string{"lost-repl"} },
		"relies on nothing":         func(c *drill.Config) { *c = configure(t, target, noReadback) },
	} {
		config := configure(t, target)
		change(&config)
		if _, err := drill.Plan(config); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v; want %s", err, words)
		}
	}
}

func TestAnInterruptedDrillHasNotHeld(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	b := bank.New(bank.Options{})
	b.SetChaos(func(bank.Request) bank.Fault { cancel(); return bank.None })
	d, err := drill.Plan(configure(t, b))
	conntest.Must(t, err)
	if report := d.Run(ctx, func(drill.Result) {}); report.Verdict != drill.Inconclusive || len(report.Results) != 1 {
		t.Errorf("%+v", report)
	}
}
