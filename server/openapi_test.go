package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/admission"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

func TestTheOpenAPIDocumentHasJustTheMethodsThatAreServed(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	c := newJSONClient(t, bed)
	methods := served(t, bed.Replica)
	if len(methods) != len(c.document.Paths) {
		t.Errorf("the server has %d methods and the document %d", len(methods), len(c.document.Paths))
	}
	for _, m := range methods {
		item, ok := c.document.Paths[fullName(m)]
		if !ok || item.Post.Stream != m.IsStreamingServer() || item.Post.Description == "" {
			t.Errorf("%s is missing or wrong; run scripts/tool buf generate", fullName(m))
			continue
		}
		method := strings.TrimPrefix(fullName(m), "/remit.v1.")
		// Only a route that the gateway has can find fault with a field.
		misspelt := c.call("payer", method, `{"noSuchField": 1}`, nil)
		if body := misspelt.next(); misspelt.StatusCode != http.StatusBadRequest {
			t.Errorf("%s has no route: %s", method, body)
		}
		want := http.StatusUnauthorized
		if item.Post.Security != nil && len(item.Post.Security) == 0 {
			want = http.StatusOK
		}
		anonymous := c.call("", method, `{}`, nil)
		if body := anonymous.next(); anonymous.StatusCode != want {
			t.Errorf("without a credential the document expects %d from %s, which answered %s", want, method, body)
		}
	}
}

func TestTheOpenAPISchemasCompileAndRefuseWhatTheServerRefuses(t *testing.T) {
	t.Parallel()
	c := newJSONClient(t, tb.New(t, tb.Options{}))
	for name := range c.document.Components.Schemas {
		if _, err := c.document.compiler.Compile(documentURL + "#/components/schemas/" + name); err != nil {
			t.Error(err)
		}
	}
	for _, bad := range []struct{ method, request string }{
		{"IntentService/Execute", `{"intentId": "a", "proposal": {}}`},
		{"IntentService/Execute", `{"intentId": "a", "wait": "1m"}`},
		{"IntentService/Execute", `{"proposal": {"params": []}}`},
		{"IntentService/ListIntents", `{"states": ["DONE"]}`},
		{"AuditService/GetProof", `{"size": "1.5"}`},
		{"AuditService/Export", `{"since": "yesterday"}`},
		{"AuthorityService/ApplyBundle", `{"files": {"remit.yaml": "!"}}`},
	} {
		if c.document.validateRequest("/remit.v1."+bad.method, bad.request) == nil {
			t.Errorf("the document allows %s", bad.request)
		}
		answer := c.call("operator", bad.method, bad.request, nil)
		if body := answer.next(); answer.StatusCode != http.StatusBadRequest {
			t.Errorf("the server answered %s with %s", bad.request, body)
		}
	}
}

// goodCalls succeed in this order. Their words in capitals are filled in.
var goodCalls = []struct{ principal, method, request string }{
	{"payer", "IntentService/Preview", `{"proposal": PAYMENT}`},
	{"payer", "IntentService/Execute", `{"proposal": PAYMENT, "wait": "30.5s"}`},
	{"payer", "IntentService/StreamExecute", `{"execute": {"proposal": PAYMENT, "wait": "30s"}}`},
	{"payer", "IntentService/ListActions", `{}`},
	{"payer", "IntentService/GetBatch", `{"batchId": "BATCH"}`},
	{"approver-a", "ReviewService/ListInbox", `{}`},
	{"approver-a", "ReviewService/CountQueues", `{}`},
	{"approver-a", "ReviewService/ReviewIntent", `{"intentId": "INTENT"}`},
	{"approver-a", "ReviewService/ReviewBatch", `{"batchId": "BATCH"}`},
	{"approver-a", "IntentService/Approve", `{"intentId": "INTENT", "digest": "DIGEST"}`},
	{"payer", "IntentService/Cancel", `{"intentId": "INTENT"}`},
	{"payer", "IntentService/WatchIntents", `{"intentIds": ["INTENT"]}`},
	{"payer", "IntentService/ListIntents", `{"states": ["STATE_SUCCEEDED", "STATE_CANCELLED"], "pageSize": 1}`},
	{"payer", "IdentityService/GetCaller", `{}`},
	{"payer", "AuthorityService/GetBudgets", `{"grant": "pay-invoices"}`},
	{"operator", "AuthorityService/ListGrants", `{}`},
	{"operator", "AuthorityService/GetBundle", `{}`},
	{"operator", "AuthorityService/ListBundles", `{}`},
	{"operator", "AuthorityService/PlanBundle", `{"files": FILES}`},
	{"operator", "AuthorityService/CreateToken", `{"principal": "payer"}`},
	{"operator", "AuthorityService/ListTokens", `{}`},
	{"asker", "ExchangeService/GetRun", `{"run": "RUN"}`},
	{"asker", "ExchangeService/GetArtefact", `{"handle": "HANDLE"}`},
	{"asker", "ReviewService/DrawRun", `{"run": "RUN"}`},
	{"auditor", "ReviewService/CountOutcomes", `{"since": "2020-01-01T00:00:00Z", "step": "3600s", "periods": 2}`},
	{"auditor", "AuditService/ListReceipts", `{}`},
	{"auditor", "AuditService/GetCheckpoint", `{}`},
	{"auditor", "AuditService/GetProof", `{"size": "2", "position": "0"}`},
	{"auditor", "AuditService/Export", `{}`},
	{"operator", "AuthorityService/Freeze", `{"reason": "a drill"}`},
	{"operator", "AuthorityService/ListFreezes", `{}`},
}

