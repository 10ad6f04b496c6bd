package action

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
)

// UndoParams gives the params of the undo action, from the result of this one.
func (i *Instance) UndoParams(ctx context.Context, result json.RawMessage) (map[string]any, error) {
	if i.action.undoParams == nil {
		return nil, fmt.Errorf("%s declares no undo", i.action.Name)
	}
	scope := i.scope
	if len(result) > 0 {
		value, err := Decode(result)
		if err != nil {
			return nil, fmt.Errorf("the intent's result: %w", err)
		}
		scope = scope.With(nameResult, value)
	}
	params, err := expr.As[map[string]any](ctx, i.action.undoParams, scope, "an object")
	if mark := []byte(connector.Redacted); bytes.Contains(result, mark) && bytes.Contains(canonical.Encode(params), mark) {
		return nil, errors.New("undo.params reads a part of the result that was redacted as a credential")
	}
	return params, err
}

// Releases reports whether the success of this action's undo frees both business keys.
func (a *Action) Releases() bool { return a.Spec.Undo != nil && a.Spec.Undo.Releases }

// ExpectUndo works out this intent's undo under that action.
func (i *Instance) ExpectUndo(ctx context.Context, result json.RawMessage, undo *Action) (intent.ExpectedUndo, error) {
	params, err := i.UndoParams(ctx, result)
	if err != nil {
		return intent.ExpectedUndo{}, err
	}
	value, err := undo.derivation.oncePer.Eval(ctx, withoutFacts.With(nameParams, params))
	if err != nil {
		return intent.ExpectedUndo{}, err
	}
	return intent.ExpectedUndo{Key: ids.BusinessKeys(undo.Name, canonical.Encode(value))[0], Params: ids.Hash(string(canonical.Encode(params)))}, nil
}

// NoUndo is the code for an intent that cannot be undone, whoever asks.
const NoUndo authority.Code = "NO_UNDO"

// Rights are those of one principal.
type Rights interface {
	May(authority.Right, authority.Request) bool
	MayOnSomeResource(right authority.Right, action string) bool
}

// CannotBeUndone says why a batch could not have a proposal undone by its proposer, or returns nil. undo is
// the action that it names for that, if any.
func (i *Instance) CannotBeUndone(ctx context.Context, in *intent.Intent, undo *Action, proposer Rights) *intent.Reason {
	switch {
	case undo == nil:
		return new(intent.Because(NoUndo, "%s declares no undo, and only the last member may lack one", in.Action))
	case undo.UnfitAsUndo() != "":
		return new(intent.Because(NoUndo, "%s is undone by %s, and %s", in.Action, undo.Name, undo.UnfitAsUndo()))
	case !proposer.May(authority.Compensate, in.Request):
		return new(intent.Because(authority.NoGrant, "no live grant gives %s the right to compensate this %s, so it could not be undone", in.Proposer.ID, in.Action))
	}
	request, known := i.undoRequest(ctx, undo, in.Purpose)
	for _, right := range []authority.Right{authority.Propose, authority.Execute} {
		if !proposer.MayOnSomeResource(right, undo.Name) || (known && !proposer.May(right, request)) {
			return new(intent.Because(authority.NoGrant, "no live grant gives %s the right to %s the %s that would undo this", in.Proposer.ID, right, undo.Name))
		}
	}
	return nil
}

// undoRequest is what the undo would ask for. That is not known yet if it depends on the result or on facts.
func (i *Instance) undoRequest(ctx context.Context, undo *Action, purpose string) (request authority.Request, known bool) {
	params, err := i.UndoParams(ctx, nil)
	if err != nil {
		return request, false
	}
	derived, err := undo.instance(params, "", time.Time{}).Derive(ctx)
	return authority.Request{
		Action: undo.Name, Target: undo.Target, Purpose: purpose, Resources: derived.Resources, Amount: derived.Amount, Unit: derived.Unit,
	}, err == nil
}

// UnfitAsUndo says why the intent that this action undoes would not determine its business key, or is empty.
// A restore forgets what undid what, and only that key can tell afterwards.
func (a *Action) UnfitAsUndo() string {
	switch key := a.derivation.oncePer; {
	case a.Spec.OncePer == "":
		return a.Name + " has no once_per, so after a restore Remit could not tell what it had undone"
	case key != nil && key.Uses(nameFacts):
		return "the once_per of " + a.Name + " reads facts, so after a restore Remit could not tell what it had undone"
	}
	return ""
}

// SharesKeyWith reports whether an intent and its undo are sure to have the same value of once_per.
func (a *Action) SharesKeyWith(undo *Action) bool {
	own := a.derivation.oncePer
	theirs := undo.derivation.oncePer
	return own != nil && theirs != nil && a.undoParams != nil && theirs.SameThrough(nameParams, a.undoParams.Expr, own.Expr)
}
