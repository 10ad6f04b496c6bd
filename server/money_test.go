package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// shop keeps its books in decimal text, and loses the reply to every payment.
type shop struct {
	mu       sync.Mutex
	payments []json.RawMessage
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodGet {
		fmt.Fprintf(w, `{"payments": %s}`, must(json.Marshal(append([]json.RawMessage{}, s.payments...))))
		return
	}
	s.payments = append(s.payments, must(io.ReadAll(r.Body)))
	panic(http.ErrAbortHandler)
}

func (s *shop) books() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(must(json.Marshal(s.payments)))
}

func shopBed(t *testing.T) (*shop, *tb.Bed) {
	books := &shop{}
	target := httptest.NewServer(books)
	t.Cleanup(target.Close)
	return books, tb.New(t, tb.Options{Files: bundle.Files{
		"open.rego": []byte("package open\nallow := true\ndeny contains \"inexact\" if 0.1 + 0.2 != 0.3\n"),
		"remit.yaml": []byte(`
principals: {agent: {kind: agent}, auditor: {kind: human}}
units: {gold: {decimals: 3}}
targets:
  shop: {timeout: 3s, http: {url: "` + target.URL + `"}}
grants:
  all: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}
  look: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
actions:
  pay:
    target: shop
    policy: open
    resource: '"r"'
    params: {required: [price], properties: {price: {type: [string, number]}}}
    amount: to_number(params.price) * 100
    unit: EUR
    summary: $"{money.format(to_number(params.price) * 100, "EUR")} or {money.format(1500, "gold")}"
    call: {method: POST, path: /pay, json: '{"ref": intent_id, "value": sprintf("%.2f", [to_number(params.price)])}'}
    readback:
      path: /pay
      records: response.body.payments
      match: record.ref == intent_id and to_number(record.value) * 100 == round(to_number(params.price) * 100)
      agrees: to_number(record.value) == to_number(params.price)
    recovery: {settle: 1s}
  describe:
    target: shop
    policy: open
    resource: '"r"'
    params: {required: [count], properties: {count: {type: number}}}
    call: {method: POST, path: /pay, json: '{"memo": sprintf("%d items", [params.count])}'}
`),
	}})
}

func TestADecimalPriceIsPaidOnceAndSentAsItWasMeant(t *testing.T) {
	t.Parallel()
	books, bed := shopBed(t)
	agent := bed.As("agent")
	first := tb.Is(t, agent.Execute(tb.Asking("pay", "a", `{"price": "4.99"}`)), succeeded)
	second := tb.Is(t, agent.Execute(tb.Asking("pay", "b", `{"price": 12}`)), succeeded)
	if first.GetAmount() != 499 || first.GetSummary() != "EUR 4.99 or gold 1.500" {
		t.Errorf("the amount is %d, and the summary %q", first.GetAmount(), first.GetSummary())
	}
	_, err := agent.Intents.Execute(t.Context(), tb.Executing(tb.Asking("describe", "c", `{"count": 1.5}`), 0))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS")
	_, err = agent.Intents.Execute(t.Context(), tb.Executing(tb.Asking("pay", "d", `{"price": "1e999999999"}`), 0))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS")
	want := fmt.Sprintf(`[{"ref":%q,"value":"4.99"},{"ref":%q,"value":"12.00"}]`, first.GetId(), second.GetId())
	if got := books.books(); got != want {
		t.Errorf("the books hold %s", got)
	}
	bed.Verify()
}

// Release 1 wrote this fixture, with two payments that the shop had booked and whose outcome was unknown.
func TestIntentsAndDecisionsOfRelease1KeepTheirArithmetic(t *testing.T) {
	t.Parallel()
	const dir = "testdata/binary-arithmetic"
	books := &shop{}
	conntest.Must(t, json.Unmarshal(must(os.ReadFile(dir+"/books.json")), &books.payments))
	before := books.books()
	serveAt(t, "127.0.0.1:17491", books) // the intents have pinned it
	url, _ := loadLedger(t, dir)
	bed := fixtureBed(t, dir, url)
	agent := bed.As("agent")

	floored := agent.Await(agent.Propose(tb.Asking("floored", "floored", `{"price": "0.53"}`)).GetId(), succeeded)
	agent.Await(agent.Propose(tb.Asking("priced", "priced", `{"price": "4.99"}`)).GetId(), succeeded)
	undo := must(agent.Intents.Compensate(t.Context(), &remitv1.CompensateRequest{IntentId: floored.GetId()})).GetIntent()
	if cents := undo.GetParams().GetFields()["cents"].GetNumberValue(); cents != 52 {
		t.Errorf("52 cents were paid, and the undo is of %v", cents)
	}
	tb.Is(t, agent.Execute(tb.Asking("priced", "anew", `{"price": "4.99"}`)), duplicate)
	tb.Is(t, agent.Execute(tb.Asking("floored", "exact", `{"price": "0.53"}`)), denied)
	if after := books.books(); after != before {
		t.Errorf("the books now hold %s", after)
	}
	if found := bed.Verify(); found.Replayed < 4 {
		t.Errorf("%d decisions were replayed", found.Replayed)
	}
}

func TestTheJSONAPIRefusesANumberThatItWouldRound(t *testing.T) {
	t.Parallel()
	_, bed := shopBed(t)
	for count, want := range map[string]int{
		"1234567890.123456789": http.StatusBadRequest, "1.0000000000000000001": http.StatusBadRequest, "1e-999": http.StatusBadRequest,
		"9007199254740993": http.StatusBadRequest, "12.000": http.StatusOK, "1.2e1": http.StatusOK,
	} {
		body := fmt.Sprintf(`{"proposal": {"action": "describe", "idempotencyKey": "%[1]s", "params": {"count": %[1]s}}}`, count)
		request := must(http.NewRequest(http.MethodPost, "http://"+bed.HTTPAddr()+remitv1.IntentService_Propose_FullMethodName, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+bed.Token("agent"))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		answer := must(io.ReadAll(response.Body))
		response.Body.Close()
		explained := bytes.Contains(answer, []byte("INVALID_PARAMS")) && bytes.Contains(answer, []byte("params.count: ")) && bytes.Contains(answer, []byte("as a string"))
		if response.StatusCode != want || explained == (want == http.StatusOK) {
			t.Errorf("%s: got %s, %s", count, response.Status, answer)
		}
	}
}
