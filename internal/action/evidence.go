package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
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

// SlotSpec ties one piece of evidence to the params, and says how much of it there must be.
type SlotSpec struct {
	Agrees     Source       `yaml:"agrees"`
	Required   WhenRequired `yaml:"required"`
	Incomplete IfIncomplete `yaml:"incomplete"`
}

// WhenRequired says when a slot must be filled.
type WhenRequired string

// The times at which a slot is required. The first is the default.
const (
	Always  WhenRequired = "always"
	IfWoken WhenRequired = "if_woken"
)

// IfIncomplete says what becomes of a result that went without something.
type IfIncomplete string

// The ways to treat an incomplete result. The first is the default.
const (
	DenyIncomplete  IfIncomplete = "deny"
	AllowIncomplete IfIncomplete = "allow"
)

// Conditional reports whether the slot may be empty while its task is dormant.
func (s SlotSpec) Conditional() bool { return s.Required == IfWoken }

// MayBeIncomplete reports whether the slot takes a result that went without something.
func (s SlotSpec) MayBeIncomplete() bool { return s.Incomplete == AllowIncomplete }

// SlotsThat lists, in order, the slots that pass a test.
func (e *EvidenceSpec) SlotsThat(test func(SlotSpec) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.Slots)), func(name string) bool { return !test(e.Slots[name]) })
}

// Same reports whether two demands are one, whether or not they spell out their defaults.
func (e *EvidenceSpec) Same(o *EvidenceSpec) bool {
	if e == nil || o == nil {
		return e == o
	}
	return e.Topology == o.Topology && e.Subject == o.Subject && e.MaxAge == o.MaxAge && maps.EqualFunc(e.Slots, o.Slots, func(a, b SlotSpec) bool {
		return a.Agrees == b.Agrees && a.Conditional() == b.Conditional() && a.MayBeIncomplete() == b.MayBeIncomplete()
	})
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
	} else if len(spec.SlotsThat(SlotSpec.Conditional)) == len(spec.Slots) {
		c.Errorf("evidence.slots", "every slot is required only if woken, so a proposal could name no run; add one that is always required, such as the task that the route comes after")
	}
	slots := objectShape(nil)
	for name, slot := range spec.Slots {
		var shape *policy.Shape
		if artefact := artefacts[name]; artefact != nil {
			shape = artefact.shape
		}
		key := "evidence.slots." + name
		c.checkSlot(key, slot)
		a.demand.sources[name] = slot.Agrees
		a.demand.agrees[name] = c.expr(key+".agrees", slot.Agrees, names.with(nameArtefact, shape), policy.KindBoolean)
		slots.Fields[name] = policy.Field{Shape: exhibitShape(slot, shape), Optional: slot.Conditional()}
	}
	input["evidence"] = policy.Field{Shape: slots}
	return c.problems
}

func (c *compiler) checkSlot(key string, slot SlotSpec) {
	if cmp.Or(slot.Required, Always) != Always && !slot.Conditional() {
		c.Errorf(key+".required", "it must be %s or %s", Always, IfWoken)
	}
	if cmp.Or(slot.Incomplete, DenyIncomplete) != DenyIncomplete && !slot.MayBeIncomplete() {
		c.Errorf(key+".incomplete", "it must be %s or %s", DenyIncomplete, AllowIncomplete)
	}
}

func exhibitShape(slot SlotSpec, artefact *policy.Shape) *policy.Shape {
	fields := scope{nameArtefact: artefact, "author": textShape, "handle": textShape, "run": textShape, "age_seconds": numberShape}
	if slot.MayBeIncomplete() {
		fields["incomplete"] = &policy.Shape{Kind: policy.KindBoolean}
	}
	return objectShape(fields)
}

// Exhibit is what policy sees of one slot, as input.evidence.SLOT.
type Exhibit struct {
	Artefact json.RawMessage `json:"artefact"`
	Author   string          `json:"author"`
	Handle   string          `json:"handle"`
	Run      string          `json:"run"`
	// Age is that of the oldest thing that it is built on.
	Age int64 `json:"age_seconds"`
	// Incomplete is nil unless the slot allows that.
	Incomplete *bool `json:"incomplete,omitempty"`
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
