package server_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// revokeTokensOf revokes those that the principal has so far.
func revokeTokensOf(t *testing.T, bed *tb.Bed, principal string) {
	operator := bed.As("operator").Authority
	for _, token := range must(operator.ListTokens(t.Context(), &remitv1.ListTokensRequest{Principal: principal})).GetTokens() {
		must(operator.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: token.GetId(), Reason: "compromised"}))
	}
}

func TestRevokingAnyAuthorVoidsWhatIsBuiltOnTheirWork(t *testing.T) {
	// One wrote a cited result, one a result behind it, and one handed out slots behind it.
	for _, author := range []string{"calculator", "rule-reader", "receipt-reader"} {
		t.Run(author, func(t *testing.T) {
			bed := expensesBed(t, audited...)
			c := openClaim(bed, "c-1").workInSlots(2)
			ready := c.approved(t)
			waiting := tb.Is(t, c.propose("waiting"), awaiting)
			revokeTokensOf(t, bed, author)

			mentions(t, c.outlook(t, waiting), "EVIDENCE_VOID", "the token that "+author+" used has been revoked")
			tb.Is(t, c.propose("new"), denied, "EVIDENCE_VOID")
			tb.Is(t, bed.As("approver").Approve(waiting), denied, "EVIDENCE_VOID")
			tb.Is(t, c.pay(ready), denied, "EVIDENCE_VOID")
			bed.Paid(0, 0)
			bed.Verify()
		})
	}
}

func TestRevokingAnAuthorBetweenAttemptsStopsTheNext(t *testing.T) {
	bed := expensesBed(t)
	c := openClaim(bed, "c-1").work()
	in := c.approved(t)
	bed.Bank.SetChaos(func(bank.Request) bank.Fault {
		revokeTokensOf(t, bed, "trip-checker")
		return bank.Status(429)
	})
	tb.Is(t, c.pay(in), failed, "EVIDENCE_VOID")
	bed.Paid(0, 1)
}

func TestAReplicaThatHasNotHeardOfARevocationCannotPay(t *testing.T) {
	bed := expensesBed(t)
	far := bed.Start()
	c := openClaim(bed, "c-1").work()
	in := c.approved(t)
	// With the intent's row locked, the attempt is decided on good evidence and cannot commit.
	conn := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer conn.Close(t.Context())
	lock := must(conn.Begin(t.Context()))
	must(lock.Exec(t.Context(), `SELECT FROM intents WHERE id = $1 FOR UPDATE`, in.GetId()))
	payroll := far.As("payroll")
	answer := make(chan *remitv1.ExecuteResponse, 1)
	go func() {
		response, _ := payroll.Intents.Execute(t.Context(), tb.ExecutingID(in.GetId(), tb.Patience))
		answer <- response
	}()
	time.Sleep(100 * time.Millisecond) // if that is too short, the test is weaker and still passes
	revokeTokensOf(t, bed, "rule-reader")
	must(0, lock.Rollback(t.Context()))
	<-answer
	tb.Is(t, c.pay(in), denied, "EVIDENCE_VOID")
	bed.Paid(0, 0)
}

