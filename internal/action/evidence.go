package action

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// EvidenceSpec is what an action demands of a run. It is a condition, and never stands in for a grant.
type EvidenceSpec struct {
	Topology string `yaml:"topology,required"`
	// Subject must equal the run's subject.
	Subject Source        `yaml:"subject,required"`
	MaxAge  time.Duration `yaml:"max_age,required"`
	// Slots are named after tasks.
	Slots map[string]SlotSpec `yaml:"slots,required"`
}

// SlotSpec ties one piece of evidence to the params.
type SlotSpec struct {
	Agrees Source `yaml:"agrees"`
}

// demand holds the compiled expressions of an EvidenceSpec.
type demand struct {
	subject *expr.Expr
	agrees  map[string]*expr.Expr
	sources map[string]Source
}

// Demand adds evidence to an action that is being compiled. artefacts gives each slot's type, where it is known.
func (a *Action) Demand(spec EvidenceSpec, artefacts map[string]*Artefact, program *policy.Program) []Problem {
	c := &compiler{action: a, program: program}
	input := a.use.Input.Fields
	names := scope{nameParams: input[nameParams].Shape, nameFacts: input[nameFacts].Shape, nameIntentID: textShape, nameProposedAt: textShape}
	a.demand = demand{c.expr("evidence.subject", spec.Subject, names, policy.KindString), map[string]*expr.Expr{}, map[string]Source{}}
	if len(spec.Slots) == 0 {
		c.Errorf("evidence.slots", "name at least one task whose result the action demands")
	}
	slots := scope{}
	for name, slot := range spec.Slots {
		var shape *policy.Shape
		if artefact := artefacts[name]; artefact != nil {
			shape = artefact.shape
		}
		a.demand.sources[name] = slot.Agrees
		a.demand.agrees[name] = c.expr("evidence.slots."+name+".agrees", slot.Agrees, names.with(nameArtefact, shape), policy.KindBoolean)
		slots[name] = objectShape(scope{nameArtefact: shape, "author": textShape, "handle": textShape, "run": textShape, "age_seconds": numberShape})
	}
	input["evidence"] = policy.Field{Shape: objectShape(slots)}
	return c.problems
}

// Exhibit is what policy sees of one slot, as input.evidence.SLOT.
type Exhibit struct {
	Artefact json.RawMessage `json:"artefact"`
	Author   string          `json:"author"`
	Handle   string          `json:"handle"`
	Run      string          `json:"run"`
	// Age is that of the oldest thing that it is built on.
	Age int64 `json:"age_seconds"`
}

// Subject is what the evidence must be about.
func (i *Instance) Subject(ctx context.Context) (string, error) {
	return expr.As[string](ctx, i.action.demand.subject, i.scope, "a string")
}

// Agrees evaluates a slot's condition, and gives its text.
func (i *Instance) Agrees(ctx context.Context, slot string, summary json.RawMessage) (agrees bool, condition Source, err error) {
	demand := i.action.demand
	if demand.agrees[slot] == nil {
		return true, "", nil
	}
	artefact, err := Decode(summary)
	if err != nil {
		return false, demand.sources[slot], fmt.Errorf("the evidence for %s: %w", slot, err)
	}
	agrees, err = demand.agrees[slot].Holds(ctx, i.scope.With(nameArtefact, artefact))
	return agrees, demand.sources[slot], err
}
