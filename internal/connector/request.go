package connector

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// Request is a rendered message, without credentials. An intent pins its JSON form.
type Request interface {
	// Describe gives what approvers are shown: what is done, and the values that it is done with.
	// Together they must show everything that a proposer can influence.
	Describe() (operation, body string)
}

// Paged is a Request for one page of a list.
type Paged interface {
	Request
	// Cursor tells this page from the others, so that a list that loops is noticed.
	Cursor() string
	// Following is the request for the page that next, evaluated over this page, leads to.
	Following(ctx context.Context, next *expr.Expr, page *policy.Scope) (Paged, error)
}

// Template is a compiled request. It is safe for concurrent use.
type Template interface {
	Render(ctx context.Context, scope *policy.Scope) (Request, error)
}

// Keys is a pointer to a struct that holds the keys of one request, as a bundle gives them. Each field
// is tagged `yaml:"key"`, and may have two more tags:
//
//	only:"call"          the key belongs to an action's call, and to no other request
//	elsewhere:"MESSAGE"  what to say when the key is given to a kind that lacks it
//
// Kinds may share a key if they give it the same type.
type Keys interface {
	// Compile reports every problem that it finds. If there is one, the template is never rendered.
	Compile(c Compiler) Template
}

// ReadChecker is Keys that show by themselves whether a request changes things.
type ReadChecker interface {
	// CheckRead reports such a request. It is called, whatever the target, for those that are repeated freely.
	CheckRead(report Report)
}

// Compiler helps Keys to compile one request. It notes what the request reads through Expr and Variable,
// which is how Remit knows whether a call carries the intent's id, and which params it sends.
type Compiler interface {
	Report
	// Objectf reports what keeps a new bundle out. One that has been stored still loads.
	Objectf(key, format string, args ...any)
	Warnf(key, format string, args ...any)
	Role() Role
	// FullKey is a key's whole path, for an error at the time of rendering.
	FullKey(key string) string
	// Expr compiles an expression that must be able to give a wanted type. It is nil if left out or faulty.
	Expr(key string, source expr.Source, want policy.Kind) *expr.Expr
	// Variable checks a name such as params.id, split at its dots. The shape is nil if it is not known.
	Variable(key string, name []string) *policy.Shape
}

// Role is what a request is for.
type Role int

// The roles.
const (
	Call Role = iota
	ReadOnlyCall
	Fact
	Readback
	Inventory
	Fence
	Webhook
)

// IsCall reports whether the request is an action's call.
func (r Role) IsCall() bool { return r == Call || r == ReadOnlyCall }

// OnlyReads reports whether the request must change nothing, because it is repeated freely.
func (r Role) OnlyReads() bool {
	return r == ReadOnlyCall || r == Fact || r == Readback || r == Inventory
}

const maxBodyBytes = 1 << 20

// Body evaluates what a request carries, within the limit on its size. It gives the value and its canonical JSON.
func Body(ctx context.Context, e *expr.Expr, scope *policy.Scope) (any, json.RawMessage, error) {
	value, err := e.Eval(ctx, scope)
	if err != nil {
		return nil, nil, err
	}
	encoded := canonical.Encode(value)
	if limit := max(maxBodyBytes, e.MaxBytes); len(encoded) > limit {
		return nil, nil, e.Fail(fmt.Errorf("it is larger than %.4g MiB", float64(limit)/(1<<20)))
	}
	return value, encoded, nil
}

// ObjectBody is Body for a value that must be an object.
func ObjectBody(ctx context.Context, e *expr.Expr, scope *policy.Scope) (map[string]any, json.RawMessage, error) {
	value, encoded, err := Body(ctx, e, scope)
	if err != nil {
		return nil, nil, err
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, nil, e.Fail(expr.Not("an object"))
	}
	return fields, encoded, nil
}
