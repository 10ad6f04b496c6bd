package server_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var inTheClear = tb.Replace("${BANK_TOKEN}", tb.BankToken)

func TestACredentialInTheClearIsNeverStored(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	operator, files := bed.As("operator").Authority, tb.Bundle(t, inTheClear)
	_, err := operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: files})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_BUNDLE")
	_, err = operator.StartShadow(t.Context(), &remitv1.StartShadowRequest{Files: files})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_BUNDLE")

	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	if stored := must(db.Exec(t.Context(), `SELECT FROM bundles`)).RowsAffected(); stored != 1 {
		t.Errorf("%d bundles are stored", stored)
	}
}

func TestABundleThatAnEarlierReleaseAcceptedStillServes(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	old := tb.Bundle(t, inTheClear)
	store := must(ledger.Open(t.Context(), bed.DatabaseURL, bed.Keys))
	defer store.Close()
	if err := store.StoreBundle(t.Context(), old.Digest(), old); err != nil {
		t.Fatal(err)
	}
	wantLines(t, apply(t, bed.As("operator"), old).GetWarnings(), "looks like a credential")
	tb.Is(t, bed.Start().As("payer").Execute(tb.Payment("a", 1)), succeeded)
	bed.Verify()
}

func TestIfActiveTakesADigestAsAPlanShowsIt(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	first, next := tb.Bundle(t), tb.Bundle(t, commented)
	applyIf := func(digest string) error {
		_, err := bed.As("operator").Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: next, IfActive: digest})
		return err
	}
	tb.Refused(t, applyIf(first.Digest()[:11]), codes.InvalidArgument, "INVALID_REQUEST")
	tb.Refused(t, applyIf(next.Digest()[:12]), codes.FailedPrecondition, "BUNDLE_CHANGED")
	if err := applyIf(first.Digest()[:12]); err != nil {
		t.Fatal(err)
	}
	wantActive(t, bed.As("operator"), next)
}

func TestAProposerMayCancelUnderTheNameThatItIsNowAnAliasOf(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	in := bed.As("payer").Propose(tb.Payment("a", 1))
	bed.Install(tb.Bundle(t, tb.Replace("payer: {kind: agent}", "treasurer: {kind: agent, aliases: [payer]}"), tb.Replace("to: payer", "to: treasurer")))
	tb.Is(t, must(bed.As("treasurer").Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: in.GetId()})).GetIntent(), cancelled)
}
