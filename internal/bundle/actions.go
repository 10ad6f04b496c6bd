package bundle

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/policy"
)

func (l *loader) actions(declarations []*node) {
	program, whole := l.program()
	program.SetUnits(l.bundle.Units)
	program.WorkAhead()
	l.addRego(program.CheckData())
	l.graphs.program = program
	l.bundle.program = program
	var uses []policy.Use
	for _, n := range declarations {
		if authority.BuiltIn(n.name) {
			l.errorf(n, "names that begin with %s are kept for Remit's own actions", authority.BuiltInPrefix)
		}
		l.refuseLongNumbers(n.child("params"))
		spec := decode[action.Spec](l, n)
		refer(l, n.at("target"), "target", spec.Target, l.bundle.Targets)
		compiled, problems := action.Compile(n.name, spec, l.callable(n), program)
		l.addProblems(n, slices.DeleteFunc(problems, func(p action.Problem) bool { return p.NeedsRego && !p.Warning && !whole }))
		if l.bundle.Teams != nil {
			compiled.SetTeam(l.team.Team)
		}
		l.evidence(n, spec, compiled)
		l.bundle.Actions[n.name] = compiled
		uses = append(uses, compiled.Use())
	}
	for _, n := range declarations {
		undo := l.bundle.Actions[n.name].Undo
		at := n.at("undo.action")
		if undo != "" && refer(l, at, "action", undo, l.bundle.Actions) && l.bundle.Actions[undo].Rules.ReadOnly {
			l.errorf(at, "%s is read_only, so it can undo nothing", undo)
		}
		l.prerequisites(n)
	}
	l.addRego(program.Check(append(uses, l.teamsUses()...)))
	if l.bundle.Teams != nil && !l.inTeam() {
		l.prepareGuardrails(program)
	}
}

func (l *loader) prerequisites(n *node) {
	a := l.bundle.Actions[n.name]
	if undo := l.bundle.Actions[a.Undo]; undo != nil {
		l.addProblems(n, a.CheckRelease(undo))
	}
	for _, name := range slices.Sorted(maps.Keys(a.Spec.Requires)) {
		wanted := a.Spec.Requires[name].Action
		if wanted != "" && refer(l, n.at("requires."+name+".action"), "action", wanted, l.bundle.Actions) {
			required := l.bundle.Actions[wanted]
			l.addProblems(n, a.Require(name, required, l.bundle.Actions[required.Undo]))
		}
	}
}

// maxSchemaDigits is far more than any param has. Reading a number takes time by the square of its length.
const maxSchemaDigits = 1000

// refuseLongNumbers looks at a schema, which may be nil, before it is compiled.
func (l *loader) refuseLongNumbers(schema *node) {
	if schema == nil {
		return
	}
	schema.walk(func(n *node) {
		if len(n.text) > maxSchemaDigits && n.plain() && jsonNumber.MatchString(n.text) {
			l.objectf(n, "a number in a schema has at most %d digits", maxSchemaDigits)
			if !l.stored {
				// The bundle is refused, and the rest of the schema can still be checked.
				n.text = "1"
			}
		}
	})
}

// program compiles the Rego. If that fails it returns an empty program, so that actions can still be checked.
func (l *loader) program() (program *policy.Program, whole bool) {
	before := len(l.errors)
	program, problems := l.servedSource().Compile()
	if l.addRego(problems); len(l.errors) == before {
		return program, true
	}
	program, _ = policy.Compile(nil, nil)
	return program, false
}

// tryPolicies refuses a policy that runs past its limits with no params at all, since it would then deny
// every intent. One that does so only for some params can be found only by a test or a plan.
func (l *loader) tryPolicies(declarations []*node) {
	tried := map[string]bool{}
	for _, n := range declarations {
		a := l.bundle.Actions[n.name]
		if tried[a.Spec.Policy] {
			continue
		}
		tried[a.Spec.Policy] = true
		if err := judgeWithoutParams(a); effort.TooLarge(err) {
			l.objectf(n.at("policy"), "even with no params, %v; look for loops within loops in the packages %s and remit", errors.Unwrap(err), a.Spec.Policy)
			return
		}
	}
}

func judgeWithoutParams(a *action.Action) error {
	input, err := policy.NewInput(map[string]any{"action": a.Name})
	if err == nil {
		_, err = a.Judge(context.Background(), input)
	}
	return err
}
