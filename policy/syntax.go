package policy

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// parse gives the modules that parse, and the problems of the others.
func (m Manifest) parse(sources map[string][]byte) (map[string]*ast.Module, []Problem) {
	var problems []Problem
	modules := map[string]*ast.Module{}
	for _, file := range slices.Sorted(maps.Keys(sources)) {
		module, found := m.parseFile(file, string(sources[file]))
		problems = append(problems, found...)
		if module != nil {
			modules[file] = module
		}
	}
	return modules, problems
}

func (m Manifest) parseFile(file, source string) (*ast.Module, []Problem) {
	if m.asksForOldSyntax(file) {
		old, problems := parseOld(file, source)
		if old != nil {
			return old, nil
		}
		// The library and the starters are in the present syntax, and may be added to an old bundle.
		if module, _ := parsePresent(file, source); module != nil {
			return module, nil
		}
		return nil, problems
	}
	module, problems := parsePresent(file, source)
	if module != nil {
		return module, nil
	}
	if old, _ := parseOld(file, source); old != nil {
		first := problems[0]
		first.Message += `; the file is in Rego's old syntax (v0), so convert it with ` + "`opa fmt --write --v0-v1`" +
			`, or put {"rego_version": 0} in a .manifest at the top of the bundle`
		return nil, []Problem{first}
	}
	return nil, problems
}

func parsePresent(file, source string) (*ast.Module, []Problem) {
	module, err := ast.ParseModuleWithOpts(file, source, ast.ParserOptions{Capabilities: capabilities()})
	if err != nil {
		return nil, problemsOf(file, err)
	}
	return module, nil
}

func parseOld(file, source string) (*ast.Module, []Problem) {
	module, err := ast.ParseModuleWithOpts(file, source, ast.ParserOptions{Capabilities: oldCapabilities(), RegoVersion: ast.RegoV0})
	if err != nil {
		return nil, problemsOf(file, err)
	}
	// Without its import, `allow := true if { ... }` is two rules, of which the first always holds.
	for _, rule := range module.Rules {
		if nameOf(rule) == "if" {
			return nil, []Problem{problemAt(rule.Location, "in the old syntax, which .manifest asks for, `if` needs `import future.keywords`")}
		}
	}
	return module, nil
}

func isOld(module *ast.Module) bool {
	return module.RegoVersionSpan() == ast.RegoVersionSpanOf(ast.RegoV0)
}

// oldCosts lists the builtins that only the old syntax has.
var oldCosts = byName(map[string]estimator{
	`re_match`:            matching,
	`any all`:             ordering,
	`set_diff`:            calculating,
	`net.cidr_overlap`:    parsing,
	`cast_array cast_set`: copying,
	`cast_boolean cast_null cast_object cast_string`: free,
})

func init() {
	for name, estimate := range oldCosts {
		builtin := ast.BuiltinMap[name]
		builtin.CanSkipBctx = false
		topdown.RegisterBuiltinFunc(name, metered(topdown.GetBuiltin(name), builtin.Decl.Arity(), estimate))
	}
}

var oldCapabilities = sync.OnceValue(func() *ast.Capabilities {
	c := *capabilities()
	c.Builtins = slices.Clone(c.Builtins)
	for _, name := range slices.Sorted(maps.Keys(oldCosts)) {
		c.Builtins = append(c.Builtins, ast.BuiltinMap[name])
	}
	return &c
})

func capabilitiesFor(modules map[string]*ast.Module) *ast.Capabilities {
	if slices.ContainsFunc(slices.Collect(maps.Values(modules)), isOld) {
		return oldCapabilities()
	}
	return capabilities()
}
