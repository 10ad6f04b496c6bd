package server_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// BenchmarkAmongGrants puts other delegated grants straight into the ledger. It then times a whole
// decision, and a delegation and its revocation until a second replica has learnt of each.
func BenchmarkAmongGrants(b *testing.B) {
	for _, grants := range []int{10, 100_000} {
		bed := tb.New(b, tb.Options{}, mayDelegate)
		db := must(pgx.Connect(b.Context(), bed.DatabaseURL))
		must(db.Exec(b.Context(), `INSERT INTO delegated_grants (name, body, version)
			SELECT 'g' || n, convert_to(json_build_object('name', 'g' || n, 'to', 'payer', 'parent', 'audit', 'by', '{"id": "auditor"}'::json,
				'rights', '["propose"]'::json, 'actions', '["*"]'::json, 'resources', json_build_array('other/' || n || '/*'))::text, 'UTF8'), 1
			FROM generate_series(1, $1::int) n`, grants))
		must(db.Exec(b.Context(), `ANALYZE`))
		db.Close(context.Background())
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
