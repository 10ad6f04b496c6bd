package server_test

import (
	"fmt"
	"testing"

	amending "github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// BenchmarkAmongGrants puts other delegated grants straight onto the authority chain. It then times a whole
// decision, and a delegation and its revocation until a second replica has learnt of each.
func BenchmarkAmongGrants(b *testing.B) {
	for _, grants := range []int{10, 100_000} {
		bed := tb.New(b, tb.Options{}, mayDelegate)
		for first := 0; first < grants; first += 1000 {
			must(0, bed.Parts().Authority.Amend(b.Context(), nil, func(a *amending.Amendment) (err error) {
				for n := first; n < min(first+1000, grants) && err == nil; n++ {
					grant := authority.Grant{
						Name: fmt.Sprint("g", n), To: "payer", Parent: "audit", By: &authority.Actor{ID: "auditor"},
						Rights: []authority.Right{authority.Propose}, Actions: []string{"*"}, Resources: []string{fmt.Sprintf("other/%d/*", n)},
					}
					err = amending.RecordTerms(a, chronicle.GrantDelegated, grant.Name, "", grant)
				}
				return err
			}))
		}
		bed.Kill()
		bed.Replica = bed.Start()
		payer, elsewhere := bed.As("payer"), bed.Start().As("payer")

		b.Run(fmt.Sprintf("preview/grants=%d", grants), func(b *testing.B) {
			for b.Loop() {
				tb.Is(b, must(payer.Intents.Preview(b.Context(), &remitv1.PreviewRequest{Proposal: tb.Payment("a", 1)})).GetIntent(), approved)
			}
		})
		b.Run(fmt.Sprintf("change/grants=%d", grants), func(b *testing.B) {
			for b.Loop() {
				child := must(payer.Authority.Delegate(b.Context(), &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_To{To: "stranger"}}))
				must(elsewhere.Authority.RevokeGrant(b.Context(), &remitv1.RevokeGrantRequest{Grant: child.GetGrant().GetName()}))
			}
		})
	}
}
