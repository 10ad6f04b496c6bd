package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Fields lists the fields of name that the expression reads. With whole, it uses the value in some
// other way too, and so may read any.
func (e *Expr) Fields(name string) (fields []string, whole bool) {
	for _, operand := range e.operands {
		more, all := operand.Fields(name)
		fields = append(fields, more...)
		whole = whole || all
	}
	if e.term == nil {
		return fields, whole
	}
	root := ast.VarTerm(name)
	ast.WalkTerms(e.term, func(term *ast.Term) bool {
		if field, ok := fieldRead(term, root); ok {
			fields = append(fields, field)
			return true
		}
		whole = whole || term.Equal(root)
		return false
	})
	return fields, whole
}

// fieldRead recognises root.FIELD and object.get(root, "FIELD", ...).
func fieldRead(term, root *ast.Term) (string, bool) {
	var operands []*ast.Term
	switch value := term.Value.(type) {
	case ast.Ref:
		operands = value
	case ast.Call:
		if value[0].String() == ast.ObjectGet.Name {
			operands = value[1:]
		}
	}
	if len(operands) < 2 || !operands[0].Equal(root) {
		return "", false
	}
	field, ok := operands[1].Value.(ast.String)
	return string(field), ok
}

// Patterns describes the string that the expression gives, or each in its list, with * for what varies.
func (e *Expr) Patterns() []string {
	if e.term == nil {
		return []string{"*"}
	}
	list, ok := e.term.Value.(*ast.Array)
	if !ok {
		return []string{pattern(e.term)}
	}
	var patterns []string
	list.Foreach(func(item *ast.Term) { patterns = append(patterns, pattern(item)) })
	return patterns
}

func pattern(node ast.Node) string {
	if term, ok := node.(*ast.Term); ok {
		switch value := term.Value.(type) {
		case ast.String:
			return string(value)
		case *ast.TemplateString:
			var text strings.Builder
			for _, part := range value.Parts {
				text.WriteString(pattern(part))
			}
			return text.String()
		}
	}
	return "*"
}

// rules lists the rules and functions that the expression names.
func (e *Expr) rules() (rules []*ast.Rule) {
	for _, operand := range e.operands {
		rules = append(rules, operand.rules()...)
	}
	if e.query != nil {
		rules = e.query.program.rulesIn(e.query.body)
	}
	return rules
}

func (p *Program) rulesIn(rego any) (rules []*ast.Rule) {
	ast.WalkRefs(rego, func(ref ast.Ref) bool {
		if ref.HasPrefix(ast.DefaultRootRef) {
			rules = append(rules, p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})...)
		}
		return false
	})
	return rules
}

// Needs lists the optional fields without which the expression has no value.
func (e *Expr) Needs(input *Shape) []string {
	paths := e.needs(input, map[string]bool{})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// needs adds to tested the fields that the expression asks about, since and and or stop once their answer is known.
func (e *Expr) needs(input *Shape, tested map[string]bool) (paths []string) {
	for _, operand := range e.operands {
		paths = append(paths, operand.needs(input, tested)...)
	}
	if e.query == nil {
		return paths
	}
	c := e.query.program.newChecker(input, "")
	c.body(e.query.body)
	for _, read := range c.reads {
		if !strings.Contains(read.path, anyElement) && !guards(tested, read.path) {
			paths = append(paths, read.path)
		}
	}
	maps.Copy(tested, c.tested)
	return paths
}
