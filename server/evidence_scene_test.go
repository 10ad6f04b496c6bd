package server_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/audit"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// audited has the receipts read in slots, of which the run's tokens admit three.
var audited = []tb.Edit{
	tb.Replace("      rules: {by: rule-reader,", `      lines: {by: trip-checker, makes: finding, needs: [{task: receipts, kind: allocation, max: 8, carries: note}]}
      rules: {by: rule-reader,`),
	tb.Replace("needs: [receipts, rules], gather", "needs: [receipts, lines, rules], gather"),
	tb.Replace("tokens: 200000", "tokens: 3500"),
}

var allowIncomplete = tb.Replace("amount: {agrees:", "amount: {incomplete: allow, agrees:")

// workInSlots is work with a number of slots asked for, at 1,000 tokens each.
func (c *claim) workInSlots(asked int) *claim {
	items := []*remitv1.Item{{Summary: object(aFinding)}}
	for range asked {
		items = append(items, &remitv1.Item{To: "lines", Summary: object(`{"text": "read"}`), Estimate: 1000})
	}
	for _, slot := range must(c.try("receipt-reader", "receipts", items...)).GetMessages()[1:] {
		checker := c.as("trip-checker")
		g := must(checker.Gather(context.Background(), &remitv1.GatherRequest{Run: c.id, Task: "lines", Slot: slot.GetToSlot()}))
		must(checker.Send(context.Background(), &remitv1.SendRequest{Run: c.id, Task: "lines", Basis: g.GetHandle(), Items: items[:1]}))
	}
	c.do("rule-reader", "rules", aFinding)
	c.do("trip-checker", "trip", aFinding)
	c.evidence["amount"] = c.do("calculator", "amount", `{"cents": 4200}`)
	c.evidence["eligibility"] = c.do("assessor", "eligibility", `{"eligible": true, "why": "it is"}`)
	return c
}

// screened adds a fraud screen that a risky score wakes, or the assessor by hand. No other evidence is built on either.
var screened = []tb.Edit{
	tb.Replace("  intake: {kind: service}", "  intake: {kind: service}\n  scorer: {kind: agent}\n  screener: {kind: agent}"),
	tb.Replace("      rules: {by: rule-reader,", `      score: {by: scorer, makes: finding, within: 5m, needs: [claim, {task: outcome, kind: revision, carries: note, rounds: 1}]}
      fraud: {by: screener, makes: verdict, needs: [score]}
      rules: {by: rule-reader,`),
	tb.Replace("{task: eligibility, kind: aggregation}]\n        gather: {partial: fail}", "{task: eligibility, kind: aggregation}, {task: score, kind: aggregation}, fraud]\n        gather: {partial: {disclose: 2}}"),
	tb.Replace("    routes:", "    routes:\n      risky: {after: score, when: artefact.conflict == true, wakes: [fraud]}\n      hunch: {by: assessor, wakes: [fraud]}"),
	tb.Replace("        claim: {agrees:", "        fraud: {required: if_woken, agrees: artefact.eligible == true}\n        claim: {agrees:"),
}

const aRiskyScore = `{"statement": "odd", "source": "here", "confidence": 1, "conflict": true}`

// mayFreeze lets the operator freeze and thaw.
var mayFreeze = tb.Replace("rights: [administer]", "rights: [administer, freeze]")

func (c *claim) propose(key string) *remitv1.Intent {
	return c.bed.As("coordinator").Propose(withKey(c.proposal(), key))
}

func (c *claim) pay(in *remitv1.Intent) *remitv1.Intent {
	return c.bed.As("payroll").ExecuteID(in.GetId(), tb.Patience)
}

// outlook is what the approver is told would follow an approval.
func (c *claim) outlook(t *testing.T, in *remitv1.Intent) string {
	return fmt.Sprint(must(c.bed.As("approver").Review.ReviewIntent(t.Context(), &remitv1.ReviewIntentRequest{IntentId: in.GetId()})).GetOutlook().GetReasons())
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in: %s", want, text)
		}
	}
}

// verifyRetold verifies the log as a hostile holder of the key would have written it.
func verifyRetold(t *testing.T, bed *tb.Bed, retell func([]receipts.Entry) []receipts.Entry) error {
	honest, origin := bed.Entries()
	export := tb.Resign(t, retell(slices.Clone(honest)), origin, bed.Keys)
	_, err := audit.Verify(t.Context(), bytes.NewReader(export), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey))})
	return err
}

// rewording changes the details of one kind of receipt.
func rewording(kind receipts.Kind, was, is string) func([]receipts.Entry) []receipts.Entry {
	return func(entries []receipts.Entry) []receipts.Entry {
		digests := map[string]string{}
		for i, e := range entries {
			if e.Kind == kind && e.Beside != nil {
				entries[i].Beside = bytes.ReplaceAll(e.Beside, []byte(was), []byte(is))
				entries[i].Detail = receipts.Hash(entries[i].Beside)
				digests[e.Detail] = entries[i].Detail
			}
			entries[i].Digest = cmp.Or(digests[e.Digest], e.Digest)
		}
		return entries
	}
}
