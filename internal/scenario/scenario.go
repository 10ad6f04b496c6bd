// Package scenario plays a bundle's YAML tests through the authority graph, the policy and the state
// machine that the server uses. It does no I/O: the clock, the target and the facts are the scenario's.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// start is when a scenario begins unless it says otherwise: noon on a Monday. The real time would make
// a test of business hours pass by day and fail by night.
var start = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

// RunAll plays scenarios, and gives each that fails what the policy printed.
func RunAll(ctx context.Context, b *bundle.Bundle, scenarios []bundle.Scenario) []policy.TestResult {
	// A server never evaluates the operands of print, so the verdict comes from a run without them.
	printed := &policy.Printed{}
	printing := sync.OnceValue(func() *bundle.Bundle { return b.Printing(printed) })
	results := make([]policy.TestResult, len(scenarios))
	for i, s := range scenarios {
		results[i] = Run(ctx, b, s)
		if results[i].Err != nil && printing() != nil {
			Run(ctx, printing(), s)
			results[i].Output = printed.Take()
		}
	}
	return results
}

// Run plays a scenario up to its first step that fails.
func Run(ctx context.Context, b *bundle.Bundle, s bundle.Scenario) policy.TestResult {
	w := newWorld(b, cmp.Or(s.At, start))
	for i, step := range s.Steps {
		in, err := w.play(ctx, step)
		if step.Expect != nil {
			err = judge(*step.Expect, in, err)
		}
		if err != nil {
			return policy.TestResult{File: s.File, Line: step.Line, Name: s.Name, Err: fmt.Errorf("step %d: %w", i+1, err)}
		}
	}
	return policy.TestResult{File: s.File, Line: s.Line, Name: s.Name}
}

func judge(want bundle.Expectation, in outcome, err error) error {
	refusal, refused := errors.AsType[*intent.Refusal](err)
	switch {
	case refused && strings.EqualFold(want.Error, string(refusal.Code)) && strings.Contains(refusal.Message, want.Says):
		return nil
	case refused:
		return fmt.Errorf("expected %s, but the request was refused%s", outline(want), explain([]intent.Reason{refusal.Reason}))
	case err != nil:
		return err
	case want.State != in.State || !slices.ContainsFunc(append(slices.Clip(in.Reasons), intent.Reason{}), func(r intent.Reason) bool {
		return (want.Reason == "" || strings.EqualFold(want.Reason, string(r.Code))) && strings.Contains(r.Message, want.Says)
	}):
		return fmt.Errorf("expected %s, but the %s is %s%s", outline(want), in.kind(), in.State, explain(in.Reasons))
	}
	return judgeDetails(want, in)
}

func judgeDetails(want bundle.Expectation, in outcome) error {
	paid := cmp.Or(in.ChargedGrants, &authority.GrantPair{}).Names()
	switch {
	case want.Approvals != nil && !maps.Equal(want.Approvals, in.Quorum):
		return fmt.Errorf("expected it to need the approvals %v, but it needs %v", seatsText(want.Approvals), seatsText(in.Quorum))
	case want.Members != nil && !slices.Equal(want.Members, in.members):
		return fmt.Errorf("expected the members to be %v, but they are %v", want.Members, in.members)
	case want.Undone != nil && *want.Undone != (in.UndoneBy() != ""):
		return fmt.Errorf("expected undone to be %t, but it is not", *want.Undone)
	case want.Grant != "" && !slices.Contains(paid, want.Grant):
		return fmt.Errorf("expected the grant %s to pay, but it was charged to %q", want.Grant, paid)
	case want.Amount != nil && in.Amount == nil:
		return fmt.Errorf("expected the amount %d, but the action has none", *want.Amount)
	case want.Amount != nil && *want.Amount != *in.Amount:
		return fmt.Errorf("expected the amount %d, but it is %d", *want.Amount, *in.Amount)
	case want.Resources != nil && !slices.Equal(slices.Sorted(slices.Values(want.Resources)), in.Resources):
		return fmt.Errorf("expected the resources %q, but they are %q", want.Resources, in.Resources)
	}
	return nil
}

func outline(want bundle.Expectation) string {
	text := cmp.Or(string(want.State), "the error "+want.Error)
	if want.Reason != "" {
		text += " for " + want.Reason
	}
	if want.Says != "" {
		text += fmt.Sprintf(" saying %q", want.Says)
	}
	return text
}

func explain(reasons []intent.Reason) (text string) {
	for _, r := range reasons {
		text += fmt.Sprintf("\n%s: %s", r.Code, r.Message)
	}
	return text
}

func seatsText(q authority.Quorum) (seats []string) {
	for _, r := range q.Requirements() {
		seats = append(seats, fmt.Sprintf("{%s %d}", r.Group, r.Count))
	}
	return seats
}
