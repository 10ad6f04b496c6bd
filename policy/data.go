package policy

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// dataConverter puts decoded JSON into OPA's form. It holds the names of fields, so that the rows of a
// table share them.
type dataConverter map[string]*ast.Term

func (c dataConverter) convert(value any) (ast.Value, error) {
	switch v := value.(type) {
	case []any:
		items := make([]*ast.Term, len(v))
		for i, item := range v {
			converted, err := c.convert(item)
			if err != nil {
				return nil, err
			}
			items[i] = ast.NewTerm(converted)
		}
		return ast.NewArray(items...), nil
	case map[string]any:
		fields := ast.NewObjectWithCapacity(len(v))
		for name, field := range v {
			converted, err := c.convert(field)
			if err != nil {
				return nil, err
			}
			if c[name] == nil {
				c[name] = ast.StringTerm(name)
			}
			fields.Insert(c[name], ast.NewTerm(converted))
		}
		return fields, nil
	}
	return ast.InterfaceToValue(value)
}

// MaxDigits is the length of the longest number that arithmetic takes, with its exponent written out.
const MaxDigits = maxDigits

// HugeNumber is a number in decoded JSON that is longer than MaxDigits, or "".
func HugeNumber(value any) (huge json.Number) {
	switch v := value.(type) {
	case json.Number:
		if digitsOf(string(v)) > MaxDigits {
			return v
		}
	case []any:
		for _, item := range v {
			huge = max(huge, HugeNumber(item))
		}
	case map[string]any:
		for _, field := range v {
			huge = max(huge, HugeNumber(field))
		}
	}
	return huge
}

// dataConflicts finds data that lies where a rule does. Data may lie beside the rules of a package.
func (p *Program) dataConflicts() (problems []Problem) {
	for _, module := range p.compiler.Modules {
		for _, rule := range module.Rules {
			if taken := p.dataOn(rule.Ref().GroundPrefix()); taken != nil {
				problems = append(problems, problemAt(rule.Location, "%s is given both by Rego and by a data file; rename one", taken))
			}
		}
		for _, name := range []string{ruleAllow, ruleDeny, ruleApprovals} {
			path := module.Package.Path.Append(ast.StringTerm(name))
			if p.dataOn(path).Equal(path) && len(p.compiler.GetRulesWithPrefix(path)) == 0 {
				problems = append(problems, problemAt(module.Package.Location, "a data file gives %s, but Remit reads %s only from rules; rename it", path, name))
			}
		}
	}
	return problems
}

// dataOn is the path if data files fill it, or its beginning if they hold anything but an object there.
func (p *Program) dataOn(path ast.Ref) ast.Ref {
	at := p.data
	for i, step := range path[1:] {
		if _, isObject := at.Value.(ast.Object); !isObject {
			return path[:i+1]
		}
		at = at.Get(step)
		if at == nil {
			return nil
		}
	}
	return path
}

// DataPaths are the fixed beginnings of the paths under data that some Rego mentions.
type DataPaths [][]string

// DataPaths passes over sources that do not parse.
func (m Manifest) DataPaths(sources map[string][]byte) (paths DataPaths) {
	visit := func(ref ast.Ref) bool {
		if ref.HasPrefix(ast.DefaultRootRef) {
			paths = append(paths, stepsOf(ref))
		}
		return false
	}
	modules, _ := m.parse(sources)
	for _, module := range modules {
		for _, imported := range module.Imports {
			ast.WalkRefs(imported, visit)
		}
		for _, rule := range module.Rules {
			ast.WalkRefs(rule, visit)
		}
	}
	return paths
}

// Reach reports whether any of the paths could lead to a part of data.
func (d DataPaths) Reach(data map[string]any) bool {
	return slices.ContainsFunc(d, func(path []string) bool { return leadsInto(path, data) })
}

// Under reports whether any of the paths begins with these names.
func (d DataPaths) Under(names ...string) bool {
	return slices.ContainsFunc(d, func(path []string) bool { return beginsWith(path, names) })
}

// Below reports whether any of the paths begins with these names, and goes on.
func (d DataPaths) Below(names ...string) bool {
	return slices.ContainsFunc(d, func(path []string) bool { return len(path) > len(names) && beginsWith(path, names) })
}

func leadsInto(path []string, value any) bool {
	fields, isObject := value.(map[string]any)
	if len(path) == 0 || !isObject {
		return true
	}
	field, found := fields[path[0]]
	return found && leadsInto(path[1:], field)
}

// stepsOf lists the names with which a reference begins, after its root.
func stepsOf(ref ast.Ref) (steps []string) {
	for _, step := range ref.StringPrefix()[1:] {
		steps = append(steps, string(step.Value.(ast.String)))
	}
	return steps
}

// DataName writes a path under data for people.
func DataName(path []string) string {
	return strings.Join(append([]string{"data"}, path...), ".")
}
