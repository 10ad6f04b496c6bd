package console_test

import (
	"os"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestWhoeverDecidesSeesWhatEvidenceLacks(t *testing.T) {
	t.Parallel()
	bed := newBed(t,
		tb.File("team.yaml", string(must(os.ReadFile("../../internal/demo/team.yaml")))),
		tb.File("more.yaml", `grants: {approve-expenses: {to: "group:finance", rights: [approve], actions: [expense.pay], resources: ["*"]}}`),
		tb.Replace("      amount: {by: calculator, makes: total, needs: [claim]}", `      rate: {by: intake, makes: total, within: 1h}
      fraud: {by: calculator, makes: total}
      amount: {by: calculator, makes: total, needs: [claim, {task: rate, optional: true}]}`),
		tb.Replace("needs: [claim, amount], gather: {partial: fail}}", "needs: [claim, amount, fraud], gather: {partial: fail}}\n    routes: {hunch: {by: intake, wakes: [fraud]}}"),
		tb.Replace("amount: {agrees:", "fraud: {required: if_woken}\n        amount: {incomplete: allow, agrees:"))
	run := must(bed.As("intake").Exchange.OpenRun(t.Context(), &remitv1.OpenRunRequest{Topology: "expenses", Subject: "c", IdempotencyKey: "c"})).GetRun()
	do := func(by, task, outcome string, summary map[string]any) string {
		api := bed.As(by).Exchange
		gathered := must(api.Gather(t.Context(), &remitv1.GatherRequest{Run: run, Task: task}))
		items := []*remitv1.Item{{Outcome: outcome, Summary: must(structpb.NewStruct(summary))}}
		return must(api.Send(t.Context(), &remitv1.SendRequest{Run: run, Task: task, Basis: gathered.GetHandle(), Items: items})).GetMessages()[0].GetHandle()
	}
	p := tb.Asking("expense.pay", "c", `{"claim": "c", "to": "dana", "cents": 64200}`)
	p.Evidence = map[string]string{"claim": do("intake", "claim", "", map[string]any{"payee": "dana"})}
	do("intake", "rate", "abstain", map[string]any{"cents": 0})
	p.Evidence["amount"] = do("calculator", "amount", "", map[string]any{"cents": 64200})
	in := bed.As("coordinator").Execute(p)

	const gap = "rate was missing (abstained)"
	approver := signedIn(t, bed, "approver-a")
	approver.get("/").says("The evidence amount is incomplete: " + gap)
	approver.get(pathOf(in)).says("The evidence amount is incomplete.", gap, "It was not required, because no route had woken this task.")

	p.IdempotencyKey = ""
	batch := bed.As("coordinator").ExecuteBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "b", Proposals: []*remitv1.Proposal{p}})
	approver.get("/batches/"+batch.GetId()).says("Some members stand out", gap)

	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "intake"}))
	approver.get(pathOf(in)).says("It is held.", "it rests on what intake sent as claim")
}
