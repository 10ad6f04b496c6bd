package policy

import (
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// bareTerm looks at a value that stands alone as a condition.
func (i *inspector) bareTerm(expr *ast.Expr, term *ast.Term) {
	ref, isRef := term.Value.(ast.Ref)
	if isRef && i.isNew(ref[len(ref)-1]) && i.isStray(ref[len(ref)-1]) {
		i.warnf(expr.Location, "%s is neither a rule nor used elsewhere, so it stands for any key at all; correct the name, or write _", ref[len(ref)-1])
	}
	value := i.term(term)
	negated := expr.Negated || i.negated
	switch {
	case term.Equal(ast.BooleanTerm(false)):
		i.warnf(expr.Location, "this condition is the constant false, so no input changes its result")
	case value.mayBeMissing:
		// It asks whether the value is there.
	case value.shape != nil && negated && value.kind&(KindString|KindArray) == 0:
		// It asks again for what the schema requires, and cannot be taken for a test of emptiness.
	case isRef && !negated && (value.shape != nil || value.constant != nil) && i.readsAgain(ref):
		// It guards a later use, as an optional field would need.
	case value.kind == KindObject && value.name == "":
		i.warnf(expr.Location, "these braces make an object, which Rego takes as true whatever it holds; write conditions, as in x == y, one on each line")
	default:
		i.checkCondition(value, expr.Location)
	}
}

// checkCondition warns of a condition that is always defined and never false. A boolean that is always
// true is left alone, since it is a switch that someone may turn.
func (i *inspector) checkCondition(value known, at *ast.Location) {
	if !value.defined || value.mayBeFalse() || value.kind == KindBoolean {
		return
	}
	advice := "compare it with something"
	switch value.kind {
	case KindArray, KindObject:
		advice = "test its count, or use in"
	case KindString:
		advice = `compare it, as with != ""`
	}
	i.warnf(at, "%s is always there and never false, and Rego takes any other value as true, even an empty one or 0; %s", value, advice)
}

func (i *inspector) readsAgain(ref ast.Ref) bool {
	reads := 0
	if i.rule != nil {
		ast.WalkRefs(i.rule, func(other ast.Ref) bool {
			if other.HasPrefix(ref) {
				reads++
			}
			return false
		})
	}
	return reads > 1
}

// isStray reports a variable that is not declared, and that its rule mentions only once. It is a slip for
// the name of a rule, or for text in quotes.
func (i *inspector) isStray(term *ast.Term) bool {
	variable := term.Value.(ast.Var)
	return i.mentions[variable] == 1 && !variable.IsGenerated() && !variable.IsWildcard()
}

// checkAssignment warns of an assignment that reads like a test, and tests nothing.
func (i *inspector) checkAssignment(expr *ast.Expr, variable *ast.Term, value known) {
	name := i.program.writtenName(variable.Value.(ast.Var))
	switch {
	case i.isStray(variable):
		i.warnf(expr.Location, "%s is neither a rule nor used elsewhere, so = gives it a value and compares nothing; write ==, and put text in quotes", name)
	case name != "" && i.mentions[variable.Value.(ast.Var)] == 1 && value.kind == KindBoolean && strings.HasPrefix(value.name, resultOf):
		i.warnf(expr.Location, "nothing reads %s, so the rule holds whether it is true or false; write the test without %[1]s :=", name)
	}
}

// checkCollection looks at the right side of in, or at what a loop goes through.
func (i *inspector) checkCollection(collection known, at *ast.Location) {
	if collection.kinds()&(KindArray|KindObject) == 0 && collection.kind != KindNull {
		i.warnf(at, "%s is %s, which has no members, so nothing is ever found in it; give a list or, to search text, use contains", collection, collection.kind)
	}
}

// checkIndex warns of list[text], which looks a member up only in a set.
func (i *inspector) checkIndex(collection, key known, at *ast.Location) {
	_, isList := collection.constant.(*ast.Array)
	if (isList || collection.shape != nil && collection.kind == KindArray) && key.kinds()&KindNumber == 0 {
		i.warnf(at, "%s is a list, whose keys are positions, so this is never found; write VALUE in %[1]s", collection)
	}
}
