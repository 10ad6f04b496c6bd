package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/policy"
)

// The names that expressions see.
const (
	nameParams     = "params"
	nameFacts      = "facts"
	nameIntentID   = "intent_id"
	nameProposedAt = "proposed_at"
	nameResponse   = "response"
	nameRecord     = "record"
	nameAttempt    = "attempt"
	nameResult     = "result"
)

var (
	emptyScope   *policy.Scope
	withoutFacts = emptyScope.With(nameFacts, map[string]any{})
)

// expr is an expression with the key that it stands under.
type expr struct {
	*policy.Expr
	key  string
	kind policy.Kind
}

func (e *expr) eval(ctx context.Context, scope *policy.Scope) (any, error) {
	value, err := e.Eval(ctx, scope)
	if err != nil {
		return nil, &exprError{e.key, err}
	}
	return value, nil
}

func evalAs[T any](ctx context.Context, e *expr, scope *policy.Scope, want string) (T, error) {
	value, err := e.eval(ctx, scope)
	typed, ok := value.(T)
	if err == nil && !ok {
		err = &exprError{e.key, wrongKind(want)}
	}
	return typed, err
}

func (e *expr) holds(ctx context.Context, scope *policy.Scope) (bool, error) {
	return evalAs[bool](ctx, e, scope, "true or false")
}

type exprError struct {
	key   string
	cause error
}

func (e *exprError) Error() string { return e.key + ": " + e.cause.Error() }
func (e *exprError) Unwrap() error { return e.cause }

type wrongKind string

func (w wrongKind) Error() string { return "it is not " + string(w) }

// discreet words an error for a receipt. The evaluator's own errors may quote the target's body, so they are left out.
func discreet(err error) string {
	failure, ok := errors.AsType[*exprError](err)
	if !ok {
		return err.Error()
	}
	var cause error
	if kind, ok := errors.AsType[wrongKind](err); ok {
		cause = kind
	} else if errors.Is(err, policy.ErrUndefined) {
		cause = policy.ErrUndefined
	} else if effort.TooLarge(err) {
		cause = failure.cause
	}
	return fmt.Sprintf("%s: %v", failure.key, cmp.Or(cause, errors.New("it could not be evaluated")))
}
