package action

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// Problem is something wrong with a Spec.
type Problem struct {
	// Key is a dotted path within the action, such as "call.json".
	Key     string
	Message string
	Warning bool
	// OnlyIfNew marks an error that does not stop a stored bundle from loading.
	OnlyIfNew bool
	// NeedsRego marks a problem that may be only the result of Rego files that did not compile.
	NeedsRego bool
}

// compiler turns one Spec into an Action, and goes on past a problem to find the others.
type compiler struct {
	action   *Action
	target   connector.Target
	traits   connector.Traits
	program  *policy.Program
	problems []Problem
	// others are all of the bundle's targets, from which facts may be read.
	others map[string]connector.Target
	// scope is what every expression of the action sees.
	scope scope
	// references are those of the schema of its params.
	references *references
	// paramsLimit is the action's, or zero for what is no action.
	paramsLimit int
}

func newCompiler(target connector.Target, program *policy.Program) *compiler {
	c := &compiler{target: target, program: program}
	if target.Kind != nil {
		c.traits = target.Kind.Traits()
	}
	return c
}

// scope holds the names that an expression sees, with their shapes.
type scope map[string]*policy.Shape

func (s scope) with(name string, shape *policy.Shape) scope {
	wider := maps.Clone(s)
	wider[name] = shape
	return wider
}

// Compile checks and prepares an action. It may be used only if every problem is a warning.
// With a target of no kind, what depends on the kind is not checked.
func Compile(name string, spec Spec, targets map[string]connector.Target, program *policy.Program) (*Action, []Problem) {
	a := &Action{Name: name, Spec: spec, Description: spec.Description, Target: spec.Target, Unit: spec.Unit, DerivesUnit: spec.UnitFrom != ""}
	c := newCompiler(targets[spec.Target], program)
	c.others = targets
	c.action = a
	a.traits = c.traits
	c.limits(spec.Limits)
	c.scope = scope{nameParams: c.params(spec.Params), nameIntentID: textShape, nameProposedAt: textShape}
	c.scope = c.scope.with(nameFacts, c.facts(spec.Facts))
	c.derivation(spec)
	c.requires(spec.Requires)
	c.policy(spec)
	c.call(spec)
	c.outcomes(spec)
	c.poll(spec)
	c.readback(spec)
	c.recovery(spec)
	c.asTool(spec)
	c.inventory(spec)
	if spec.Undo != nil {
		a.Undo = spec.Undo.Action
		a.undoParams = c.expr("undo.params", spec.Undo.Params, c.scope.with(nameResult, nil), policy.KindObject)
	}
	return a, c.problems
}

// Errorf reports a problem. It makes the compiler a connector.Report.
func (c *compiler) Errorf(key, format string, args ...any) {
	c.problems = append(c.problems, Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) Warnf(key, format string, args ...any) {
	c.problems = append(c.problems, Problem{Key: key, Message: fmt.Sprintf(format, args...), Warning: true})
}

// refuse reports each key that is set, under a prefix, with one reason.
func (c *compiler) refuse(prefix, reason string, set map[string]bool) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if set[key] {
			c.Errorf(prefix+key, "%s", reason)
		}
	}
}

// expr compiles an expression that must be able to give one of the wanted kinds. It is nil if left out or faulty.
func (c *compiler) expr(key string, source Source, names scope, want policy.Kind) *expr.Expr {
	if source == "" {
		return nil
	}
	report := func(message string, warning bool) {
		c.problems = append(c.problems, Problem{Key: key, Message: message, Warning: warning, NeedsRego: strings.Contains(string(source), "data.")})
	}
	compiled, err := c.program.Expr(string(source), slices.Sorted(maps.Keys(names)))
	if err != nil {
		report(err.Error(), false)
		return nil
	}
	kind, problems := compiled.Check(objectShape(names))
	for _, problem := range problems {
		report(problem.Message, problem.Warning)
	}
	for _, path := range compiled.Needs(objectShape(names)) {
		c.needsOptional(key, path, ", or read it with object.get and a default")
	}
	if kind&want == 0 {
		c.Errorf(key, "this gives %s, but must give %s", kind, want)
	}
	return &expr.Expr{Expr: compiled, Key: key, Kind: kind}
}

func (c *compiler) policy(spec Spec) {
	a := c.action
	var err error
	a.policy, err = c.program.Policy(spec.Policy)
	if err != nil {
		c.problems = append(c.problems, Problem{Key: "policy", Message: err.Error(), NeedsRego: true})
	}
	input := scope{
		"action": textShape, nameParams: c.scope[nameParams], nameFacts: c.scope[nameFacts], "resources": textsShape,
		"resource": textShape, "purpose": textShape, "proposer": proposerShape, "now": textShape, "evidence": nil,
		"requires": objectShape(scope{}),
	}
	if resource := a.derivation.resource; resource != nil && resource.Kind != policy.KindString {
		input["resource"] = &policy.Shape{Kind: resource.Kind & (policy.KindString | policy.KindArray), Items: textShape}
	}
	if spec.Amount != "" {
		input["amount"] = numberShape
		input["unit"] = textShape
		if spec.Unit != "" {
			input["unit"] = &policy.Shape{Kind: policy.KindString, Choices: []string{spec.Unit}}
		}
	}
	a.use = policy.Use{Action: a.Name, Package: spec.Policy, Input: objectShape(input)}
	totals := &policy.Shape{Kind: policy.KindObject, Open: true}
	a.use.Input.Fields["batch"] = policy.Field{Shape: objectShape(scope{"size": numberShape, "totals": totals}), Optional: true}
	if resource := input["resource"]; resource.Kind == policy.KindString|policy.KindArray {
		a.use.Input.Fields["resource"] = policy.Field{
			Shape: resource, Caution: "is a string for one resource and a list for several, so this rule may silently not fire; read input.resources, which is always a list",
		}
	}
}

// bounded is a count that defaults to usual and lies between 1 and most.
func (c *compiler) bounded(key string, value *int, usual, most int) int {
	count := *cmp.Or(value, &usual)
	if count < 1 || count > most {
		c.Errorf(key, "it must be between 1 and %d", most)
	}
	return count
}
