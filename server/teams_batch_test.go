package server_test

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/remit/remit/internal/audit"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func TestAMemberOfAMixedBatchKnowsOnlyItsOwnTeamsPart(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{}, tb.Replace("grants:\n", "grants:\n  both: {to: stranger, rights: [propose, execute], actions: ['*'], resources: ['*']}\n"))
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll",
		tb.File("batches.rego", "package payments\n\ndeny contains \"too much at once\" if {\n\tinput.batch\n\tinput.batch.totals.EUR > 5000\n}\n")))
	bed.As("billing-admin").ApplyTeam("billing", tb.Folder(t, "billing", tb.Replace("amount: params.cents", "amount: params.cents * 100")))
	proposer := bed.As("stranger")
	mixed := func(key string, salary int64) *remitv1.ExecuteBatchRequest {
		return &remitv1.ExecuteBatchRequest{IdempotencyKey: key, Proposals: []*remitv1.Proposal{
			tb.TeamPayment("payroll", key+"a", 1234), tb.TeamPayment("billing", key+"b", 70), tb.TeamPayment("payroll", key+"c", salary),
		}}
	}

	t.Run("another team's amount does not decide it", func(t *testing.T) {
		preview := must(proposer.Intents.PreviewBatch(t.Context(), &remitv1.PreviewBatchRequest{Proposals: mixed("preview", 1000).GetProposals()}))
		for _, m := range preview.GetBatch().GetMembers() {
			tb.Is(t, m, remitv1.State_STATE_APPROVED)
		}
		done := tb.BatchIs(t, proposer.ExecuteBatch(mixed("small", 1000)), remitv1.BatchState_BATCH_STATE_DONE)
		if done.GetSize() != 3 {
			t.Errorf("its proposer is shown %d members", done.GetSize())
		}
		denied := remitv1.State_STATE_DENIED
		tb.BatchIs(t, proposer.ExecuteBatch(mixed("large", 4000)), remitv1.BatchState_BATCH_STATE_PARTIAL, denied, succeeded, denied)
	})

	t.Run("another team's amount is not in its receipts", func(t *testing.T) {
		b := proposer.ExecuteBatch(mixed("read", 1000))
		const want = `"member":{"index":1,"size":1,"totals":{"EUR":7000}}`
		if first := bed.As("billing-auditor").Receipts(b.GetMembers()[1].GetId())[0].GetBody(); !strings.Contains(first, want) {
			t.Errorf("got %s; want %s", first, want)
		}
		check := audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true}
		entries, _ := bed.Entries()
		for _, e := range entries {
			if e.Member != nil && e.Action == "billing.pay" && !maps.Equal(e.Member.Totals, map[string]int64{"EUR": 7000}) {
				t.Errorf("%s was told %v", e.Chain, e.Member)
			}
		}
		for reader, request := range map[string]*remitv1.ExportRequest{"billing-auditor": {Team: "billing"}, "stranger": {IntentIds: []string{b.GetId()}}} {
			export := must(tb.Export(t.Context(), bed.As(reader).Audit, request))
			if found, err := audit.Verify(t.Context(), bytes.NewReader(export), check); err != nil || found.Intents == 0 {
				t.Errorf("the export of %s has %d intents: %v", reader, found.Intents, err)
			}
			if reader != "stranger" && bytes.Contains(export, []byte("payroll")) {
				t.Errorf("the export of %s names the other team", reader)
			}
		}
	})
	bed.Verify()
}
