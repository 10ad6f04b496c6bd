package server_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func payerTokenID(t *testing.T, bed *tb.Bed) string {
	return must(bed.As("payer").Authority.ListTokens(t.Context(), &remitv1.ListTokensRequest{})).GetTokens()[0].GetId()
}

// narrowings are the ways to stop the payer.
var narrowings = map[string]func(*testing.T, *tb.Bed){
	"RevokeGrant": func(t *testing.T, bed *tb.Bed) {
		must(bed.As("operator").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "pay-invoices"}))
	},
	"RevokeToken": func(t *testing.T, bed *tb.Bed) {
		must(bed.As("operator").Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: payerTokenID(t, bed)}))
	},
	"Freeze": func(t *testing.T, bed *tb.Bed) {
		must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{}))
	},
	"ApplyBundle": func(t *testing.T, bed *tb.Bed) {
		must(bed.As("operator").Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, tb.Replace("<= 1000000", "<= 0"))}))
	},
}

func TestP6NoAttemptCommitsAfterAuthorityNarrowed(t *testing.T) {
	t.Parallel()
	for name, narrow := range narrowings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{})
			defer bed.Verify()
			callers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer")}
			db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
			defer db.Close(context.Background())
			attempts := func() (n int) {
				if err := db.QueryRow(t.Context(), `SELECT count(*) FROM receipts WHERE kind = 'attempt'`).Scan(&n); err != nil {
					t.Fatal(err)
				}
				return n
			}

			var racing sync.WaitGroup
			var narrowed atomic.Bool
			for i := range 8 {
				racing.Go(func() {
					for n, after := 0, 0; after < 3 && t.Context().Err() == nil; n++ {
						if narrowed.Load() {
							after++
						}
						_, _ = callers[i%2].Intents.Execute(t.Context(), tb.Executing(tb.Payment(strconv.Itoa(n*8+i), 1), tb.Patience))
					}
				})
			}
			tb.Eventually(t, "payments to flow", func() bool { return len(bed.Bank.Payments()) > 20 })
			narrow(t, bed)
			atReturn := attempts()
			narrowed.Store(true)
			racing.Wait()
			if after := attempts(); after != atReturn {
				t.Errorf("%d attempts committed after the call returned", after-atReturn)
			}
			bed.Paid(atReturn, atReturn)
		})
	}
}

func TestReadbackGoesOnWithoutAuthority(t *testing.T) {
	t.Parallel()
	for name, narrow := range narrowings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{Bank: bank.Options{Dedupe: true}}, tb.Recovery("settle: 1h"))
			defer bed.Verify()
			bed.Bank.HideRecords(true)
			bed.Bank.Fail(bank.LoseReply)
			in := bed.As("payer").Await(bed.As("payer").Start(tb.Payment("a", 1)).GetId(), unknown)
			narrow(t, bed)
			bed.Bank.HideRecords(false)
			bed.As("auditor").Await(in.GetId(), succeeded)
			bed.Paid(1, 1)
		})
	}
}

func TestRevocationStopsWhatWasApprovedAndOutlivesBundles(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"RevokeGrant", "RevokeToken"} {
		bed := tb.New(t, tb.Options{})
		defer bed.Verify()
		in := bed.As("payer").Execute(tb.Payment("a", 60000))
		bed.As("approver-a").Approve(in)
		narrowings[name](t, bed)
		bed.Install(tb.Bundle(t, tb.Replace("Pay one invoice.", "Pay an invoice.")))
		tb.Is(t, bed.As("approver-b").Approve(in), denied)
		bed.Paid(0, 0)
	}
}

func TestFreezeHoldsAndThawResumes(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	defer bed.Verify()
	payer, operator := bed.As("payer"), bed.As("operator").Authority
	worker := bed.With(delegate(t, payer, subAgent("pay-invoices", "worker")).GetToken())
	for i, scope := range []*remitv1.FreezeRequest{{}, {Principal: "payer"}, {Principal: "payer/worker"}, {Action: "payment.*"}, {Target: "bank"}} {
		in := worker.Propose(tb.Payment(strconv.Itoa(i), 1))
		scope.Reason = "incident"
		must(operator.Freeze(t.Context(), scope))
		held := tb.Is(t, worker.ExecuteID(in.GetId(), 0), approved, "FROZEN")
		if !strings.Contains(held.GetReasons()[0].GetMessage(), "incident") {
			t.Errorf("reasons: %v", held.GetReasons())
		}
		tb.Is(t, worker.Execute(tb.Payment("new-"+strconv.Itoa(i), 1)), denied, "FROZEN")
		bed.Paid(i, i)
		must(operator.Thaw(t.Context(), &remitv1.ThawRequest{Principal: scope.Principal, Action: scope.Action, Target: scope.Target}))
		worker.Await(in.GetId(), succeeded)
	}

	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "payer/worker"}))
	tb.Is(t, payer.Execute(tb.Payment("unaffected", 1)), succeeded)
	for _, misspelt := range []*remitv1.FreezeRequest{{Principal: "payr"}, {Action: "paymnt.*"}, {Target: "bnk"}} {
		_, err := operator.Freeze(t.Context(), misspelt)
		tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	}
}

func TestEveryChangeOfAuthorityHasAReceipt(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	defer bed.Verify()
	payer, operator, auditor := bed.As("payer"), bed.As("operator").Authority, bed.As("auditor")
	before := len(auditor.Receipts(""))
	child := delegate(t, payer, subAgent("pay-invoices", "worker"))
	must(operator.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: child.GetGrant().GetName()}))
	created := must(operator.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "stranger"}))
	must(operator.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: created.GetTokenId()}))
	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{}))
	must(operator.Thaw(t.Context(), &remitv1.ThawRequest{}))
	must(operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t)}))

	want := []string{"grant_delegated", "token_created", "grant_revoked", "token_created", "token_revoked", "frozen", "thawed", "bundle_applied"}
	var got []string
	tb.Eventually(t, "the receipts", func() bool { return len(auditor.Receipts("")) >= before+len(want) })
	for _, r := range auditor.Receipts("") {
		if r.GetActor() != "" {
			got = append(got, r.GetOutcome())
		}
		if strings.Contains(r.String(), created.GetToken()) || strings.Contains(r.String(), child.GetToken()) {
			t.Errorf("a receipt holds a token: %v", r)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("receipts: %q", got)
	}
	_, err := bed.With(created.GetToken()).Intents.ListActions(t.Context(), &remitv1.ListActionsRequest{})
	tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
}

func TestABundleCannotLockEveryoneOut(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	defer bed.Verify()
	operator := bed.As("operator").Authority
	active := must(operator.GetBundle(t.Context(), &remitv1.GetBundleRequest{})).GetDigest()
	_, err := operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, tb.Replace("[administer, freeze]", "[freeze]"))})
	tb.Refused(t, err, codes.FailedPrecondition, "NO_ADMINISTRATOR")
	_, err = operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, mayDelegate), IfActive: strings.Repeat("0", 64)})
	tb.Refused(t, err, codes.FailedPrecondition, "BUNDLE_CHANGED")
	if applied := must(operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, mayDelegate), IfActive: active})); applied.GetPrevious() != active {
		t.Errorf("it replaced %s", applied.GetPrevious())
	}
	if old := must(operator.GetBundle(t.Context(), &remitv1.GetBundleRequest{Digest: active})); old.GetActive() || len(old.GetFiles()) != 2 {
		t.Errorf("the old bundle: %v", old)
	}
}
