package policy

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// compareDefinitions warns where the definitions of one rule undo each other's conditions.
func (n *inspection) compareDefinitions(branches []*branch) []Problem {
	first := branches[0]
	if len(branches) == 1 || first.Head.RuleKind() == ast.MultiValue || !first.Head.Ref().IsGround() {
		return nil
	}
	warnings := n.exchangedArguments(branches)
	name := first.Head.Ref()
	oneValue := !slices.ContainsFunc(branches, func(b *branch) bool { return !sameConstant(b.value, first.value) })
	// A branch that holds always by mistake has a warning of its own.
	if oneValue && slices.ContainsFunc(branches, func(b *branch) bool { return b.always() && len(b.warnings) == 0 }) {
		conditional := branches[max(0, slices.IndexFunc(branches, func(b *branch) bool { return !b.always() }))]
		return append(warnings, warningAt(conditional.Location,
			"%s is %.40s whether or not this holds, because a default or a definition with no condition gives it that value too", name, first.value.constant))
	}

	isDefault := func(b *branch) bool { return b.Default }
	var alternatives []claim
	for _, b := range branches {
		if b.always() && !b.Default && b.value.constant != nil && len(branches) == 2 && slices.ContainsFunc(branches, isDefault) {
			warnings = append(warnings, warningAt(b.Location, "this has no condition, so %s is always %.40s and its default never applies", name, b.value.constant))
		}
		if sameConstant(b.value, constant(ast.Boolean(true))) {
			// Two ranges may be meant to meet. Two tests with != never are.
			alternatives = append(alternatives, slices.DeleteFunc(slices.Clone(b.tests.only()), func(c claim) bool { return c.relation != different })...)
		}
	}
	return append(warnings, alwaysEither(alternatives)...)
}

func sameConstant(a, b known) bool {
	return a.constant != nil && b.constant != nil && a.constant.Compare(b.constant) == 0
}

// exchangedArguments warns of a function whose definitions take the same two names in opposite orders.
func (n *inspection) exchangedArguments(branches []*branch) (warnings []Problem) {
	first := n.argumentNames(branches[0])
	for _, b := range branches[1:] {
		names := n.argumentNames(b)
		for at, name := range names {
			if was := slices.Index(first, name); name != "" && was > at && was < len(names) && first[at] != "" && names[was] == first[at] {
				warnings = append(warnings, warningAt(b.Location, "%s and %s are in the other order in an earlier definition of %s, so one of the two reads them wrongly", name, first[at], b.Head.Ref()))
			}
		}
	}
	return warnings
}

func (n *inspection) argumentNames(b *branch) []string {
	names := make([]string, len(b.Head.Args))
	for at, argument := range b.Head.Args {
		if variable, ok := argument.Value.(ast.Var); ok {
			names[at] = n.program.writtenName(variable)
		}
	}
	return names
}
