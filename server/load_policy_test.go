//go:build slow

package server_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/effort"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const blockedRule = `deny contains "payee is blocked" if input.params.to == "blocked"`

func hasRetryHint(err error) bool {
	for _, detail := range status.Convert(err).Details() {
		if _, ok := detail.(*errdetails.RetryInfo); ok {
			return true
		}
	}
	return false
}

// The tests of load take the process's places for evaluation, so they do not run in parallel.
func TestManyPaymentsOnASlowPolicyArePaidOrRefusedAndNoneIsDenied(t *testing.T) {
	bed := tb.New(t, tb.Options{}, tb.Replace(blockedRule,
		`deny contains "never" if { n := numbers.range(1, 110); some a in n; some b in n; a + b > input.amount + 1000 }`))
	payer := bed.As("payer")
	var paid atomic.Int64
	var all sync.WaitGroup
	for i := range 300 {
		all.Go(func() {
			answer, err := payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment(fmt.Sprint(i), 100), time.Minute))
			switch in := answer.GetIntent(); {
			case in.GetState() == remitv1.State_STATE_SUCCEEDED:
				paid.Add(1)
			case status.Code(err) != codes.ResourceExhausted || !hasRetryHint(err):
				t.Errorf("%s %v, %v", in.GetState(), in.GetReasons(), err)
			}
		})
	}
	all.Wait()
	bed.Paid(int(paid.Load()), int(paid.Load()))
	if stored := bed.Verify().Intents; stored != paid.Load() || stored == 0 {
		t.Errorf("%d intents were stored, and %d paid", stored, paid.Load())
	}
}

// occupy takes the one place for the largest evaluations until it is told to leave.
func occupy(t *testing.T) (leave func()) {
	inside := make(chan struct{})
	done := make(chan struct{})
	go func() {
		_ = new(effort.Queue).Run(t.Context(), func(m *effort.Meter) error {
			if m.Hold(effort.MaxBytes) {
				close(inside)
				<-done
			}
			return nil
		})
	}()
	<-inside
	leave = sync.OnceFunc(func() { close(done) })
	t.Cleanup(leave)
	return leave
}

func TestWithNoPlaceToEvaluateRequestsAreRefusedAndStoredIntentsWait(t *testing.T) {
	const large = "count(numbers.range(1, 60000)) > 0"
	bed := tb.New(t, tb.Options{},
		tb.Replace(blockedRule, `deny contains "never" if { input.amount > 200; not `+large+` }`),
		tb.Replace("amount: params.cents", `amount: 'params.cents + 0 * count([1 | params.to == "derive"; `+large+`])'`),
		tb.Replace(`succeeded: record.status == "settled"`, `succeeded: record.status == "settled" and (params.to != "reply" or `+large+`)`))
	payer := bed.As("payer")
	to := func(payee string) *remitv1.Proposal {
		p := tb.Payment(payee, 100)
		p.Params.Fields["to"] = structpb.NewStringValue(payee)
		return p
	}
	approved := payer.Propose(tb.Payment("approved", 300))
	waiting := payer.Execute(tb.Payment("waiting", 60_000))

	leave := occupy(t)
	replied := payer.Start(to("reply"))
	var all sync.WaitGroup
	refusals := make([]error, 4)
	for i, request := range []*remitv1.ExecuteRequest{tb.Executing(tb.Payment("new", 300), 0), tb.Executing(to("derive"), 0), tb.ExecutingID(approved.GetId(), 0)} {
		all.Go(func() { _, refusals[i] = payer.Intents.Execute(t.Context(), request) })
	}
	_, refusals[3] = bed.As("approver-a").Intents.Approve(t.Context(), &remitv1.ApproveRequest{IntentId: waiting.GetId(), Digest: waiting.GetDigest()})
	all.Wait()
	for _, err := range refusals {
		tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
		if !hasRetryHint(err) {
			t.Errorf("no time to call again: %v", err)
		}
	}
	tb.Is(t, payer.Execute(tb.Payment("quick", 100)), remitv1.State_STATE_SUCCEEDED)
	tb.Is(t, payer.Get(approved.GetId()), remitv1.State_STATE_APPROVED)
	tb.Is(t, payer.Get(replied.GetId()), remitv1.State_STATE_EXECUTING)

	leave()
	payer.Await(replied.GetId(), remitv1.State_STATE_SUCCEEDED)
	tb.Is(t, payer.ExecuteID(approved.GetId(), time.Minute), remitv1.State_STATE_SUCCEEDED)
	bed.Paid(3, 3)
	if found := bed.Verify(); found.Intents != 4 || found.Approvals != 0 {
		t.Errorf("a refused request left something: %+v", found)
	}
}

