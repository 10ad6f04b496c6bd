package action_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/intent"
)

var payer = authority.Principal{ID: "payer", Kind: authority.Agent}

func TestAPaymentFromParamsToReply(t *testing.T) {
	t.Parallel()
	a := example(t)
	i := bind(t, a, payment)

	derived := must(i.Derive(t.Context()))
	if diff := cmp.Diff(action.Derived{
		Resources: []string{"account/ops"}, Amount: new(int64(60000)), Unit: "EUR", BusinessKey: []byte(`"inv-1"`), Summary: "Pay EUR 600.00 to acme",
	}, derived); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(&httpconn.Request{
		Method: "POST", Path: "/accounts/ops/payments", ContentType: "application/json", Body: `{"cents":60000,"reference":"int_1","to":"acme"}`,
	}, must(i.Render(t.Context()))); diff != "" {
		t.Error(diff)
	}
	want := action.Verdict{Allow: true, Approvals: []authority.Requirement{{Group: "finance", Count: 2}}, Seen: &intent.Seen{}}
	if diff := cmp.Diff(want, must(i.Decide(t.Context(), action.Circumstances{Derived: derived, Purpose: "invoices", Proposer: payer, Now: noon}))); diff != "" {
		t.Error(diff)
	}
	if got := i.Classify(t.Context(), answer(201, intent.OutcomeSucceeded, `{"status":"settled"}`)); got.Outcome != intent.OutcomeSucceeded {
		t.Errorf("got %+v", got)
	}
}

// hotPath is all that the kernel asks of this package for one payment.
func hotPath(t testing.TB, a *action.Action, cents int) action.Verdict {
	params := must(action.Canonical(map[string]any{"invoice": "inv-1", "from": "ops", "to": "acme", "cents": float64(cents)}))
	i := must(a.Bind(params, id, noon))
	derived := must(i.Derive(t.Context()))
	must(i.Render(t.Context()))
	verdict := must(i.Decide(t.Context(), action.Circumstances{Derived: derived, Proposer: payer, Now: noon}))
	if reply := i.Classify(t.Context(), answer(201, intent.OutcomeSucceeded, `{"id":"p1","status":"settled"}`)); reply.Outcome != intent.OutcomeSucceeded {
		t.Errorf("got %+v", reply)
	}
	return verdict
}

func TestAnActionServesManyGoroutines(t *testing.T) {
	t.Parallel()
	a := example(t)
	var group sync.WaitGroup
	for n := range 8 {
		group.Go(func() {
			for range 50 {
				if verdict := hotPath(t, a, 50000+n%2); !verdict.Allow || len(verdict.Approvals) != n%2 {
					t.Errorf("got %+v for %d cents", verdict, 50000+n%2)
				}
			}
		})
	}
	group.Wait()
}

// manyActions is the example with its action and policy copied n times. No two copies have the same text.
func manyActions(n int) bundle.Files {
	example := string(must(os.ReadFile("../../examples/payments/remit.yaml")))
	policy := string(must(os.ReadFile("../../examples/payments/payments.rego")))
	files := bundle.Files{"remit.yaml": []byte(example), "payments.rego": []byte(policy)}
	declaration := example[strings.Index(example, "actions:\n"):strings.Index(example, "grants:\n")]
	for i := 1; i < n; i++ {
		own := strings.NewReplacer("payment.send", fmt.Sprint("payment.send", i), "payments", fmt.Sprint("payments", i),
			"cents", fmt.Sprint("cents", i), "status ==", fmt.Sprint("status", i, " =="))
		files[fmt.Sprint(i, ".yaml")], files[fmt.Sprint(i, ".rego")] = []byte(own.Replace(declaration)), []byte(own.Replace(policy))
	}
	return files
}

func BenchmarkHotPath(b *testing.B) {
	for _, n := range []int{10, 1000} {
		b.Run(fmt.Sprint("actions=", n), func(b *testing.B) {
			a := load(b, manyActions(n)).Actions["payment.send"]
			b.ReportAllocs()
			for b.Loop() {
				hotPath(b, a, 60000)
			}
		})
	}
}

func BenchmarkLoad1000Actions(b *testing.B) {
	files := manyActions(1000)
	for b.Loop() {
		load(b, files)
	}
}
