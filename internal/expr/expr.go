// Package expr is a Rego expression of a bundle together with the key that it stands under, so that
// every error says where to look.
package expr

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/policy"
)

// Source is the text of an expression. Empty means that the key was left out.
type Source string

// Expr is a compiled expression.
type Expr struct {
	*policy.Expr
	// Key is a dotted path, such as "call.json".
	Key string
	// Kind is what the expression may give.
	Kind policy.Kind
	// MaxBytes, if it is above the usual limit, bounds the value as a part of a request.
	MaxBytes int
}

// Eval gives the expression's value as decoded JSON.
func (e *Expr) Eval(ctx context.Context, scope *policy.Scope) (any, error) {
	value, err := e.Expr.Eval(ctx, scope)
	if err != nil {
		return nil, e.Fail(err)
	}
	return value, nil
}

// As is Eval for a value that must be a T. want says that in words, such as "a list".
func As[T any](ctx context.Context, e *Expr, scope *policy.Scope, want string) (T, error) {
	value, err := e.Eval(ctx, scope)
	typed, ok := value.(T)
	if err == nil && !ok {
		err = e.Fail(Not(want))
	}
	return typed, err
}

// Holds evaluates a condition.
func (e *Expr) Holds(ctx context.Context, scope *policy.Scope) (bool, error) {
	return As[bool](ctx, e, scope, "true or false")
}

// Fail blames the expression for an error.
func (e *Expr) Fail(cause error) error { return &failure{e.Key, cause} }

type failure struct {
	key   string
	cause error
}

func (f *failure) Error() string { return f.key + ": " + f.cause.Error() }
func (f *failure) Unwrap() error { return f.cause }

// Not is the error of a value that is not what it must be, such as "a string".
type Not string

func (n Not) Error() string { return "it is not " + string(n) }

// Discreet words an error for a receipt. The evaluator's own errors may quote the target's body, so they are left out.
func Discreet(err error) string {
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		return err.Error()
	}
	var cause error
	if not, ok := errors.AsType[Not](err); ok {
		cause = not
	} else if errors.Is(err, policy.ErrUndefined) {
		cause = policy.ErrUndefined
	} else if effort.TooLarge(err) {
		cause = failed.cause
	}
	return fmt.Sprintf("%s: %v", failed.key, cmp.Or(cause, errors.New("it could not be evaluated")))
}
