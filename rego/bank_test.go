package rego_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/rego"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func serveStarter(t *testing.T, name string) *tb.Bed {
	t.Parallel()
	files, err := rego.Starter(name)
	conntest.Must(t, err)
	tb.Replace("http://127.0.0.1:9090", "${BANK_URL}")(t, files)
	return tb.New(t, tb.Options{Files: files, Bank: bank.Options{Dedupe: true}})
}

// postToBank goes around Remit, as a request that a restored ledger has forgotten did.
func postToBank(t *testing.T, bed *tb.Bed, path, key, body string) {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+tb.BankToken)
	request.Header.Set("Idempotency-Key", key)
	reply := httptest.NewRecorder()
	bed.Bank.ServeHTTP(reply, request)
	if reply.Code != http.StatusOK {
		t.Fatalf("the bank answered %d %s", reply.Code, reply.Body)
	}
}

func TestAPaymentWhoseKeyTheBankHasUsedIsNotCalledFailed(t *testing.T) {
	bed := serveStarter(t, "payments")
	proposal := tb.Payment("1042", 4200)
	proposal.Purpose = "invoices"
	id := bed.As("payer").Propose(proposal).GetId()
	postToBank(t, bed, "/accounts/ops/payments", id, `{"reference":"`+id+`","invoice":"1042","to":"acme","cents":4100}`)
	tb.Is(t, bed.As("payer").ExecuteID(id, tb.Patience), v1.State_STATE_ESCALATED, "RECORDS_CONFLICT")
}

func TestARefundWhoseKeyTheBankHasUsedIsNotCalledFailed(t *testing.T) {
	bed := serveStarter(t, "refunds")
	for _, reference := range []string{"a", "b"} {
		postToBank(t, bed, "/accounts/ops/payments", reference, `{"reference":"`+reference+`","to":"acme","cents":100}`)
	}
	id := bed.As("support-agent").Propose(tb.Asking("payment.refund", "k", `{"reference":"b"}`)).GetId()
	postToBank(t, bed, "/payments/pay_1/refunds", id, `{"reference":"`+id+`"}`)
	tb.Is(t, bed.As("support-agent").ExecuteID(id, tb.Patience), v1.State_STATE_ESCALATED, "RECORDS_CONFLICT")
}
