package server_test

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// post calls a method as JSON, and returns the HTTP status and the body.
func post(t *testing.T, r *tb.Replica, token, method, body string) (int, string) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.HTTPAddr()+method, strings.NewReader(body)))
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func executeJSON(t *testing.T, bed *tb.Bed, key, params string) (int, string) {
	t.Helper()
	return post(t, bed.Replica, bed.Token("payer"), remitv1.IntentService_Execute_FullMethodName,
		`{"proposal": {"action": "payment.send", "idempotency_key": "`+key+`", "params": `+params+`}}`)
}

func stored(t *testing.T, bed *tb.Bed) []*remitv1.Intent {
	t.Helper()
	return must(bed.As("auditor").Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{})).GetIntents()
}

func TestAReplayedRunGetsItsFirstIntents(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	small, large := payer.Execute(tb.Payment("small", 100)), payer.Execute(tb.Payment("large", 60000))
	for range 2 {
		if in := tb.Is(t, payer.Execute(tb.Payment("small", 100)), succeeded); in.GetId() != small.GetId() {
			t.Error("the small payment got a new intent")
		}
		if in := tb.Is(t, payer.Execute(tb.Payment("large", 60000)), awaiting); in.GetId() != large.GetId() {
			t.Error("the large payment got a new intent")
		}
	}
	if steps := story(payer.Receipts(large.GetId())); !slices.Equal(steps, []string{"intent proposed", "decision approval_required"}) {
		t.Errorf("receipts: %q", steps)
	}
	bed.Paid(1, 1)

	// Not even a bundle without the action hides what the key did.
	bed.Install(tb.Bundle(t, tb.Replace("  payment.send:", "  payment.wire:")))
	tb.Is(t, payer.Execute(tb.Payment("small", 100)), succeeded)
}

func TestOneKeyFromManyCallersAtOnce(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	callers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer")}
	together(40, func(i int) {
		resp, err := callers[i%2].Intents.Execute(t.Context(), tb.Executing(tb.Payment(string(rune('a'+i/8)), 100), tb.Patience))
		if resp.GetIntent().GetState() != succeeded {
			t.Errorf("got %v, %v", resp, err)
		}
	})
	bed.Paid(5, 5)
}

func TestANewKeyWhileUnknownIsADuplicate(t *testing.T) {
	t.Parallel()
	// The budget is used up too, and "try again tomorrow" would be the wrong answer.
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 100, per: total}]"))
	bed.Bank.Fail(bank.LoseRequest)
	payer := bed.As("payer")
	first := payer.Await(payer.Start(tb.Payment("a", 100)).GetId(), unknown)
	for _, in := range []*remitv1.Intent{payer.Execute(withKey(tb.Payment("a", 100), "plan-2")), payer.Propose(withKey(tb.Payment("a", 90), "plan-3"))} {
		if tb.Is(t, in, duplicate).GetDuplicateOf() != first.GetId() {
			t.Errorf("it names %q", in.GetDuplicateOf())
		}
	}
	bed.Paid(0, 1)
}

func TestOneBusinessKeyUnderManyKeysAtOnce(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	callers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer")}
	together(40, func(i int) {
		resp, err := callers[i%2].Intents.Execute(t.Context(), tb.Executing(withKey(tb.Payment("a", 100), string(rune('A'+i))), tb.Patience))
		if state := resp.GetIntent().GetState(); state != succeeded && state != duplicate {
			t.Errorf("got %v, %v", resp, err)
		}
	})
	bed.Paid(1, 1)
}

func TestAKeyJoinsOnlyTheSameRequestFromTheSamePrincipal(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	first := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)

	_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 101), 0))
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
	if code, body := executeJSON(t, bed, "a", `{"to": "acme", "cents": 1.0e2, "from": "ops", "invoice": "a"}`); code != http.StatusOK || !strings.Contains(body, first.GetId()) {
		t.Errorf("reordered JSON: %d %s", code, body)
	}
	if other := tb.Is(t, bed.As("stranger").Execute(tb.Payment("a", 100)), denied, "NO_GRANT"); other.GetId() == first.GetId() {
		t.Error("two principals share an intent")
	}
	bed.Paid(1, 1)
}

