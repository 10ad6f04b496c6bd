package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/receipts"
)

const (
	maxReasons     = 32
	maxReasonRunes = 500
)

// Circumstances are what policy sees of an intent besides its params and facts.
type Circumstances struct {
	Derived  Derived
	Purpose  string
	Proposer authority.Principal
	Now      time.Time
	// Evidence is JSON. Policy sees {} if it is nil.
	Evidence json.RawMessage
	// Requires has the prerequisites, by name. Batch is nil outside one.
	Requires map[string]receipts.Prerequisite
	Batch    *receipts.Member
	// Arithmetic is set only to replay a decision of release 1.
	Arithmetic policy.Arithmetic
}

// Verdict is what policy says about an intent.
type Verdict struct {
	// Allow is set if allow is true and deny is empty.
	Allow bool
	Deny  []string
	// Approvals has one requirement for each group, sorted by group.
	Approvals []authority.Requirement
	// Seen is set by Decide, even with an error.
	Seen *intent.Seen
	// Failure is the error that Decide gave with the verdict.
	Failure error
}

// Decide evaluates the action's package and package remit. With an error the verdict allows nothing.
func (i *Instance) Decide(ctx context.Context, c Circumstances) (verdict Verdict, err error) {
	input, err := i.Input(c)
	if err == nil {
		verdict, err = i.action.Judge(ctx, input)
	}
	verdict.Failure = err
	verdict.Seen = &intent.Seen{Facts: i.facts, Evidence: c.Evidence, Prerequisites: c.Requires}
	return verdict, err
}

// Input is the first half of Decide, which also serves any action that derives like the instance's own.
// A replay makes it again from receipts, so it must hold nothing that they do not.
func (i *Instance) Input(c Circumstances) (input policy.Input, err error) {
	resources := anys(c.Derived.Resources)
	params, _ := i.scope.At(nameParams)
	facts, _ := i.scope.At(nameFacts)
	fields := map[string]any{
		"action": i.action.Name, "resource": resources, "resources": resources, "purpose": c.Purpose, "now": timestamp(c.Now),
		"proposer": map[string]any{"id": c.Proposer.ID, "kind": string(c.Proposer.Kind), "groups": anys(c.Proposer.Groups), "root": authority.Root(c.Proposer.ID)},
		"evidence": map[string]any{}, nameParams: params, nameFacts: facts, "requires": requiresInput(c.Requires),
	}
	if len(resources) == 1 && i.action.derivation.resource.Kind&policy.KindString != 0 {
		fields["resource"] = resources[0]
	}
	// With no amount the fields are absent, not null: Rego holds that null <= 100.
	if amount := c.Derived.Amount; amount != nil {
		fields["amount"] = number(*amount)
		fields["unit"] = c.Derived.Unit
	}
	if i.action.amongTeams {
		fields[nameTeam] = i.action.Team
	}
	if c.Batch != nil {
		fields["batch"] = batchInput(c.Batch)
	}
	if len(c.Evidence) > 0 {
		fields["evidence"], err = Decode(c.Evidence)
		if err != nil {
			return input, fmt.Errorf("evidence: %w", err)
		}
	}
	input, err = policy.NewInput(fields)
	return input.Under(c.Arithmetic), errors.Join(err, i.needFacts())
}

func number(n int64) json.Number { return json.Number(strconv.FormatInt(n, 10)) }

func requiresInput(met map[string]receipts.Prerequisite) map[string]any {
	byName := make(map[string]any, len(met))
	for name, p := range met {
		fields := map[string]any{"intent": p.Intent}
		if p.Amount != nil {
			fields["amount"] = number(*p.Amount)
			fields["unit"] = p.Unit
		}
		byName[name] = fields
	}
	return byName
}

func batchInput(m *receipts.Member) map[string]any {
	totals := make(map[string]any, len(m.Totals))
	for unit, total := range m.Totals {
		totals[unit] = number(total)
	}
	return map[string]any{"size": number(int64(m.Size)), "totals": totals}
}

// Judge is the second half of Decide.
func (a *Action) Judge(ctx context.Context, input policy.Input) (Verdict, error) {
	result, err := a.policy.Eval(ctx, input)
	if err == nil {
		err = a.askGuardrails(ctx, input, &result)
	}
	var approvals []authority.Requirement
	if err == nil {
		approvals, err = requirements(result.Approvals)
	}
	if err != nil {
		return Verdict{}, fmt.Errorf("policy %s: %w", a.use.Package, err)
	}
	return Verdict{Allow: result.Allow && len(result.Deny) == 0, Deny: reasons(result.Deny), Approvals: approvals}, nil
}

// reasons words the members of deny. One that is not a string denies all the same.
func reasons(members []any) []string {
	var texts []string
	for _, member := range members {
		text, ok := member.(string)
		if !ok {
			text = string(canonical.Encode(member))
		}
		texts = append(texts, plaintext.Printable(text, maxReasonRunes))
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	return texts[:min(len(texts), maxReasons)]
}