func TestParamsThatWouldFillTheMemoryAreRefusedWithNothingStored(t *testing.T) {
	t.Parallel()
	const bomb = `replace(params.to, "a", params.to)`
	for name, edit := range map[string]tb.Edit{
		"policy":  tb.Replace(blockedRule, `deny contains "never" if { params := input.params; `+bomb+` == "" }`),
		"summary": tb.Replace(`$"Pay {params.cents} cents to {params.to}"`, bomb),
		"call":    tb.Replace(`"to": params.to,`, `"to": `+bomb+`,`),
	} {
		t.Run(name, func(t *testing.T) {
			bed := tb.New(t, tb.Options{}, edit)
			p := tb.Payment("a", 100)
			p.Params.Fields["to"] = structpb.NewStringValue(strings.Repeat("a", 60_000))
			_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(p, 0))
			tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
			tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), remitv1.State_STATE_SUCCEEDED)
		})
	}
}

func TestDeepParamsMeetASchemaWithTwoRecursiveBranches(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("        cents: {type: integer, minimum: 1}\n", `        cents: {type: integer, minimum: 1}
        when: {$ref: "#/$defs/rule"}
      $defs:
        rule:
          anyOf:
            - {type: boolean}
            - {type: object, required: [op], properties: {op: {const: keep}, of: {$ref: "#/$defs/rule"}}}
            - {type: object, required: [op], properties: {op: {const: flip}, of: {$ref: "#/$defs/rule"}}}
`))
	nested := func(rule any) *remitv1.Proposal {
		for range 30 {
			rule = map[string]any{"op": "flip", "of": rule}
		}
		value, err := structpb.NewValue(rule)
		if err != nil {
			t.Fatal(err)
		}
		p := tb.Payment("a", 100)
		p.Params.Fields["when"] = value
		return p
	}
	_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(nested("neither"), 0))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_PARAMS")
	tb.Is(t, bed.As("payer").Execute(nested(true)), remitv1.State_STATE_SUCCEEDED)
}

func TestPlanGivesUpOnAPolicyThatRunsForEver(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	for i := range 24 {
		bed.As("payer").Execute(tb.Payment(fmt.Sprint(i), 1))
	}
	_, err := planFor(t, bed.As("operator"), &remitv1.PlanBundleRequest{Files: tb.Bundle(t, tb.File("slow.rego", `package payments
digits := [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
deny contains "never" if {
	input.amount > 0
	(digits[_] + digits[_] + digits[_] + digits[_] + digits[_] + digits[_] + digits[_] + digits[_] + digits[_]) < 0
}`))})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_BUNDLE")
	wantLines(t, []string{err.Error()}, "keeps running past its limit")
}

func TestAShadowOutlastsLoad(t *testing.T) {
	bed := tb.New(t, tb.Options{})
	operator := bed.As("operator")
	candidate := tb.Bundle(t, tb.Replace(blockedRule, `deny contains "large" if { input.amount > 200; count(numbers.range(1, 60000)) > 0 }`))
	must(operator.Authority.StartShadow(t.Context(), &remitv1.StartShadowRequest{Files: candidate}))
	leave := occupy(t)
	paid := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 300)), succeeded)
	// This is longer than one round of a background job may take.
	time.Sleep(35 * time.Second)
	leave()
	wantDifferences(t, shadowOf(t, operator, 1).GetDifferences(), differs(paid, "blocked POLICY_DENIED"))
}