func TestBadParamsAreRefusedBeforePolicy(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	const rest = `"invoice": "a", "from": "ops", "to": "acme"`
	for name, params := range map[string]string{
		"cut off":      `{` + rest + `, "cents": 1`,
		"null":         `null`,
		"null field":   `{` + rest + `, "cents": null}`,
		"absent field": `{` + rest + `}`,
		"NaN":          `{` + rest + `, "cents": NaN}`,
		"repeated key": `{` + rest + `, "cents": 1, "cents": 900000}`,
		"other case":   `{` + rest + `, "cents": 1, "Cents": 900000}`,
		"string":       `{` + rest + `, "cents": "1"}`,
		"fraction":     `{` + rest + `, "cents": 1.5}`,
		"negative":     `{` + rest + `, "cents": -30}`,
		"2^53+1":       `{` + rest + `, "cents": 9007199254740993}`,
		"huge":         `{` + rest + `, "cents": 1e680507880}`,
		"dot segment":  `{"invoice": "a", "from": "..", "to": "acme", "cents": 1}`,
		"line break":   `{"invoice": "a", "from": "ops\nx", "to": "acme", "cents": 1}`,
		"too large":    `{"invoice": "` + strings.Repeat("x", 70_000) + `", "from": "ops", "to": "acme", "cents": 1}`,
		"too deep":     `{` + rest + `, "cents": ` + strings.Repeat("[", 50) + strings.Repeat("]", 50) + `}`,
	} {
		if code, body := executeJSON(t, bed, "k", params); code != http.StatusBadRequest {
			t.Errorf("%s: %d %s", name, code, body)
		}
	}
	for field, value := range map[string]float64{"cents": 1 << 53, "to": math.NaN(), "invoice": math.Inf(1)} {
		_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(withParam(tb.Payment("a", 1), field, value), 0))
		if got := tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS").GetMetadata()["field"]; got != "params."+field {
			t.Errorf("%v: the error names field %q", value, got)
		}
	}
	if n := len(stored(t, bed)); n != 0 {
		t.Errorf("%d intents were stored", n)
	}
	bed.Paid(0, 0)
}

func TestHugeAmountsDoNotOverflowABudget(t *testing.T) {
	t.Parallel()
	const most = 1<<53 - 1
	bed := tb.New(t, tb.Options{}, tb.Replace("    max_amount: {EUR: 1000000}\n", ""), tb.File("payments.rego", "package payments\n\nallow := true\n"),
		tb.Budgets("[{unit: EUR, amount: 9007199254740991, per: total}]"))
	payer := bed.As("payer")
	first := tb.Is(t, payer.Execute(tb.Payment("a", most)), succeeded)
	if second := tb.Is(t, payer.Execute(tb.Payment("b", most-1)), denied, "BUDGET_EXCEEDED"); first.GetDigest() == second.GetDigest() {
		t.Error("two amounts share a digest")
	}
	if got := bed.Bank.Payments()[0].Cents; got != most {
		t.Errorf("the bank got %d", got)
	}
	bed.Paid(1, 1)
}

