package action

import (
	"context"
	"fmt"

	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/policy"
)

const nameTeam = "team"

// SetTeam says whose action this is, in a bundle that has teams. Its policy then sees input.team, which
// is empty for the root's. Call it before the action is used.
func (a *Action) SetTeam(team string) {
	a.Team = team
	a.amongTeams = true
	a.use.Input.Fields[nameTeam] = policy.Field{Shape: textShape}
}

// Guarded gives a copy of a team's action that the root's guardrails bind. They may be nil.
func (a *Action) Guarded(guardrails *policy.Policy) *Action {
	guarded := *a
	guarded.guardrails = guardrails
	return &guarded
}

// askGuardrails adds their denials and approvals to what the action's own policy came to.
func (a *Action) askGuardrails(ctx context.Context, input policy.Input, result *policy.Result) error {
	if a.guardrails == nil {
		return nil
	}
	guarded, err := a.guardrails.Eval(effort.ForTeam(ctx, a.Team), input)
	if err != nil {
		return fmt.Errorf("the root's package remit: %w", err)
	}
	result.Deny = append(result.Deny, guarded.Deny...)
	result.Approvals = append(result.Approvals, guarded.Approvals...)
	return nil
}