func TestOnlyTheRevokedTokensWorkIsVoid(t *testing.T) {
	bed := expensesBed(t)
	operator := bed.As("operator").Authority
	score := func(c *claim, token *remitv1.CreateTokenResponse) *claim {
		reader := bed.With(token.GetToken()).Exchange
		g := must(reader.Gather(t.Context(), &remitv1.GatherRequest{Run: c.id, Task: "trip"}))
		must(reader.Send(t.Context(), &remitv1.SendRequest{Run: c.id, Task: "trip", Basis: g.GetHandle(), Items: []*remitv1.Item{{Summary: object(aFinding)}}}))
		c.do("receipt-reader", "receipts", aFinding)
		c.do("rule-reader", "rules", aFinding)
		c.evidence["amount"] = c.do("calculator", "amount", `{"cents": 4200}`)
		c.evidence["eligibility"] = c.do("assessor", "eligibility", `{"eligible": true, "why": "it is"}`)
		return c
	}
	leaked := must(operator.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "trip-checker"}))
	bad := score(openClaim(bed, "c-1"), leaked)
	good := openClaim(bed, "c-2")
	brief := must(operator.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "trip-checker", Ttl: durationpb.New(3 * time.Second)}))
	score(good, brief)
	must(operator.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: leaked.GetTokenId()}))
	tb.Eventually(t, "the token to expire", func() bool {
		_, err := bed.With(brief.GetToken()).Exchange.GetRun(t.Context(), &remitv1.GetRunRequest{Run: good.id})
		return err != nil
	})
	tb.Is(t, bad.propose("bad"), denied, "EVIDENCE_VOID")
	tb.Is(t, good.pay(good.approved(t)), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestAFreezeOfAnAuthorHoldsWhatItWroteUntilTheThaw(t *testing.T) {
	bed := expensesBed(t, mayFreeze)
	operator := bed.As("operator")
	c := openClaim(bed, "c-1").work()
	in := tb.Is(t, c.propose("first"), awaiting)
	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "rule-reader", Reason: "odd"}))

	mentions(t, c.outlook(t, in), "FROZEN", "what rule-reader sent as rules", "odd")
	tb.Is(t, c.propose("new"), denied, "FROZEN")
	tb.Is(t, bed.As("approver").Approve(in), approved)
	tb.Is(t, bed.As("payroll").ExecuteID(in.GetId(), 300*time.Millisecond), approved, "FROZEN")
	bed.Paid(0, 0)
	previews := must(operator.Authority.ListFreezes(t.Context(), &remitv1.ListFreezesRequest{})).GetPreviews()
	if previews[0].GetReleased().GetCount() != 1 {
		t.Errorf("a thaw would release %v", previews)
	}

	must(operator.Authority.Thaw(t.Context(), &remitv1.ThawRequest{Principal: "rule-reader"}))
	bed.As("payroll").Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestOnlyAFreezeOfThePrincipalAloneRefusesItsSends(t *testing.T) {
	bed := expensesBed(t, slices.Concat(screened, []tb.Edit{mayFreeze})...)
	freeze := func(scope *remitv1.FreezeRequest) {
		must(bed.As("operator").Authority.Freeze(t.Context(), scope))
	}
	for _, scope := range []*remitv1.FreezeRequest{{}, {Action: "expense.*"}, {Target: "bank"}, {Principal: "intake", Action: "expense.pay"}} {
		freeze(scope)
	}
	c := openClaim(bed, "c-1")
	for _, principal := range []string{"intake", "rule-reader", "assessor"} {
		freeze(&remitv1.FreezeRequest{Principal: principal})
	}
	_, err := c.try("rule-reader", "rules", &remitv1.Item{Summary: object(aFinding)})
	tb.Refused(t, err, codes.PermissionDenied, "FROZEN")
	_, err = c.as("intake").OpenRun(t.Context(), &remitv1.OpenRunRequest{Topology: "reimbursement", Subject: "c-2", IdempotencyKey: "c-2"})
	tb.Refused(t, err, codes.PermissionDenied, "FROZEN")
	_, err = c.as("assessor").ActivateRoute(t.Context(), &remitv1.ActivateRouteRequest{Run: c.id, Route: "hunch"})
	tb.Refused(t, err, codes.PermissionDenied, "FROZEN")

	must(bed.As("operator").Authority.Thaw(t.Context(), &remitv1.ThawRequest{Principal: "rule-reader"}))
	c.do("rule-reader", "rules", aFinding)
}

func TestVerifyJudgesAuthorsAgainExceptForRelease1(t *testing.T) {
	for says, stop := range map[string]func(*testing.T, *tb.Bed){
		"has been revoked": func(t *testing.T, bed *tb.Bed) { revokeTokensOf(t, bed, "rule-reader") },
		"although a freeze held": func(t *testing.T, bed *tb.Bed) {
			must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "rule-reader"}))
		},
	} {
		t.Run(says, func(t *testing.T) {
			bed := expensesBed(t, mayFreeze)
			c := openClaim(bed, "c-1").work()
			tb.Is(t, c.pay(c.approved(t)), succeeded)
			stop(t, bed)
			bed.Verify()

			stoppedFirst := func(entries []receipts.Entry) []receipts.Entry {
				last := len(entries) - 1
				for entries[last].Outcome != "token_revoked" && entries[last].Outcome != "frozen" {
					last--
				}
				authority := slices.DeleteFunc(slices.Clone(entries[:last+1]), func(e receipts.Entry) bool { return e.Chain != receipts.AuthorityChain })
				return append(authority, slices.DeleteFunc(entries, func(e receipts.Entry) bool { return e.Chain == receipts.AuthorityChain })...)
			}
			mentions(t, fmt.Sprint(verifyRetold(t, bed, stoppedFirst)), says)
			byRelease1 := func(entries []receipts.Entry) []receipts.Entry {
				for i := range entries {
					entries[i].Arithmetic = ""
				}
				return stoppedFirst(entries)
			}
			if err := verifyRetold(t, bed, byRelease1); err != nil {
				t.Errorf("what release 1 allowed is a finding: %v", err)
			}
		})
	}
}
