package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func TestP12OnlyTheApproversOwnConfirmedPasskeySigns(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Signed)
	a, ctx := bed.As("approver-a"), t.Context()
	in, other := bed.As("payer").Execute(tb.Payment("a", 60000)), bed.As("payer").Execute(tb.Payment("b", 60000))
	own, theirs := bed.Passkey("approver-a"), bed.Passkey("approver-b")
	if !in.GetRequirements()[0].GetSigned() {
		t.Error("the intent does not say that its seats are signed")
	}
	_, err := a.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
	tb.Refused(t, err, codes.PermissionDenied, "SIGNATURE_REQUIRED")

	bent := func(change func(*tb.Passkey)) *remitv1.ApproveRequest {
		key := *own
		change(&key)
		return key.Approval(in)
	}
	moved, renamed, cut := own.Approval(other), theirs.Approval(in), own.Approval(in)
	moved.IntentId, moved.Digest = in.GetId(), in.GetDigest()
	renamed.Assertion.Passkey = own.Fingerprint
	cut.Assertion.AuthenticatorData = cut.GetAssertion().GetAuthenticatorData()[:32]
	for name, request := range map[string]*remitv1.ApproveRequest{
		"a key that a thief of the token enrolled": a.Enrol().Approval(in),
		"another person's":                         theirs.Approval(in),
		"another person's, under this one's name":  renamed,
		"a signature of another intent":            moved,
		"no user verification":                     bent(func(k *tb.Passkey) { k.Flags = 1 }),
		"a page of another site":                   bent(func(k *tb.Passkey) { k.Origin = "https://remit.example.com.example.net" }),
		"a key for another site":                   bent(func(k *tb.Passkey) { k.Site = "example.com" }),
		"data that is cut short":                   cut,
	} {
		t.Log(name)
		_, err := a.Intents.Approve(ctx, request)
		tb.Refused(t, err, codes.PermissionDenied, "INVALID_SIGNATURE")
	}
	bed.Paid(0, 0)

	if got := own.Approve(in).GetApprovals(); len(got) != 1 || got[0].GetPasskey() != own.Fingerprint {
		t.Fatalf("approvals: %v", got)
	}
	if got := a.Approve(in).GetApprovals(); got[0].GetPasskey() != own.Fingerprint {
		t.Error("an unsigned repeat took the signature away")
	}
	theirs.Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
	if f := bed.Verify(); f.Signed != 2 {
		t.Errorf("verify checked %d signatures", f.Signed)
	}
}

func TestRevokingAPasskeyVoidsWhatItSignedAndNothingThatWasSent(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Signed)
	second, ctx := bed.Start(), t.Context()
	lost, b := bed.Passkey("approver-a"), bed.Passkey("approver-b")
	sent, waiting := bed.As("payer").Execute(tb.Payment("a", 60000)), bed.As("payer").Execute(tb.Payment("b", 60000))
	lost.Approve(sent)
	b.Approve(sent)
	bed.As("payer").Await(sent.GetId(), succeeded)
	lost.Approve(waiting)

	_, err := bed.As("approver-b").Identity.RevokePasskey(ctx, &remitv1.RevokePasskeyRequest{Fingerprint: lost.Fingerprint})
	tb.Refused(t, err, codes.NotFound, "PASSKEY_NOT_FOUND")
	must(second.As("approver-a").Identity.RevokePasskey(ctx, &remitv1.RevokePasskeyRequest{Fingerprint: lost.Fingerprint, Reason: "phone lost"}))
	if in := tb.Is(t, b.Approve(waiting), awaiting); in.GetApprovals()[0].GetVoid().GetCode() != "PASSKEY_REVOKED" {
		t.Errorf("approvals: %v", in.GetApprovals())
	}
	_, err = bed.As("operator").Identity.ConfirmPasskey(ctx, &remitv1.ConfirmPasskeyRequest{Fingerprint: lost.Fingerprint})
	tb.Refused(t, err, codes.FailedPrecondition, "PASSKEY_REVOKED")
	bed.Paid(1, 1)

	bed.Passkey("approver-a").Approve(waiting)
	bed.As("payer").Await(waiting.GetId(), succeeded)
	bed.Paid(2, 2)
	bed.Verify()
}

