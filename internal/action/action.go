// Package action gives meaning to one declared action: it validates params, derives what authority
// is asked about, renders the call, evaluates policy, classifies a reply and judges a readback.
// It keeps no state, and reaches a target only through the connector that it is handed.
package action

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/conform"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// Action is a compiled action. It is safe for concurrent use.
type Action struct {
	Name, Description, Target string
	// Team is empty for an action of the root.
	Team string
	// Spec is the action as it was declared.
	Spec Spec
	// Schema is the JSON Schema of the params, closed.
	Schema json.RawMessage
	Rules  intent.Rules
	// Undo names the action that Compensate proposes, or is empty.
	Undo string
	// Inventory is nil if the action has none.
	Inventory *Inventory
	// Unit is the action's fixed unit. It is empty with no amount, and if DerivesUnit is set.
	Unit        string
	DerivesUnit bool
	// ParamsLimit bounds the params, in bytes of canonical JSON.
	ParamsLimit int

	traits     connector.Traits
	schema     *conform.Schema
	policy     *policy.Policy
	use        policy.Use
	derivation derivation
	facts      []fact
	call       *request
	replies    *choices
	status     *choices
	poll       *poll
	readback   *readback
	fence      *request
	undoParams *expr.Expr
	demand     demand
	requires   map[string]*expr.Expr
	// undoOf names the undo of each action that it requires.
	undoOf map[string]string
	// guardrails are the root's, for a team's action.
	guardrails *policy.Policy
	amongTeams bool
}

// Use is what the action's policy must be checked against.
func (a *Action) Use() policy.Use { return a.use }

// Instance is an action with the params of one intent. ReadFacts and SetFacts change it; its other
// methods may run concurrently.
type Instance struct {
	action *Action
	scope  *policy.Scope
	// facts is the JSON of those in the scope, or nil if there are none.
	facts json.RawMessage
}

// Bind validates params and makes an instance of them. The error is a *ParamError.
func (a *Action) Bind(params json.RawMessage, intentID string, proposedAt time.Time) (*Instance, error) {
	parsed, err := parseParams(params, a.ParamsLimit)
	if err != nil {
		return nil, err
	}
	return a.BindParams(context.Background(), parsed, intentID, proposedAt)
}

// BindParams is Bind for params that have been read already. If ctx ends first, the error is its own.
func (a *Action) BindParams(ctx context.Context, params Params, intentID string, proposedAt time.Time) (*Instance, error) {
	if len(params.JSON) > a.ParamsLimit {
		return nil, errTooLarge(a.ParamsLimit)
	}
	if err := a.validate(ctx, params); err != nil {
		return nil, err
	}
	return a.instance(params.values, intentID, proposedAt), nil
}

// Rebind is Bind for canonical params that this action's schema has accepted before. It does not validate
// them again: a later release may be stricter, and an intent that was sent must still be read back.
func (a *Action) Rebind(stored json.RawMessage, intentID string, proposedAt time.Time) (*Instance, error) {
	var params map[string]any
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	if err := decoder.Decode(&params); err != nil {
		return nil, &ParamError{Message: "the stored params are not a JSON object"}
	}
	return a.instance(params, intentID, proposedAt), nil
}

func (a *Action) instance(params map[string]any, intentID string, proposedAt time.Time) *Instance {
	return &Instance{action: a, scope: withoutFacts.With(nameProposedAt, timestamp(proposedAt)).With(nameIntentID, intentID).With(nameParams, params)}
}

// Under returns an instance whose expressions calculate as its intent did when it was proposed. Its policy
// follows the Circumstances instead.
func (i *Instance) Under(arithmetic policy.Arithmetic) *Instance {
	changed := *i
	changed.scope = i.scope.Under(arithmetic)
	return &changed
}

// timestamp has whole seconds in UTC, so that it survives any store and sorts as text.
func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
