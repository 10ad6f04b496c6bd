package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

const nameArtefact = "artefact"

// Artefact is the compiled schema of a type of message. It is closed and checked just as params are.
type Artefact struct {
	// params is an action that has nothing but them.
	params *Action
	shape  *policy.Shape
}

var asArtefact = strings.NewReplacer("params are always", "a summary is always", "the action declares", "the artefact declares", "params may", "a summary may", "they could not", "it could not")

// CompileArtefact checks and prepares a schema. The keys of its problems begin with "schema".
func CompileArtefact(schema map[string]any) (*Artefact, []Problem) {
	c := &compiler{action: &Action{}}
	shape := c.params(schema)
	c.action.use.Input = objectShape(scope{nameParams: shape})
	for i, p := range c.problems {
		c.problems[i].Key = "schema" + strings.TrimPrefix(p.Key, nameParams)
		c.problems[i].Message = asArtefact.Replace(p.Message)
	}
	return &Artefact{c.action, shape}, c.problems
}

// Schema is the JSON Schema, closed.
func (a *Artefact) Schema() json.RawMessage { return a.params.Schema }

// Validate checks a summary. A refusal is recorded in its run, so this waits out any load.
func (a *Artefact) Validate(summary json.RawMessage) error {
	parsed, err := parseParams(summary, MaxParamsBytes)
	if err != nil {
		return aboutSummary(err)
	}
	if err := a.params.validate(context.Background(), parsed); err != nil {
		return aboutSummary(err)
	}
	return nil
}

// ErrSummaryTooLarge says that a summary is past what any artefact may have.
var ErrSummaryTooLarge = fmt.Errorf("the summary is larger than %d KiB; move the bulk to the body", MaxParamsBytes>>10)

// CanonicalSummary is Canonical for the summary of an artefact.
func CanonicalSummary(summary map[string]any) (json.RawMessage, error) {
	canonical, err := Canonical(summary)
	switch {
	case err != nil && err.Error() == errTooLarge(MaxParamsBytes).Error():
		return nil, ErrSummaryTooLarge
	case err != nil:
		return nil, aboutSummary(err)
	}
	return canonical, nil
}

func aboutSummary(err error) error {
	return errors.New("summary" + asArtefact.Replace(strings.TrimPrefix(err.Error(), nameParams)))
}

// Trigger is a condition over one artefact.
type Trigger struct {
	when  *expr.Expr
	shape *policy.Shape
}

// Trigger compiles a route's when.
func (a *Artefact) Trigger(when Source, program *policy.Program) (*Trigger, []Problem) {
	c := &compiler{program: program}
	compiled := c.expr("when", when, scope{nameArtefact: a.shape}, policy.KindBoolean)
	return &Trigger{compiled, a.shape}, c.problems
}

// Holds evaluates the condition. An optional field that was left out is null, so that one absent
// field neither refuses a valid result nor hides what the other fields say.
func (t *Trigger) Holds(ctx context.Context, summary json.RawMessage) (bool, error) {
	decoded, err := Decode(summary)
	if err != nil {
		return false, err
	}
	fillNulls(decoded, t.shape)
	return t.when.Holds(ctx, emptyScope.With(nameArtefact, decoded))
}

func fillNulls(value any, shape *policy.Shape) {
	object, ok := value.(map[string]any)
	if !ok || shape == nil {
		return
	}
	for name, field := range shape.Fields {
		if _, given := object[name]; !given {
			object[name] = nil
		}
		fillNulls(object[name], field.Shape)
	}
}