func TestPolicyFailsClosed(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("payments.rego", "package payments\n\nallow := true if input.params.cents < 500\n\nallow := false if input.params.to == \"acme\"\n"))
	payer, operator := bed.As("payer"), bed.As("operator")
	in := tb.Is(t, payer.Execute(tb.Payment("conflict", 100)), denied, "POLICY_ERROR")
	if last := payer.Receipts(in.GetId())[1]; !strings.Contains(last.GetBody(), "POLICY_ERROR") || !strings.Contains(last.GetDetail(), "conflict") {
		t.Errorf("the receipt does not name the error: %v", last)
	}
	tb.Is(t, payer.Execute(withParam(tb.Payment("undefined", 900), "to", "other")), denied, "POLICY_NOT_ALLOWED")

	_, err := operator.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, tb.Replace(`input.params.to == "blocked"`, `input.params.too == "blocked"`))})
	if tb.Refused(t, err, codes.InvalidArgument, "INVALID_BUNDLE"); !strings.Contains(err.Error(), "payments.rego:5") {
		t.Errorf("the error lacks file and line: %v", err)
	}
	applied := must(operator.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t,
		tb.Replace("        to: {type: string}\n", "        to: {type: string}\n        memo: {type: string}\n"),
		tb.Replace(`input.params.to == "blocked"`, `input.params.memo != "ok"`))}))
	if !slices.ContainsFunc(applied.GetWarnings(), func(w string) bool { return strings.Contains(w, "memo") }) {
		t.Errorf("no warning about the optional field: %q", applied.GetWarnings())
	}
	bed.Paid(0, 0)
}

func TestBusinessKeysKeepTheirBoundaries(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("once_per: params.invoice", "once_per: '[params.invoice, params.to]'"))
	tb.Is(t, bed.As("payer").Execute(withParam(tb.Payment("a:b", 1), "to", "c")), succeeded)
	tb.Is(t, bed.As("payer").Execute(withParam(tb.Payment("a", 1), "to", "b:c")), succeeded)
	bed.Paid(2, 2)
}

func TestTextReachesTheBankAsText(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	const payee = "<undefined> \"q\" \\ & é \u2028 \x00 ${BANK_TOKEN}"
	bed.Bank.Fail(bank.LoseReply)
	in := tb.Is(t, bed.As("payer").Execute(withParam(tb.Payment("a", 1), "to", payee)), succeeded)
	var sent struct{ To string }
	if err := json.Unmarshal([]byte(in.GetCall().GetBody()), &sent); err != nil || sent.To != payee || bed.Bank.Payments()[0].To != payee {
		t.Errorf("pinned %q, booked %q", sent.To, bed.Bank.Payments()[0].To)
	}
	tb.Is(t, bed.As("payer").Execute(withParam(tb.Payment("a", 1), "to", payee)), succeeded)
	bed.Paid(1, 1)
}

func TestPreviewExplainsAndStoresNothing(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 70000, per: total}]"))
	preview := func(p *remitv1.Proposal) *remitv1.PreviewResponse {
		return must(bed.As("payer").Intents.Preview(t.Context(), &remitv1.PreviewRequest{Proposal: withKey(p, "")}))
	}
	large := preview(tb.Payment("a", 60000))
	if tb.Is(t, large.GetIntent(), awaiting); large.GetPolicy().GetApprovals()[0].GetCount() != 2 || len(large.GetGrants()[0].GetGaps()) != 0 {
		t.Errorf("large: %v", large)
	}
	blocked := preview(withParam(tb.Payment("a", 1), "to", "blocked"))
	if tb.Is(t, blocked.GetIntent(), denied, "POLICY_DENIED"); !slices.Equal(blocked.GetPolicy().GetDeny(), []string{"payee is blocked"}) {
		t.Errorf("blocked: %v", blocked)
	}
	elsewhere := preview(withParam(tb.Payment("a", 1), "from", "payroll"))
	if closest := elsewhere.GetGrants()[0]; closest.GetGrant() != "pay-invoices" || closest.GetGaps()[0].GetCode() != "RESOURCE_NOT_COVERED" {
		t.Errorf("elsewhere: %v", elsewhere)
	}
	if n := len(stored(t, bed)); n != 0 {
		t.Errorf("%d intents were stored", n)
	}
	bed.As("payer").Execute(tb.Payment("a", 40000))
	tb.Is(t, preview(tb.Payment("a", 1)).GetIntent(), duplicate)
	tb.Is(t, preview(tb.Payment("b", 40000)).GetIntent(), denied, "BUDGET_EXCEEDED")
}
