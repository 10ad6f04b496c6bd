package mcp_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server/mcp"
)

// payments is the arguments of a batch that pays each amount. Its members name the tool, not the action.
func payments(more string, cents ...int) string {
	var members []string
	for i, amount := range cents {
		members = append(members, fmt.Sprintf(`{"action": "payment_send", "params": {"invoice": "%d", "from": "ops", "to": "acme", "cents": %d}}`, i, amount))
	}
	return fmt.Sprintf(`{"members": [%s]%s}`, strings.Join(members, ", "), more)
}

func (a agent) await(id string) report {
	a.t.Helper()
	return a.call("remit_wait", fmt.Sprintf(`{"intent_id": %q, "seconds": 50}`, id))
}

func TestARepeatedBatchActsOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	first := payer.call("remit_batch", payments("", 100, 200))
	payer.await(first.BatchID).is(t, "DONE", false, "EUR 3.00")
	payer.call("remit_batch", payments(`, "note": "in other words"`, 100, 200)).is(t, "DONE", false, first.BatchID, "only a new idempotency_key")
	later := httptest.NewServer(mcp.HandlerAhead(bed.As("payer"), 1000*time.Hour))
	t.Cleanup(later.Close)
	connect(t, later.Listener.Addr().String(), "").call("remit_batch", payments("", 100, 200)).is(t, "DONE", false, "nothing new was started")
	bed.Paid(2, 2)
	second := payer.call("remit_batch", payments(`, "idempotency_key": "on purpose"`, 100, 200))
	payer.await(second.BatchID).is(t, "DONE", false)
	bed.Paid(4, 4)
}

func TestABadBatchStartsNothing(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	for arguments, words := range map[string]string{
		payments("", 100, 0):                           "members[1]",
		payments("", 100, 9007199254740993):            "2^53",
		payments(`, "members": []`, 100):               "twice",
		payments(`, "order": "random"`, 100):           "parallel or sequence",
		payments(`, "on_failure": "undo"`, 100):        "needs order sequence",
		`{"members": [{"action": "x", "params": {}}]}`: "you have no action",
		`{"members": []}`:                              "at least one",
	} {
		payer.call("remit_batch", arguments).is(t, "", true, "started nothing", words)
	}
	bed.Paid(0, 0)
}

func TestAPartlyDoneBatchListsWhatStands(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	// The member that waits lies beyond the first page.
	started := payer.call("remit_batch", payments("", append(slices.Repeat([]int{100}, 101), 60000)...))
	started.is(t, "AWAITING_APPROVAL", false, "Do not propose it", "remit approve "+started.BatchID)
	testbed.Eventually(t, "the small payments", func() bool { return len(bed.Bank.Payments()) == 101 })
	payer.call("remit_cancel_batch", fmt.Sprintf(`{"batch_id": %q}`, started.BatchID))
	r := payer.await(started.BatchID).is(t, "PARTIAL", true, `"unlisted":1`, `"SUCCEEDED":101`)
	if len(r.Standing) != 100 || len(r.Others) != 1 || r.Others[0].Index != 101 {
		t.Errorf("%d stand, and the others are %v", len(r.Standing), r.Others)
	}
	bed.Paid(101, 101)
}

func TestASequenceIsUnknownUntilItIsUndone(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{Files: testbed.Shop(t)})
	checkout := connect(t, bed.HTTPAddr(), bed.Token("checkout"))
	release := make(chan struct{})
	bed.Bank.FailStep("charge", bank.HoldReply(release))
	started := checkout.call("remit_batch", `{"order": "sequence", "on_failure": "undo", "members": [
		{"action": "shop.reserve", "params": {"order": "1"}},
		{"action": "shop.charge", "params": {"order": "1", "cents": 4200}},
		{"action": "shop.ship", "params": {"order": "1", "to": "home"}}]}`).is(t, "RUNNING", false, "not known yet")
	testbed.Eventually(t, "the charge", func() bool { return len(bed.Bank.Steps()) == 2 })
	checkout.call("remit_cancel_batch", fmt.Sprintf(`{"batch_id": %q}`, started.BatchID)).is(t, "RUNNING", false, "may have happened")
	close(release)
	r := checkout.await(started.BatchID).is(t, "UNDONE", true, "nothing of it stands")
	if got := bed.Bank.History("1"); !slices.Equal(got, []string{"reserve", "charge", "refund", "release"}) || r.Standing != nil {
		t.Fatalf("the shop has booked %v, and the report is %s", got, r.Text)
	}
	checkout.await(r.Others[1].ID).is(t, "SUCCEEDED", false, "no longer stands", `"undone_by":"`+r.Others[1].UndoneBy, started.BatchID)
}