func TestABundleThatBeginsToAskForSignaturesVoidsUnsignedApprovals(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	in := bed.As("approver-a").Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))
	bed.Install(tb.Bundle(t, tb.Signed))
	tb.Is(t, bed.As("approver-b").Approve(in), awaiting)
	bed.Passkey("approver-a").Approve(in)
	bed.Paid(0, 0)
	bed.Passkey("approver-b").Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
	bed.Verify()
}

func TestNobodyVouchesForTheirOwnPasskey(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	ctx := t.Context()
	confirm := func(by string, key *tb.Passkey) (*remitv1.ConfirmPasskeyResponse, error) {
		return bed.As(by).Identity.ConfirmPasskey(ctx, &remitv1.ConfirmPasskeyRequest{Fingerprint: " " + strings.ToUpper(key.Fingerprint)})
	}
	_, err := confirm("operator", bed.As("operator").Enrol())
	tb.Refused(t, err, codes.PermissionDenied, "OWN_INTENT")

	bed.Install(tb.Bundle(t, governed))
	key := bed.As("ann").Enrol()
	in := tb.Is(t, must(confirm("operator", key)).GetIntent(), awaiting)
	_, err = bed.As("ann").Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
	tb.Refused(t, err, codes.PermissionDenied, "OWN_INTENT")
	confirmedBy := func() string {
		return must(bed.As("ann").Identity.ListPasskeys(ctx, &remitv1.ListPasskeysRequest{})).GetPasskeys()[0].GetConfirmedBy()
	}
	if bed.As("bob").Approve(in); confirmedBy() != "" {
		t.Fatal("one approval confirmed it")
	}
	bed.As("root").Approve(in)
	if bed.As("operator").Await(in.GetId(), succeeded); confirmedBy() != "operator" {
		t.Error("it is not confirmed")
	}
	bed.Verify()
}

func TestCheckWarnsOfSignaturesThatOneAdministratorCouldForge(t *testing.T) {
	t.Parallel()
	inData := []tb.Edit{tb.Replace(`{"group": "finance", "count": 2}`, "data.rule"), tb.File("data.json", `{"rule": {"group": "finance", "count": 2, "signed": true}}`)}
	for want, edits := range map[bool][][]tb.Edit{true: {{tb.Signed}, inData}, false: {nil, {tb.Signed, governed}}} {
		for _, edits := range edits {
			if said := must(bundle.Check(tb.Bundle(t, edits...))).Warnings; strings.Contains(said.Error(), "could sign as anyone") != want {
				t.Errorf("warnings: %v", said)
			}
		}
	}
}

func TestEveryReceiptOfAnActorNamesItsCredential(t *testing.T) {
	bed := expensesBed(t)
	ctx := t.Context()
	paid := bed.As("payroll").ExecuteID(openClaim(bed, "c-1").work().approved(t).GetId(), tb.Patience)
	must(bed.As("approver").Intents.Reject(ctx, &remitv1.RejectRequest{IntentId: bed.As("coordinator").Propose(openClaim(bed, "c-2").work().proposal()).GetId()}))
	must(bed.As("coordinator").Intents.Cancel(ctx, &remitv1.CancelRequest{IntentId: bed.As("coordinator").Propose(openClaim(bed, "c-3").work().proposal()).GetId()}))
	must(bed.As("operator").Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: paid.GetId()}))
	must(bed.As("operator").Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: "pay-expenses"}))
	kinds := map[receipts.Kind]bool{}
	for _, stored := range must(bed.As("auditor").Audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{PageSize: 1000})).GetReceipts() {
		r := must(receipts.Parse([]byte(stored.GetBody())))
		if r.Actor == "" {
			continue
		}
		kinds[r.Kind] = true
		if want := must(bed.Parts().Sessions.SignIn(ctx, bed.Token(r.Actor))).Actor.Token; r.Credential != want {
			t.Errorf("%s %s by %s names the credential %q, not %s", r.Kind, r.Outcome, r.Actor, r.Credential, want)
		}
	}
	if len(kinds) < 7 {
		t.Errorf("only these kinds were seen: %v", kinds)
	}
}