const jsonPayment = `{"action": "payment.send", "idempotencyKey": "j", "purpose": "invoices",
	"params": {"invoice": "j", "from": "ops", "to": "acme", "cents": 100}}`

func TestRealAnswersFitTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	team := tb.File("team.yaml", smallTeam)
	bed := tb.New(t, tb.Options{}, team)
	run := openRun(bed, "asker", "team", "acme")
	waiting := bed.As("payer").Execute(tb.Payment("a", 60000))
	fill := strings.NewReplacer(
		"PAYMENT", jsonPayment,
		"INTENT", waiting.GetId(),
		"DIGEST", waiting.GetDigest(),
		"BATCH", bed.As("payer").ProposeBatch(tb.Payments("job", 60000)).GetId(),
		"RUN", run.id,
		"HANDLE", run.do("asker", "ask", `{"text": "acme"}`),
		"FILES", string(must(json.Marshal(tb.Bundle(t, team, tb.Signed)))),
	)
	c := newJSONClient(t, bed)
	for _, good := range goodCalls {
		request := fill.Replace(good.request)
		if err := c.document.validateRequest("/remit.v1."+good.method, request); err != nil {
			t.Errorf("the request of %s: %v", good.method, err)
		}
		answer := c.call(good.principal, good.method, request, nil)
		if lines := answer.rest(); answer.StatusCode != http.StatusOK || len(lines) == 0 {
			t.Errorf("%s answered %s: %s", good.method, answer.Status, lines)
		}
	}
}

func TestRealErrorsFitTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	oneWaiting := func(config *server.Config) { config.Limits = admission.Limits{MaxAwaiting: 1} }
	bed := tb.New(t, tb.Options{Configure: oneWaiting})
	bed.As("payer").Execute(tb.Payment("j", 60000))
	reused := `{"proposal": ` + jsonPayment + `}`
	large := strings.NewReplacer(`"j"`, `"k"`, "100", "60000").Replace(reused)
	c := newJSONClient(t, bed)
	for _, refused := range []struct {
		method  string
		request string
		header  http.Header
		status  int
		detail  string
	}{
		{"IntentService/Execute", strings.Replace(large, "60000", `"many"`, 1), nil, 400, "google.rpc.BadRequest"},
		{"AuthorityService/GetBundle", `{}`, nil, 403, "NO_GRANT"},
		{"IntentService/ListIntents", `{}`, http.Header{"Origin": {"https://elsewhere.example"}}, 403, "CROSS_ORIGIN"},
		{"IntentService/GetIntent", `{"intentId": "in_none"}`, nil, 404, "INTENT_NOT_FOUND"},
		{"IntentService/Execute", reused, nil, 409, "IDEMPOTENCY_KEY_REUSED"},
		{"IntentService/Execute", large, nil, 429, "google.rpc.RetryInfo"},
		{"IntentService/StreamExecute", `{"execute": ` + large + `}`, nil, 429, "google.rpc.RetryInfo"},
	} {
		answer := c.call("payer", refused.method, refused.request, refused.header)
		if body := answer.next(); answer.StatusCode != refused.status || !strings.Contains(body, refused.detail) {
			t.Errorf("%s: got %s %s, want %d with %s", refused.method, answer.Status, body, refused.status, refused.detail)
		}
	}
}
