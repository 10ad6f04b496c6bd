package action

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/ids"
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

// UndoKey gives the hash of the business key that this intent's undo would hold under that action.
func (i *Instance) UndoKey(ctx context.Context, result json.RawMessage, undo *Action) (string, error) {
	params, err := i.UndoParams(ctx, result)
	if err != nil {
		return "", err
	}
	value, err := undo.derivation.oncePer.Eval(ctx, withoutFacts.With(nameParams, params))
	if err != nil {
		return "", err
	}
	return ids.BusinessKeys(undo.Name, canonical.Encode(value))[0], nil
}

// DeriveUndo works out what this intent's undo would amount to, before there is a result.
func (i *Instance) DeriveUndo(ctx context.Context, undo *Action) (Derived, error) {
	params, err := i.UndoParams(ctx, nil)
	if err != nil {
		return Derived{}, err
	}
	return undo.instance(params, "", time.Time{}).Derive(ctx)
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
