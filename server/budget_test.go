package server_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func budgets(t *testing.T, c *tb.Caller, grant string) []*remitv1.BudgetUse {
	t.Helper()
	return must(c.Authority.GetBudgets(t.Context(), &remitv1.GetBudgetsRequest{Grant: grant})).GetBudgets()
}

func wantUse(t *testing.T, use *remitv1.BudgetUse, spent, reserved, left int64) {
	t.Helper()
	if use.GetSpent() != spent || use.GetReserved() != reserved || use.GetLeft() != left {
		t.Errorf("got %v; want %d spent, %d reserved, %d left", use, spent, reserved, left)
	}
}

func TestTwoReplicasDoNotOverspendOneBudget(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 100, per: total}]"), tb.Replace("{type: integer, minimum: 1}", "{type: integer}"))
	callers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer")}
	bed.Bank.Fail(bank.LoseRequest)
	var admitted atomic.Int32
	together(50, func(i int) {
		resp, err := callers[i%2].Intents.Execute(t.Context(), tb.Executing(tb.Payment(strconv.Itoa(i), 30), 0))
		if in := resp.GetIntent(); in.GetState() == executing {
			admitted.Add(1)
		} else if !tb.Has(in, "BUDGET_EXCEEDED") {
			t.Errorf("got %v, %v", resp, err)
		}
	})
	if admitted.Load() != 3 {
		t.Fatalf("%d were admitted", admitted.Load())
	}
	tb.Eventually(t, "two to succeed", func() bool { return budgets(t, callers[0], "")[0].GetSpent() == 60 && len(bed.Bank.Requests()) == 3 })
	wantUse(t, budgets(t, callers[0], "")[0], 60, 30, 10)

	_, err := callers[0].Intents.Execute(t.Context(), tb.Executing(tb.Payment("negative", -30), 0))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS")
	bed.Paid(2, 3)
}

func TestFailedReleasesAndSpendingSurvivesANewBundle(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 100, per: total}]"))
	payer := bed.As("payer")
	bed.Bank.Fail(bank.Status(402))
	tb.Is(t, payer.Execute(tb.Payment("a", 100)), failed)
	tb.Is(t, payer.Execute(tb.Payment("b", 100)), succeeded)
	bed.Install(tb.Bundle(t, tb.Budgets("[{unit: EUR, amount: 130, per: total}]")))
	if why := tb.Is(t, payer.Execute(tb.Payment("c", 31)), denied, "BUDGET_EXCEEDED").GetReasons()[0].GetMessage(); !strings.Contains(why, "EUR 0.30 is left") {
		t.Errorf("the denial says %q", why)
	}
	tb.Is(t, payer.Execute(tb.Payment("d", 30)), succeeded)
	bed.Paid(2, 3)
}

func TestTheNextGrantWithRoomPays(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{count: 1, per: total}]"), tb.File("more.yaml", `grants:
  reserve: {to: payer, rights: [propose, execute], actions: [payment.send], resources: [account/*], budgets: [{count: 1, per: total, each: resource}]}`))
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(tb.Payment("a", 1)), succeeded)
	wantUse(t, budgets(t, payer, "reserve")[0], 0, 0, 1)
	tb.Is(t, payer.Execute(tb.Payment("b", 1)), succeeded)
	tb.Is(t, payer.Execute(tb.Payment("c", 1)), denied, "BUDGET_EXCEEDED")
	tb.Is(t, payer.Execute(withParam(tb.Payment("d", 1), "from", "travel")), succeeded)
	if uses := budgets(t, payer, "reserve"); len(uses) != 2 || uses[1].GetSubject() != "account/travel" {
		t.Errorf("uses: %v", uses)
	}
	bed.Paid(3, 3)
}

func TestOverAsksForApproval(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 100, per: total, over: {group: finance, count: 1}}, {unit: EUR, amount: 200, per: total}]"))
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(tb.Payment("a", 80)), succeeded)
	in := tb.Is(t, payer.Execute(tb.Payment("b", 80)), awaiting)
	bed.As("approver-a").Approve(in)
	payer.Await(in.GetId(), succeeded)
	tb.Is(t, payer.Execute(tb.Payment("c", 80)), denied, "BUDGET_EXCEEDED")
	bed.Paid(2, 2)
}

func TestARollingBudgetRenews(t *testing.T) {
	t.Parallel()
	const window = 2 * time.Second
	bed := tb.New(t, tb.Options{}, tb.Budgets("[{count: 1, rolling: 2s}]"))
	payer := bed.As("payer")
	first := tb.Is(t, payer.Execute(tb.Payment("first", 1)), succeeded)
	var next *remitv1.Intent
	tries := 0
	tb.Eventually(t, "the budget to renew", func() bool {
		tries++
		next = payer.Execute(tb.Payment(strconv.Itoa(tries), 1))
		if next.GetState() == denied && !strings.Contains(next.GetReasons()[0].GetMessage(), "more comes at") {
			t.Fatalf("the denial says %v", next.GetReasons())
		}
		return next.GetState() == succeeded
	})
	if gap := next.GetProposedAt().AsTime().Sub(first.GetProposedAt().AsTime()); gap < window {
		t.Errorf("the second came after %s", gap)
	}
	bed.Paid(2, 2)
}

func TestALoopingAgentIsToldWhenToComeBack(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.Limits.Rate, c.Limits.MaxAwaiting = 0.001, 2 }})
	propose := func(r *tb.Replica, invoice string) error {
		_, err := r.As("payer").Intents.Propose(t.Context(), &remitv1.ProposeRequest{Proposal: tb.Payment(invoice, 60000)})
		return err
	}
	bed.As("payer").Propose(tb.Payment("a", 60000))
	err := propose(bed.Replica, "b")
	tb.Refused(t, err, codes.ResourceExhausted, "RATE_LIMITED")
	if retry, ok := status.Convert(err).Details()[1].(*errdetails.RetryInfo); !ok || retry.GetRetryDelay().AsDuration() < time.Minute {
		t.Errorf("details: %v", status.Convert(err).Details())
	}
	tb.Is(t, bed.As("stranger").Propose(tb.Payment("a", 1)), denied)

	unlimited := bed.Start(func(c *server.Config) { c.Limits.Rate = 0 })
	unlimited.As("payer").Propose(tb.Payment("b", 60000))
	tb.Refused(t, propose(unlimited, "c"), codes.ResourceExhausted, "TOO_MANY_AWAITING")
	tb.Is(t, unlimited.As("payer").Propose(tb.Payment("b", 60000)), awaiting)
}

func TestARetryStillNeedsTheApprovalThatABudgetAskedFor(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery(tb.Fence), tb.Budgets("[{unit: EUR, amount: 10, per: total, over: {group: finance, count: 1}}]"))
	release, open := latch(t)
	bed.Bank.Fail(bank.LoseRequest)
	bed.Bank.FailFence(bank.Hold(release))
	payer := bed.As("payer")
	in := bed.As("approver-a").Approve(payer.Execute(tb.Payment("a", 80)))
	payer.Await(in.GetId(), unknown)
	must(bed.As("operator").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "approve-payments"}))
	open()
	tb.Is(t, payer.Await(in.GetId(), failed), failed, "APPROVAL_LAPSED")
	bed.Paid(0, 1)
}
