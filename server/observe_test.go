package server_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// observed is all that a replica shows of itself.
type observed struct {
	spans *tracetest.InMemoryExporter
	mu    sync.Mutex
	log   strings.Builder
}

func (o *observed) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.Write(p)
}

func observe(t *testing.T, edits ...tb.Edit) (*tb.Bed, *observed) {
	o := &observed{spans: tracetest.NewInMemoryExporter()}
	return tb.New(t, tb.Options{Configure: func(c *server.Config) {
		c.MetricsAddr, c.Traces = "127.0.0.1:0", sdktrace.NewTracerProvider(sdktrace.WithSyncer(o.spans))
		c.Log = slog.New(slog.NewJSONHandler(o, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}}, edits...), o
}

func scrape(t *testing.T, bed *tb.Bed) string {
	t.Helper()
	resp, err := http.Get("http://" + bed.MetricsAddr() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func TestOneTraceRunsFromTheCallerToTheTarget(t *testing.T) {
	t.Parallel()
	const traceID = "0af7651916cd43dd8448eb211c80319d"
	bed, o := observe(t)
	parents := make(chan string, 2)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parents <- r.Header.Get("Traceparent")
		bed.Bank.ServeHTTP(w, r)
	}))
	defer front.Close()
	bed.Env.Store("BANK_URL", front.URL)
	bed.Bank.Fail(bank.LoseReply)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	tb.Is(t, must(bed.As("payer").Intents.Execute(ctx, tb.Executing(tb.Payment("a", 1), tb.Patience))).GetIntent(), succeeded)
	if parent := <-parents; !strings.Contains(parent, traceID) {
		t.Errorf("the target saw the parent %q", parent)
	}
	tb.Eventually(t, "the spans", func() bool {
		var names []string
		for _, span := range o.spans.GetSpans() {
			if span.SpanContext.TraceID().String() == traceID {
				names = append(names, span.Name)
			}
		}
		return !slices.ContainsFunc([]string{"remit.v1.IntentService/Execute", "policy", "commit", "attempt", "readback"}, func(name string) bool { return !slices.Contains(names, name) })
	})
}

func TestATraceGoesOnThroughTheHTTPPort(t *testing.T) {
	t.Parallel()
	bed, o := observe(t)
	for traceID, call := range map[string][2]string{
		strings.Repeat("a", 32): {remitv1.IntentService_ListActions_FullMethodName, `{}`},
		strings.Repeat("b", 32): {"/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`},
	} {
		request := must(http.NewRequest(http.MethodPost, "http://"+bed.HTTPAddr()+call[0], strings.NewReader(call[1])))
		request.Header = http.Header{
			"Authorization": {"Bearer " + bed.Token("payer")}, "Traceparent": {"00-" + traceID + "-b7ad6b7169203331-01"},
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Tracestate": {"not ASCII, which gRPC would refuse: é"},
		}
		resp, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		var last tracetest.SpanStub
		tb.Eventually(t, "the span", func() bool {
			spans := o.spans.GetSpans()
			i := slices.IndexFunc(spans, func(span tracetest.SpanStub) bool { return strings.HasSuffix(span.Name, "/ListActions") })
			if i >= 0 {
				last = spans[i]
			}
			return i >= 0
		})
		if o.spans.Reset(); last.SpanContext.TraceID().String() != traceID {
			t.Errorf("%s began the new trace %s", call[0], last.SpanContext.TraceID())
		}
	}
}

func TestMetricsShowWhatAlertsNeed(t *testing.T) {
	t.Parallel()
	witness := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(witness.Close)
	bed, _ := observe(t, inventory(""), witnessAt(witness.URL, "witness.example.com+a4b8d171+BG9XsATDEz/3J2V153JkjbVu7f5NrhdlHuvr9Khl44EI"))
	tb.Eventually(t, "the witness to be asked", func() bool { return strings.Contains(scrape(t, bed), `{witness="notary"}`) })
	payer := bed.As("payer")
	payer.Execute(tb.Payment("a", 100))
	payer.Execute(withParam(tb.Payment("b", 100), "to", "blocked"))
	bed.Bank.Fail(bank.LoseRequest)
	payer.Await(payer.Start(tb.Payment("c", 30)).GetId(), unknown)
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	reconcile(t, bed)
	scrape(t, bed)
	metrics := scrape(t, bed)
	for _, line := range []string{
		`remit_decisions_total{action="payment.send",outcome="allowed"} 2`, `remit_decisions_total{action="payment.send",outcome="denied"} 1`,
		`remit_intents_total{action="payment.send",state="SUCCEEDED"} 1`, `remit_attempts_total{action="payment.send",outcome="unknown"} 1`,
		`remit_intents_open{state="UNKNOWN"} 1`, `remit_breaks_open 1`, `remit_budget_used{budget="EUR/total",grant="pay-invoices"} 130`,
	} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	if strings.Contains(metrics, "remit_oldest_unknown_seconds 0\n") {
		t.Error("the unknown intent has no age")
	}
	for _, name := range regexp.MustCompile(`remit_\w+`).FindAllString(string(must(os.ReadFile("../deploy/alerts.yaml"))), -1) {
		if !strings.Contains(metrics, "# TYPE "+name+" ") {
			t.Errorf("an alert reads %s, which is not served", name)
		}
	}
}

func TestAScheduledComparisonThatCannotReadARecordIsCounted(t *testing.T) {
	t.Parallel()
	bed, _ := observe(t, inventory("every: 1m"), tb.Replace("amount: record.cents", "amount: record.missing"))
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	tb.Eventually(t, "a failure in the metrics", func() bool {
		must(db.Exec(t.Context(), `DELETE FROM chores`))
		return regexp.MustCompile(`remit_reconcile_errors_total\{action="payment.send"\} [1-9]`).MatchString(scrape(t, bed))
	})
}

func TestNoCredentialComesOut(t *testing.T) {
	t.Parallel()
	bed, o := observe(t, inventory(""), tb.Recovery("give_up: 1s"))
	// The target repeats the credential in every kind of answer, as an error page might.
	answers := make(chan int, 1)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/"+tb.BankToken)
		if r.Method == http.MethodPost {
			w.WriteHeader(<-answers)
		}
		fmt.Fprintf(w, `{"status": "settled", "payments": %[1]q, "you sent": %[1]q}`, r.Header.Get("Authorization"))
	}))
	defer echo.Close()
	bed.Env.Store("BANK_URL", echo.URL)
	payer, auditor := bed.As("payer"), bed.As("auditor")
	var shown []any
	for _, status := range []int{200, 401, 500, 307} {
		answers <- status
		shown = append(shown, payer.Execute(tb.Payment(fmt.Sprint(status), 1)))
	}
	bed.Env.Store("BANK_URL", "http://user:"+tb.BankToken+"@[not a host")
	_, badTarget := payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("e", 1), 0))
	_, badToken := bed.With(bed.Token("payer")+"x").Intents.ListActions(t.Context(), &remitv1.ListActionsRequest{})
	shown = append(shown, badTarget, badToken, reconcile(t, bed), scrape(t, bed), o.spans.GetSpans())
	for export := must(auditor.Audit.Export(t.Context(), &remitv1.ExportRequest{})); ; {
		part, err := export.Recv()
		if err != nil {
			break
		}
		shown = append(shown, part)
	}
	bed.Kill()
	all := fmt.Sprint(append(shown, o.log.String())...)
	if !strings.Contains(all, "you sent") || !strings.Contains(all, "bundle_applied") {
		t.Fatal("the target's answers or the export were not looked at")
	}
	for _, credential := range []string{tb.BankToken, bed.Token("payer"), bed.Token("auditor")} {
		if i := strings.Index(all, credential); i >= 0 {
			t.Errorf("a credential came out: %s", all[max(0, i-200):i+len(credential)])
		}
		if holds(t, bed, credential) {
			t.Errorf("the database holds %s", credential)
		}
	}
}
