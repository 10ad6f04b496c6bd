package bank_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/demo/bank"
)

const (
	payments = "/accounts/ops/payments"
	order    = `{"reference":"r","to":"acme","cents":5}`
)

type teller struct {
	*bank.Bank
	t   *testing.T
	url string
}

func open(t *testing.T, options bank.Options) teller {
	t.Parallel()
	options.Token = "token"
	b := bank.New(options)
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	return teller{b, t, server.URL}
}

// call gives status 0 when the answer does not arrive whole.
func (b teller) call(path, body string, headers ...string) (int, string) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r, _ := http.NewRequest(method, b.url+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer token")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

func (b teller) expect(code int, part, path, body string, headers ...string) {
	b.t.Helper()
	if got, text := b.call(path, body, headers...); got != code || !strings.Contains(text, part) {
		b.t.Errorf("%s %s: %d %.200q; want %d with %q", path, body, got, text, code, part)
	}
}

func (b teller) expectBooks(requests, payments int) {
	b.t.Helper()
	if r, p := len(b.Requests()), len(b.Payments()); r != requests || p != payments {
		b.t.Errorf("%d requests and %d payments; want %d and %d", r, p, requests, payments)
	}
}

// hold leaves a payment inside the bank. The function returned lets it go on, and gives its status.
func (b teller) hold(headers ...string) func() int {
	release, done := make(chan struct{}), make(chan int)
	b.Fail(bank.Hold(release))
	go func() { code, _ := b.call(payments, order, headers...); done <- code }()
	for len(b.Requests()) == 0 {
		time.Sleep(time.Millisecond)
	}
	return func() int { close(release); return <-done }
}

func TestFaults(t *testing.T) {
	released := make(chan struct{})
	close(released)
	for _, c := range []struct {
		fault  bank.Fault
		code   int
		part   string
		booked int
	}{
		{bank.None, 200, `"settled"`, 1},
		{bank.LoseRequest, 0, "", 0},
		{bank.LoseReply, 0, "", 1},
		{bank.HoldReply(released), 200, `"settled"`, 1},
		{bank.Delay(time.Millisecond), 200, `"settled"`, 1},
		{bank.Status(429), 429, "", 0},
		{bank.StatusAfter(500), 500, "", 1},
		{bank.Processing, 202, `"processing"`, 1},
		{bank.Decline, 200, `"declined"`, 1},
		{bank.CutBody, 0, "", 1},
		{bank.HugeBody, 200, "        {", 1},
		{bank.BinaryBody, 200, "\x00\xff", 1},
		{bank.Redirect("/elsewhere"), 307, "", 0},
	} {
		t.Run(c.fault.String(), func(t *testing.T) {
			b := open(t, bank.Options{})
			b.Fail(c.fault)
			b.expect(c.code, c.part, payments, order)
			b.expectBooks(1, c.booked)
			b.expect(200, `"settled"`, payments, order)
		})
	}
}

func TestRefusalsFormsAndChaos(t *testing.T) {
	b := open(t, bank.Options{})
	b.expect(401, "", payments, order, "Authorization", "Bearer other")
	b.expect(401, "", "/payments", "", "Authorization", "")
	b.expect(400, "", payments, `{"reference":"r","to":"acme","cents":-5}`)
	b.expect(200, `"cents":7`, payments, "reference=r&to=acme&cents=7", "Content-Type", "application/x-www-form-urlencoded")
	b.SetChaos(func(r bank.Request) bank.Fault { return bank.Status(500 + r.Attempt) })
	b.expect(503, "", payments, order, "Remit-Attempt", "3")
	b.expectBooks(4, 1)
}

func TestDedupe(t *testing.T) {
	b := open(t, bank.Options{Dedupe: true})
	key := []string{"Idempotency-Key", "k"}
	b.expect(200, "pay_1", payments, order, key...)
	b.expect(200, "pay_1", payments, order, key...)
	b.expect(422, "", payments, strings.Replace(order, "5", "6", 1), key...)
	b.expectBooks(3, 1)
}

func TestKeyInFlight(t *testing.T) {
	b := open(t, bank.Options{Dedupe: true})
	finish := b.hold("Idempotency-Key", "k")
	b.expect(409, "in flight", payments, order, "Idempotency-Key", "k")
	if code := finish(); code != 200 {
		t.Errorf("the held payment got %d", code)
	}
	b.expectBooks(2, 1)
}

func TestFenceStopsAHeldPaymentAndOnlyRises(t *testing.T) {
	b := open(t, bank.Options{})
	finish := b.hold("Remit-Attempt", "2")
	b.expect(200, `"attempt":2`, "/fences", `{"reference":"r","attempt":2}`)
	b.expect(200, `"attempt":2`, "/fences", `{"reference":"r","attempt":1}`)
	if code := finish(); code != 409 {
		t.Errorf("the fenced payment got %d", code)
	}
	b.expect(200, "", payments, order, "Remit-Attempt", "3")
	b.expectBooks(2, 1)
}

func TestLists(t *testing.T) {
	b := open(t, bank.Options{PageSize: 2})
	for day, reference := range []string{"a", "b", "a", "a", "b"} {
		b.Book(bank.Payment{Reference: reference, CreatedAt: time.Date(2030, 1, 1+day, 0, 0, 0, 0, time.UTC)})
	}
	for path, want := range map[string]string{
		"/payments":             "12|34|5|",
		"/payments?reference=a": "13|4|",
		"/payments?reference=c": "|",
		"/payments?since=2030-01-02T00:00:00Z&until=2030-01-04T00:00:00Z": "23|",
	} {
		got := ""
		for next := &path; next != nil; got += "|" {
			var page struct {
				Payments []bank.Payment
				Next     *string
			}
			_, text := b.call(*next, "")
			_ = json.Unmarshal([]byte(text), &page)
			for _, p := range page.Payments {
				got += strings.TrimPrefix(p.ID, "pay_")
			}
			next = page.Next
		}
		if got != want {
			t.Errorf("%s: pages %s; want %s", path, got, want)
		}
	}
	b.FailReadback(bank.Lag, bank.WrongShape)
	b.expect(200, `{"next":null,"payments":[]}`, "/payments", "")
	b.expect(200, `"items"`, "/payments", "")
	b.HideRecords(true)
	b.expect(200, `"payments":[]`, "/payments", "")
	b.expect(400, "", "/payments?since=yesterday", "")
}

func TestSpendingFollowsSettlementsAndRefunds(t *testing.T) {
	b := open(t, bank.Options{})
	b.Fail(bank.Processing)
	b.expect(202, "", payments, order)
	b.expect(200, "", payments, order)
	b.expect(200, `"spent":10`, "/accounts/ops", "")
	b.Settle("pay_1", bank.StatusDeclined)
	b.expect(200, `"spent":5`, "/accounts/ops", "")
	b.expect(400, "", "/payments/pay_1/refunds", `{"reference":"undo"}`)
	b.expect(404, "", "/payments/pay_9/refunds", `{"reference":"undo"}`)
	b.expect(200, "", "/payments/pay_2/refunds", `{"reference":"undo"}`)
	b.expect(200, `"payment":"pay_2"`, "/refunds?reference=undo", "")
	b.expect(200, `"spent":0`, "/accounts/ops", "")
}
