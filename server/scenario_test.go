package server_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/scenario"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The clerk only proposes, the runner only executes, the lawyer approves but has no seat, and approver-a proposes too.
var divided = []tb.Edit{tb.Budgets("[{unit: EUR, amount: 150000, per: total}]"), tb.File("divided.yaml", `
principals: {clerk: {kind: agent}, runner: {kind: service}, lawyer: {kind: human}}
grants:
  draft: {to: clerk, rights: [propose], actions: [payment.*], resources: ["*"]}
  run: {to: runner, rights: [execute], actions: [payment.*], resources: ["*"]}
  review: {to: lawyer, rights: [approve], actions: [payment.*], resources: ["*"]}
  own: {to: approver-a, rights: [propose], actions: [payment.*], resources: ["*"]}
`)}

// What `remit test` says must be what a server does. Random steps go to a server, and its answers
// become the expectations of a scenario.
func TestScenariosDecideAsAServerDoes(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for seed := range uint64(3) {
		r := &recording{t: t, bed: tb.New(t, tb.Options{}, divided...), dice: rand.New(rand.NewPCG(seed, 0)), intents: map[string]*remitv1.Intent{}}
		var s bundle.Scenario
		for i := range 200 {
			if i == 150 {
				grant := []string{"pay-invoices", "run", "approve-payments"}[seed]
				must(r.bed.As("operator").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: grant}))
				s.Steps = append(s.Steps, bundle.Step{Revoke: grant})
			}
			step := r.draw(i)
			step.Expect = r.play(step)
			s.Steps = append(s.Steps, step)
			seen[cmp.Or(step.Expect.Error, string(step.Expect.State))], seen[step.Expect.Reason] = true, true
		}
		if result := scenario.Run(t.Context(), must(bundle.Load(tb.Bundle(t, divided...))), s); result.Err != nil {
			t.Errorf("seed %d: %v", seed, result.Err)
		}
	}
	for _, answer := range strings.Fields(`APPROVED AWAITING_APPROVAL SUCCEEDED DENIED REJECTED CANCELLED DUPLICATE BUDGET_EXCEEDED POLICY_DENIED
		INVALID_PARAMS INTENT_NOT_FOUND NO_GRANT NO_SEAT OWN_INTENT WRONG_STATE`) {
		if !seen[answer] {
			t.Errorf("no step was answered with %s, so the test has lost its reach: %v", answer, slices.Sorted(maps.Keys(seen)))
		}
	}
}

type recording struct {
	t       *testing.T
	bed     *tb.Bed
	dice    *rand.Rand
	names   []string
	intents map[string]*remitv1.Intent
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

func (r *recording) draw(i int) bundle.Step {
	anyone := pick(r.dice, "payer", "clerk", "runner", "lawyer", "approver-a", "approver-b", "auditor", "stranger")
	if r.names == nil || r.dice.IntN(4) == 0 {
		step := bundle.Step{As: pick(r.dice, "payer", "payer", "clerk", "approver-a", anyone), Name: fmt.Sprint("step-", i), Params: map[string]any{
			"invoice": fmt.Sprint(r.dice.IntN(20)), "from": "ops", "to": pick(r.dice, "a", "b", "c", "d", "e", "blocked"), "cents": pick(r.dice, 0.0, 1, 45000, 45000, 60000, 60000, 60000),
		}}
		*pick(r.dice, &step.Propose, &step.Execute) = "payment.send"
		return step
	}
	step := bundle.Step{As: anyone}
	verb := pick(r.dice, &step.Approve, &step.Approve, &step.Approve, &step.Approve, &step.Execute, &step.Execute, &step.Reject, &step.Cancel)
	switch *verb = pick(r.dice, r.names[max(0, len(r.names)-3):]...); verb {
	case &step.Approve:
		step.As = pick(r.dice, "approver-a", "approver-a", "approver-b", "approver-b", "lawyer", anyone)
	case &step.Execute:
		step.As = pick(r.dice, "runner", "payer", anyone)
	case &step.Cancel:
		step.As = pick(r.dice, r.intents[step.Cancel].GetProposer(), anyone)
	}
	return step
}

// play takes a step at the server, and gives the answer once the intent is at rest.
func (r *recording) play(step bundle.Step) *bundle.Expectation {
	in, err := r.request(step)
	if err != nil {
		info := status.Convert(err).Details()[0].(*errdetails.ErrorInfo)
		return &bundle.Expectation{Error: info.GetReason()}
	}
	if step.Name != "" {
		r.names, r.intents[step.Name] = append(r.names, step.Name), in
	}
	tb.Eventually(r.t, "the intent to rest", func() bool {
		in = r.bed.As("auditor").Get(in.GetId())
		return in.GetState() != executing && (in.GetState() != approved || in.GetExecutor() == "")
	})
	want := &bundle.Expectation{State: intent.State(strings.TrimPrefix(in.GetState().String(), "STATE_")), Amount: in.Amount, Approvals: map[string]int{}}
	for _, need := range in.GetRequirements() {
		want.Approvals[need.GetGroup()] = int(need.GetCount())
	}
	if reasons := in.GetReasons(); len(reasons) > 0 {
		want.Reason = reasons[0].GetCode()
	}
	return want
}

func (r *recording) request(step bundle.Step) (*remitv1.Intent, error) {
	ctx, api := r.t.Context(), r.bed.As(step.As).Intents
	in := r.intents[cmp.Or(step.Execute, step.Approve, step.Reject, step.Cancel)]
	proposal := &remitv1.Proposal{Action: "payment.send", IdempotencyKey: step.Name, Params: must(structpb.NewStruct(step.Params))}
	switch {
	case step.Propose != "":
		return intentOf(api.Propose(ctx, &remitv1.ProposeRequest{Proposal: proposal}))
	case in == nil:
		return intentOf(api.Execute(ctx, tb.Executing(proposal, 0)))
	case step.Execute != "":
		return intentOf(api.Execute(ctx, tb.ExecutingID(in.GetId(), 0)))
	case step.Approve != "":
		return intentOf(api.Approve(ctx, &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()}))
	case step.Reject != "":
		return intentOf(api.Reject(ctx, &remitv1.RejectRequest{IntentId: in.GetId()}))
	}
	return intentOf(api.Cancel(ctx, &remitv1.CancelRequest{IntentId: in.GetId()}))
}

func intentOf(response interface{ GetIntent() *remitv1.Intent }, err error) (*remitv1.Intent, error) {
	return response.GetIntent(), err
}
