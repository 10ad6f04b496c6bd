package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// These slips each leave a rule that compiles, and never fires.

// checkShadowing warns of a function that takes a builtin's place throughout its package.
func checkShadowing(rule *ast.Rule) []Problem {
	name := rule.Head.Ref().String()
	if len(rule.Head.Args) == 0 || !slices.Contains(allowed, name) {
		return nil
	}
	return []Problem{warningAt(rule.Location, "this replaces the builtin %s in every rule of its package; give it another name", name)}
}

// checkOrder warns of a test of text whose arguments seem to have changed places.
func (i *inspector) checkOrder(function string, arguments []known, at *ast.Location) {
	if len(arguments) < 2 {
		return
	}
	first := arguments[0]
	last := arguments[len(arguments)-1]
	switch {
	case (function == "startswith" || function == "endswith") && first.constant != nil && last.shape != nil:
		i.warnf(at, "%s takes the whole text first, and then the part to look for; change the order", function)
	case (function == "regex.match" || function == "glob.match") && first.shape != nil && last.constant != nil:
		i.warnf(at, "%s takes the pattern first, and the text last; change the order", function)
	}
}

var caseChanges = map[string]func(string) string{"lower": strings.ToLower, "upper": strings.ToUpper}

// checkCase warns where the result of lower or upper is looked for among texts of the other case.
func (i *inspector) checkCase(value known, texts []string, at *ast.Location) {
	change := caseChanges[value.madeBy]
	if change == nil {
		return
	}
	if wrong := slices.IndexFunc(texts, func(text string) bool { return change(text) != text }); wrong >= 0 {
		i.warnf(at, "the result of %s is never %.80q; write that in %[1]s case too", value.madeBy, texts[wrong])
	}
}

// checkWrapping warns of a lookup in a table that lies one level deeper, as when limits.json begins with "limits".
func (i *inspector) checkWrapping(table, key known, at *ast.Location) {
	object, isObject := table.constant.(ast.Object)
	if !isObject || object.Len() != 1 || key.constant != nil {
		return
	}
	if only, isName := object.Keys()[0].Value.(ast.String); isName && strings.HasSuffix(table.name, "."+string(only)) {
		i.warnf(at, "%s holds only the key %s, since Remit names data after its file, so this finds nothing; read %[1]s.%[3]s, or remove that level from the file", table.name, only, string(only))
	}
}
