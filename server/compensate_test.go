package server_test

import (
	"net/http"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The refund has no once_per, so only the link to its payment keeps it from happening twice.
const refunds = `
principals:
  clerk-a: {kind: human, groups: [clerks]}
  clerk-b: {kind: human, groups: [clerks]}
  trainee: {kind: human}
actions:
  refund:
    target: bank
    policy: refunds
    params: {required: [payment], properties: {payment: {type: string}}}
    resource: $"payment/{params.payment}"
    call: {method: POST, path: "/payments/{params.payment}/refunds", json: '{"reference": intent_id}'}
    readback:
      path: /refunds?reference={intent_id}
      records: response.body.refunds
      match: record.reference == intent_id
      agrees: record.payment == params.payment
grants:
  undo: {to: "group:clerks", rights: [compensate, inspect], actions: [payment.send], resources: ["*"]}
  refund: {to: "group:clerks", rights: [propose, execute], actions: [refund], resources: ["*"]}
  undo-only: {to: trainee, rights: [compensate, inspect], actions: [payment.send], resources: ["*"]}
`

func withRefunds(t *testing.T) *tb.Bed {
	t.Parallel()
	return tb.New(t, tb.Options{}, tb.File("refunds.yaml", refunds), tb.File("refunds.rego", "package refunds\nallow := true"),
		withKeys(`undo: {action: refund, params: '{"payment": result.id}'}`))
}

func compensating(t *testing.T, c *tb.Caller, id, key string) (*remitv1.Intent, error) {
	response, err := c.Intents.Compensate(t.Context(), &remitv1.CompensateRequest{IntentId: id, IdempotencyKey: key})
	return response.GetIntent(), err
}

func refunded(t *testing.T, bed *tb.Bed, payments ...string) {
	t.Helper()
	if got := bed.Bank.Refunds(); !slices.EqualFunc(got, payments, func(r bank.Refund, id string) bool { return r.Payment == id }) {
		t.Fatalf("the bank refunded %v; want %v", got, payments)
	}
}

func TestCompensateMakesALinkedIntent(t *testing.T) {
	bed := withRefunds(t)
	clerk := bed.As("clerk-a")
	bed.As("payer").Execute(tb.Payment("other", 100))
	bed.Bank.Fail(bank.LoseReply) // the result is then the record
	paid := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	undo := tb.Is(t, must(compensating(t, clerk, paid.GetId(), "")), approved)
	if again := must(compensating(t, clerk, paid.GetId(), "")); undo.GetCompensates() != paid.GetId() || again.GetId() != undo.GetId() {
		t.Errorf("the first is %v, and the second %v", undo, again)
	}
	refunded(t, bed)

	// One that had no effect leaves the way open for another.
	bed.Bank.FailRefund(bank.Status(http.StatusForbidden), bank.LoseReply)
	tb.Is(t, clerk.ExecuteID(undo.GetId(), tb.Patience), failed)
	undo = must(compensating(t, clerk, paid.GetId(), "second"))
	tb.Is(t, clerk.ExecuteID(undo.GetId(), tb.Patience), succeeded)
	if third := tb.Is(t, must(compensating(t, clerk, paid.GetId(), "third")), duplicate); third.GetDuplicateOf() != undo.GetId() {
		t.Errorf("the third names %s", third.GetDuplicateOf())
	}
	refunded(t, bed, "pay_2")
	tb.Is(t, clerk.Get(paid.GetId()), succeeded)
}

func TestCompensateNeedsItsRightAndAnEffect(t *testing.T) {
	bed := withRefunds(t)
	paid := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	for _, who := range []string{"payer", "auditor"} {
		_, err := compensating(t, bed.As(who), paid.GetId(), "")
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	}
	_, err := compensating(t, bed.As("stranger"), paid.GetId(), "")
	tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")
	// The right to compensate is no grant for the action that undoes.
	tb.Is(t, must(compensating(t, bed.As("trainee"), paid.GetId(), "")), denied, "NO_GRANT")
	_, err = compensating(t, bed.As("clerk-a"), bed.As("payer").Propose(tb.Payment("unpaid", 100)).GetId(), "")
	tb.Refused(t, err, codes.FailedPrecondition, "WRONG_STATE")
	refunded(t, bed)
}

func TestRacingCompensationsTakeEffectOnce(t *testing.T) {
	bed := withRefunds(t)
	clerks := []*tb.Caller{bed.As("clerk-a"), bed.Start().As("clerk-b")}
	var payments []string
	for _, invoice := range []string{"a", "b", "c", "d", "e"} {
		paid := tb.Is(t, bed.As("payer").Execute(tb.Payment(invoice, 100)), succeeded)
		payments = append(payments, paid.GetResult().GetStructValue().AsMap()["id"].(string))
		undos := make([]*remitv1.Intent, len(clerks))
		together(len(clerks), func(i int) { undos[i] = must(compensating(t, clerks[i], paid.GetId(), "")) })
		together(len(clerks), func(i int) { undos[i] = clerks[i].ExecuteID(undos[i].GetId(), tb.Patience) })
		slices.SortFunc(undos, func(a, b *remitv1.Intent) int { return int(a.GetState() - b.GetState()) })
		if tb.Is(t, undos[1], duplicate).GetDuplicateOf() != tb.Is(t, undos[0], succeeded).GetId() {
			t.Errorf("the duplicate names %s", undos[1].GetDuplicateOf())
		}
		refunded(t, bed, payments...)
	}
}

func TestARedactedResultUndoesNothing(t *testing.T) {
	bed := withRefunds(t)
	beforeBank(t, bed, map[string]http.HandlerFunc{"/accounts/": func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"status":"settled","id":"` + tb.BankToken + `"}`))
	}})
	paid := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	_, err := compensating(t, bed.As("clerk-a"), paid.GetId(), "")
	tb.Refused(t, err, codes.FailedPrecondition, "NO_UNDO")
}
