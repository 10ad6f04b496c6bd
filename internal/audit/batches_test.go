package audit_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func TestAWellSignedLieAboutABatchIsCaught(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Files: tb.Shop(t)})
	b := tb.BatchIs(t, bed.As("checkout").ExecuteBatch(tb.Order("1", 4200, bank.Nowhere)), remitv1.BatchState_BATCH_STATE_UNDONE)
	reserve, charge, ship := b.GetMembers()[0].GetId(), b.GetMembers()[1].GetId(), b.GetMembers()[2].GetId()
	honest, origin := bed.Entries()
	type log = []receipts.Entry
	at := func(chain, kindOrOutcome string) int {
		return slices.IndexFunc(honest, func(e receipts.Entry) bool {
			return e.Chain == chain && (string(e.Kind) == kindOrOutcome || e.Outcome == kindOrOutcome)
		})
	}
	move := func(from, to int) func(log) log {
		return func(l log) log { return slices.Insert(slices.Delete(l, from, from+1), to, honest[from]) }
	}
	shipping := at(ship, "attempt") - 1
	paid := func(change func(*receipts.Prerequisite)) func(log) log {
		return func(l log) log {
			p := l[shipping].Prerequisites["paid"]
			change(&p)
			l[shipping].Prerequisites = map[string]receipts.Prerequisite{"paid": p}
			return l
		}
	}
	firstUndone, end := at(b.GetId(), "member_undone"), at(b.GetId(), "undone")
	for _, c := range []struct {
		words string
		lie   func(log) log
	}{
		{"", func(l log) log { return l }},
		{"digest or totals", func(l log) log { l[at(b.GetId(), "proposed")].Digest = "00"; return l }},
		{"the member before it", func(l log) log { return slices.Delete(l, at(reserve, "succeeded"), at(reserve, "succeeded")+1) }},
		{"had stopped", move(at(b.GetId(), "stopped"), shipping)},
		{"while a member is EXECUTING", move(at(b.GetId(), "undoing"), shipping+2)},
		{"is DONE, although", func(l log) log { l[end].BatchState = "DONE"; return l }},
		{"and 1 were undone", func(l log) log { return slices.Delete(l, firstUndone, firstUndone+1) }},
		{"counting back", func(l log) log { l[firstUndone].Subject = reserve; return l }},
		{"counting back", func(l log) log { l[firstUndone].Subject = ship; return l }},
		{"has not SUCCEEDED", func(l log) log { l[firstUndone].Link = ship; return l }},
		{"has not undone it", func(l log) log { l[at(charge, receipts.OutcomeUndone)].Link = reserve; return l }},
		{"require another business key", func(l log) log { l[shipping].Prerequisites = nil; return l }},
		{"only promised", paid(func(p *receipts.Prerequisite) { p.Promised = true })},
		{"under that business key", paid(func(p *receipts.Prerequisite) { p.Intent = reserve })},
		{"another amount", paid(func(p *receipts.Prerequisite) { p.Amount = new(int64(9900)) })},
		{"had begun", move(at(charge, receipts.OutcomeUndoBegun), shipping)},
	} {
		file := tb.Resign(t, c.lie(slices.Clone(honest)), origin, bed.Keys)
		_, err := audit.Verify(t.Context(), bytes.NewReader(file), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true})
		if (err == nil) != (c.words == "") || err != nil && !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %v; want %q", err, c.words)
		}
	}
}

func TestAWellSignedLieAboutABatchThatMixesTeamsIsCaught(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{}, tb.Replace("grants:\n", "grants:\n  both: {to: stranger, rights: [propose], actions: ['*'], resources: ['*']}\n"))
	bed.As("stranger").ProposeBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "both", Proposals: []*remitv1.Proposal{
		tb.TeamPayment("billing", "a", 100), tb.TeamPayment("payroll", "b", 20),
	}})
	honest, origin := bed.Entries()
	type parts = map[string]receipts.BatchPart
	part := func(size int, cents int64) receipts.BatchPart {
		return receipts.BatchPart{Size: size, Totals: map[string]int64{"EUR": cents}}
	}
	billing, payroll, whole := part(1, 100), part(1, 20), part(2, 120)
	for _, c := range []struct {
		words  string
		stated parts
		told   []receipts.BatchPart
	}{
		{"", parts{"billing": billing, "payroll": payroll}, []receipts.BatchPart{billing, payroll}},
		{"is not what the batch says", parts{"billing": billing, "payroll": payroll}, []receipts.BatchPart{whole, payroll}},
		{"is not what the batch says", nil, []receipts.BatchPart{billing, payroll}},
		{"parts are not those", parts{"billing": payroll, "payroll": billing}, []receipts.BatchPart{payroll, billing}},
		{"parts are not those", parts{"billing": billing, "payroll": payroll, "sales": payroll}, []receipts.BatchPart{billing, payroll}},
		{`counts it with "billing"`, nil, []receipts.BatchPart{whole, whole}},
		{`counts it with ""`, parts{"": whole}, []receipts.BatchPart{whole, whole}},
	} {
		log := slices.Clone(honest)
		for i, e := range log {
			if e.Kind == receipts.KindBatch && e.Seq == 0 {
				log[i].Terms = must(json.Marshal(receipts.BatchTerms{
					Order: receipts.OrderParallel, OnFailure: receipts.OnFailureStop, Size: whole.Size, Totals: whole.Totals, Teams: c.stated,
				}))
			}
			if e.Member != nil {
				told := c.told[e.Member.Index]
				log[i].Member = &receipts.Member{Index: e.Member.Index, Size: told.Size, Totals: told.Totals}
			}
		}
		file := tb.Resign(t, log, origin, bed.Keys)
		_, err := audit.Verify(t.Context(), bytes.NewReader(file), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true})
		if (err == nil) != (c.words == "") || err != nil && !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %v; want %q", err, c.words)
		}
	}
}
