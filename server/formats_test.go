package server_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	amending "github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Release 1 took "@a" for an email address. The first replica stands in for it, by serving a bundle
// with that format as if it had none.
func TestAStricterFormatLeavesStoredIntentsRecoverable(t *testing.T) {
	bed := withRefunds(t)
	edits := []tb.Edit{
		tb.File("refunds.yaml", refunds), tb.File("refunds.rego", "package refunds\nallow := true"),
		withKeys(`undo: {action: refund, params: '{"payment": result.id}'}`),
	}
	lax := must(bundle.Check(tb.Bundle(t, edits...)))
	edits = append(edits, tb.Replace("invoice: {type: string}", "invoice: {type: string, format: email}"))
	lax.Files = tb.Bundle(t, edits...)
	lax.Digest = lax.Files.Digest()
	conntest.Must(t, bed.Parts().Authority.Amend(t.Context(), nil, func(a *amending.Amendment) error {
		a.Activate(lax, "")
		return nil
	}))
	payer := bed.As("payer")
	paid := tb.Is(t, payer.Execute(tb.Payment("@paid", 100)), succeeded)
	waiting := []*remitv1.Intent{payer.Propose(tb.Payment("@first", 100)), payer.Propose(tb.Payment("@second", 100))}
	bed.Bank.Fail(bank.LoseRequest)
	lost := payer.Await(payer.Start(tb.Payment("@lost", 100)).GetId(), unknown)
	bed.Kill()

	bed.Bank.Book(bank.Payment{Reference: lost.GetId(), From: "ops", To: "acme", Cents: 100})
	bed.Replica = bed.Start()
	payer = bed.As("payer")
	_, err := payer.Intents.Propose(t.Context(), &remitv1.ProposeRequest{Proposal: tb.Payment("@new", 100)})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS")
	payer.Await(payer.Propose(tb.Payment("@lost", 100)).GetId(), succeeded)
	tb.Is(t, payer.ExecuteID(waiting[0].GetId(), tb.Patience), succeeded)
	tb.Is(t, must(compensating(t, bed.As("clerk-a"), paid.GetId(), "")), approved)

	// A new bundle with the same schema does not judge the params again either.
	bed.Install(tb.Bundle(t, append(edits, tb.Replace("Pay one invoice.", "Pay an invoice."))...))
	tb.Is(t, payer.ExecuteID(waiting[1].GetId(), tb.Patience), succeeded)
	bed.Paid(4, 4)
	bed.Verify()
}
