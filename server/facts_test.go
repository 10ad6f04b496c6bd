package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// beforeBank moves the target to a server that has these routes, and passes the rest to the bank.
func beforeBank(t *testing.T, bed *tb.Bed, routes map[string]http.HandlerFunc) {
	mux := http.NewServeMux()
	mux.Handle("/", bed.Bank)
	for pattern, handle := range routes {
		mux.Handle(pattern, handle)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	bed.Env.Store("BANK_URL", server.URL)
}

// invoices is what the target says of every invoice. With an empty text it answers 503.
type invoices struct {
	text  atomic.Value
	reads atomic.Int32
}

const openInvoice = `{"due": 700, "state": "open", "memo": "for-grantees-only"}`

// withInvoices starts a bed whose payments take their amount from the target's invoice.
func withInvoices(t *testing.T, edits ...tb.Edit) (*tb.Bed, *invoices) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, append(edits,
		tb.Replace("    amount: params.cents\n", "    amount: facts.invoice.due\n    facts: {invoice: {path: '/invoices/{params.invoice}', value: response.body}}\n"),
		tb.Replace(`"cents": params.cents}`, `"cents": facts.invoice.due}`),
		tb.Replace("[params.to, params.cents]", "[params.to, facts.invoice.due]"),
		tb.Replace("{params.cents} cents", "{facts.invoice.memo}"),
		tb.File("invoice.rego", "package payments\n"+`deny contains "the invoice is void" if input.facts.invoice.state == "void"`))...)
	inv := &invoices{}
	inv.text.Store(openInvoice)
	beforeBank(t, bed, map[string]http.HandlerFunc{"/invoices/": func(w http.ResponseWriter, _ *http.Request) {
		text := inv.text.Load().(string)
		if inv.reads.Add(1); text == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, text)
	}})
	return bed, inv
}

func TestFactsAndNotTheAgentSayWhatIsPaid(t *testing.T) {
	bed, inv := withInvoices(t)
	bed.Bank.Fail(bank.LoseReply)
	in := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 1)), succeeded)
	inv.text.Store(`{"due": 1000001, "state": "open", "memo": ""}`)
	tb.Is(t, bed.As("payer").Execute(tb.Payment("b", 1)), denied)
	if bed.Paid(1, 1); bed.Bank.Payments()[0].Cents != 700 || in.GetAmount() != 700 || !strings.Contains(in.GetFacts().String(), "for-grantees-only") {
		t.Errorf("%v paid %v", in, bed.Bank.Payments())
	}
}

func TestFactsThatChangeBeforeAnAttempt(t *testing.T) {
	for reason, text := range map[string]string{
		"FACTS_CHANGED": strings.Replace(openInvoice, "700", "600", 1),
		"POLICY_DENIED": strings.Replace(openInvoice, "open", "void", 1),
	} {
		t.Run(reason, func(t *testing.T) {
			bed, inv := withInvoices(t, tb.Recovery(tb.Fence))
			payer := bed.As("payer")
			in := tb.Is(t, payer.Propose(tb.Payment("before the first", 1)), approved)
			inv.text.Store(text)
			tb.Is(t, payer.ExecuteID(in.GetId(), tb.Patience), denied, reason)
			bed.Paid(0, 0)

			inv.text.Store(openInvoice)
			bed.Bank.SetChaos(func(bank.Request) bank.Fault { inv.text.Store(text); return bank.LoseRequest })
			tb.Is(t, payer.Execute(tb.Payment("before the second", 1)), failed, reason)
			bed.Paid(0, 1)
		})
	}
}

func TestUnreadableFactsAllowNothing(t *testing.T) {
	bed, inv := withInvoices(t)
	payer := bed.As("payer")
	for _, text := range []string{"", `{"due": 700, "state": "open", "memo": "` + tb.BankToken + `"}`} {
		inv.text.Store(text)
		_, err := payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 1), tb.Patience))
		if tb.Refused(t, err, codes.FailedPrecondition, "FACTS_UNAVAILABLE"); strings.Contains(err.Error(), tb.BankToken) {
			t.Error(err)
		}
	}
	inv.text.Store(openInvoice)
	in := tb.Is(t, payer.Propose(tb.Payment("a", 1)), approved)
	inv.text.Store("")
	tb.Is(t, payer.ExecuteID(in.GetId(), 0), approved, "FACTS_UNAVAILABLE")
	bed.Paid(0, 0)
	inv.text.Store(openInvoice)
	payer.Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestFactsAreNotShownWithoutAGrant(t *testing.T) {
	t.Run("amount", func(t *testing.T) { showsNoFact(t) })
	t.Run("resource", func(t *testing.T) { showsNoFact(t, tb.Replace(`$"account/{params.from}"`, "facts.invoice.memo")) })
}

func showsNoFact(t *testing.T, edits ...tb.Edit) {
	bed, inv := withInvoices(t, edits...)
	inv.text.Store(strings.Replace(openInvoice, "700", "987654", 1))
	for _, who := range []string{"stranger", "payer"} { // the payer's grant is for another account
		caller, p := bed.As(who), withParam(tb.Payment("a", 1), "from", "treasury")
		in := tb.Is(t, caller.Execute(p), denied, "NO_GRANT")
		preview := must(caller.Intents.Preview(t.Context(), &remitv1.PreviewRequest{Proposal: p}))
		seen := fmt.Sprint(in, preview, caller.Get(in.GetId()), caller.Receipts(in.GetId()))
		if i := slices.IndexFunc([]string{"for-grantees-only", "987654"}, func(fact string) bool { return strings.Contains(seen, fact) }); i >= 0 {
			t.Errorf("%s sees a fact in %s", who, seen)
		}
		if who == "stranger" && inv.reads.Load() > 0 {
			t.Error("a caller with no grant made Remit read the target")
		}
	}
	bed.Paid(0, 0)
}
