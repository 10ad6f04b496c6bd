package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/durations"
	"github.com/remit/remit/internal/suggest"
)

var requirementKeys = []string{"group", "count", "reason", "signed", "fallback"}

// ErrFallbackShape is the error of a requirement whose fallback is not one.
var ErrFallbackShape = errors.New(`a fallback is {"group": NAME, "after": DURATION}, with a duration such as "4h"`)

// CheckRequirementKeys refuses a member of approvals that lacks a key, or has one that Remit would not heed.
func CheckRequirementKeys(keys []string) error {
	const shape = `a member of approvals is {"group": NAME, "count": NUMBER}`
	if !slices.Contains(keys, "group") || !slices.Contains(keys, "count") {
		return errors.New(shape)
	}
	for _, key := range keys {
		if !slices.Contains(requirementKeys, key) {
			return fmt.Errorf("%s, and may have reason, signed and fallback, but no %.40q%s", shape, key, suggest.Hint(key, requirementKeys))
		}
	}
	return nil
}

// checkRequirement looks at a member of approvals that is written out in its rule's head.
func checkRequirement(rule *ast.Rule) []Problem {
	if rule.Head.Key == nil {
		return nil
	}
	object, ok := rule.Head.Key.Value.(ast.Object)
	if !ok {
		return nil
	}
	var keys []string
	for _, key := range object.Keys() {
		name, _ := key.Value.(ast.String)
		keys = append(keys, string(name))
	}
	if err := errors.Join(CheckRequirementKeys(keys), checkTerms(object)); err != nil {
		return []Problem{problemAt(rule.Location, "%v", err)}
	}
	return nil
}

// checkTerms looks at the optional keys, as far as they are written out.
func checkTerms(requirement ast.Object) error {
	if reason := requirement.Get(ast.StringTerm("reason")); isOtherThan[ast.String](reason) {
		return errors.New("a reason is a string")
	}
	if signed := requirement.Get(ast.StringTerm("signed")); isOtherThan[ast.Boolean](signed) {
		return errors.New("signed is true or false")
	}
	term := requirement.Get(ast.StringTerm("fallback"))
	if term == nil {
		return nil
	}
	if isOtherThan[ast.Object](term) {
		return ErrFallbackShape
	}
	fallback, written := term.Value.(ast.Object)
	if !written {
		return nil
	}
	group := fallback.Get(ast.StringTerm("group"))
	after := fallback.Get(ast.StringTerm("after"))
	if fallback.Len() != 2 || group == nil || after == nil || isOtherThan[ast.String](group) || isOtherThan[ast.String](after) {
		return ErrFallbackShape
	}
	if text, written := after.Value.(ast.String); written {
		if _, err := durations.Parse(string(text)); err != nil {
			return fmt.Errorf("fallback.after: %w", err)
		}
	}
	return nil
}

// isOtherThan reports whether a term is a constant, and not of the wanted type.
func isOtherThan[Wanted ast.Value](term *ast.Term) bool {
	if term == nil || !ast.IsConstant(term.Value) {
		return false
	}
	_, wanted := term.Value.(Wanted)
	return !wanted
}

// AsksForSignatures finds a requirement that may be signed: the first in the Rego, or else one in the
// data, for which it names no file.
func (p *Program) AsksForSignatures() (file string, line int, found bool) {
	var at *ast.Term
	look := func(term *ast.Term) bool {
		if object, ok := term.Value.(ast.Object); ok && at == nil && object.Get(ast.StringTerm("group")) != nil {
			if signed := object.Get(ast.StringTerm("signed")); signed != nil && !signed.Equal(ast.BooleanTerm(false)) {
				at = term
			}
		}
		return at != nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.compiler.Modules)) {
		ast.WalkTerms(p.compiler.Modules[name], look)
	}
	if at == nil && p.data != nil {
		ast.WalkTerms(p.data, look)
	}
	if at == nil || at.Location == nil {
		return "", 0, at != nil
	}
	return at.Location.File, at.Location.Row, true
}
