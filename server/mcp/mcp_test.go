package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

var openPolicy = testbed.File("open.rego", "package open\n\nallow := true\n")

func TestResultsSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{Configure: func(c *server.Config) { c.PublicURL = "https://remit.example.com" }})
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	payer.call("payment_send", `{"invoice": "1", "from": "ops", "to": "blocked", "cents": 1}`).is(t, "DENIED", true, "payee is blocked")

	waiting := payer.pay(60000, `, "purpose": "invoices", "note": "due today"`).is(t, "AWAITING_APPROVAL", false, "https://remit.example.com/intents/", "remit_wait", "EUR 600.00")
	payer.call("remit_wait", fmt.Sprintf(`{"intent_id": %q, "seconds": 0}`, waiting.ID)).is(t, "AWAITING_APPROVAL", false)
	in := bed.As("approver-a").Get(waiting.ID)
	if in.GetPurpose() != "invoices" || in.GetNote() != "due today" || in.GetProposer() != "payer" {
		t.Fatalf("the intent is %v", in)
	}
	followed := make(chan report, 1)
	go func() {
		followed <- payer.call("remit_wait", fmt.Sprintf(`{"intent_id": %q, "seconds": 50}`, waiting.ID))
	}()
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	(<-followed).is(t, "SUCCEEDED", false, `"settled"`)
	payer.pay(5, "").is(t, "DUPLICATE", true, waiting.ID)
	bed.Paid(1, 1)

	connect(t, bed.HTTPAddr(), bed.Token("stranger")).call("remit_wait", fmt.Sprintf(`{"intent_id": %q}`, waiting.ID)).is(t, "", true, "INTENT_NOT_FOUND")
}

func TestBadArgumentsStartNothing(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	payer.pay(9007199254740993, "").is(t, "", true, "started nothing", "2^53")
	payer.pay(1, `, "cents": 2`).is(t, "", true, "started nothing", "twice")
	payer.pay(1, `, "Cents": 2`).is(t, "", true, "started nothing", "Cents")
	payer.pay(1, `, "idempotency_key": 7`).is(t, "", true, "idempotency_key must be a string")
	payer.call("payment_send", `[]`).is(t, "", true, "JSON object")
	payer.call("remit_wait", `{"intent_id": "x", "seconds": 1e9}`).is(t, "", true, "0 to 50")
	bed.Paid(0, 0)
}

func TestToolsFollowGrants(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, testbed.Replace("[propose, execute]", "[propose]"))
	approver := connect(t, bed.HTTPAddr(), bed.Token("approver-a"))
	if tools := approver.tools(); len(tools) != 1 || tools["remit_wait"] == nil {
		t.Fatalf("an approver has the tools %v", tools)
	}
	approver.pay(1, "").is(t, "", true, "you have no tool")
	connect(t, bed.HTTPAddr(), bed.Token("payer")).pay(1, "").is(t, "APPROVED", false, "Not done yet")
	bed.Paid(0, 0)
}

func TestNamesNeverCollide(t *testing.T) {
	t.Parallel()
	names := []string{"a.b", "a_b", "remit_wait", "remit_batch", "c+d", strings.Repeat("x", 70) + "1", strings.Repeat("x", 70) + "2"}
	more := "grants:\n  all: {to: stranger, rights: [propose], actions: ['*'], resources: ['*']}\nactions:\n"
	for _, name := range names {
		more += "  " + name + `: {target: bank, policy: open, resource: '"r"', call: {method: POST, path: /x, json: params},
    params: {properties: {note: {type: string}, remit_note: {type: string}}}}` + "\n"
	}
	bed := testbed.New(t, testbed.Options{}, testbed.File("more.yaml", more), openPolicy)
	stranger := connect(t, bed.HTTPAddr(), bed.Token("stranger"))
	tools := stranger.tools()
	if len(tools) != len(names)+4 || tools["a_b"] != nil || tools["c_d"] == nil {
		t.Fatalf("the tools are %v", tools)
	}
	stranger.call("remit_remit_batch", `{"members": [{"action": "remit_batch", "params": {}}]}`).is(t, "APPROVED", false, "batch_id", `"APPROVED":1`)
	for _, other := range []string{"remit_wait", "remit_remit_batch", "remit_cancel_batch", "payment_send"} {
		delete(tools, other)
	}
	for name, tool := range tools {
		if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) || !strings.Contains(fmt.Sprint(tool.InputSchema), "remit_remit_note") {
			t.Errorf("the tool %q has the schema %v", name, tool.InputSchema)
		}
		r := stranger.call(name, `{"note": "a", "remit_note": "b", "remit_remit_note": "c"}`).is(t, "APPROVED", false)
		if in := bed.As("stranger").Get(r.ID); in.GetAction() != tool.Title || in.GetNote() != "c" || in.GetCall().GetBody() != `{"note":"a","remit_note":"b"}` {
			t.Errorf("%s made %v", name, in)
		}
	}
}

func TestOnlyACredentialOpensTheEndpoint(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	token := "Bearer " + bed.Token("payer")
	for _, c := range []struct {
		header http.Header
		want   int
	}{
		{http.Header{}, 401},
		{http.Header{"Authorization": {"Bearer wrong"}}, 401},
		{http.Header{"Authorization": {token, token}}, 401},
		{http.Header{"Grpc-Metadata-Authorization": {token}}, 401},
		{http.Header{"Authorization": {token}, "Origin": {"https://other.example.com"}}, 403},
		{http.Header{"Authorization": {token}}, 200},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+bed.HTTPAddr()+"/mcp", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`))
		req.Header = c.header
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if resp.StatusCode != c.want || strings.Contains(string(body), "payment_send") != (c.want == 200) {
			t.Errorf("%v gave %d %s; want %d", c.header, resp.StatusCode, body, c.want)
		}
	}
}

func TestAnUnknownOutcomeIsNotRepeated(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey, testbed.Recovery("give_up: 1s"))
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(broken.Close)
	bed.Env.Store("BANK_URL", broken.URL)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	first := payer.pay(100, "")
	bed.As("payer").Await(first.ID, remitv1.State_STATE_ESCALATED)
	payer.pay(100, "").is(t, "ESCALATED", false, first.ID, "Outcome not known yet", "Do not repeat")
}

// A model's API refuses every tool if one has a string for a bound.
func TestALargeBoundInASchemaStaysANumber(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, testbed.Replace("minimum: 1}", "minimum: 1, maximum: 9223372036854775807}"))
	schema := connect(t, bed.HTTPAddr(), bed.Token("payer")).tools()["payment_send"].InputSchema.(map[string]any)
	if bound := schema["properties"].(map[string]any)["cents"].(map[string]any)["maximum"]; bound != float64(1<<63) {
		t.Errorf("the bound is %#v", bound)
	}
}
