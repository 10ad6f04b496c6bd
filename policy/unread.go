package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// library begins the name of each package that remit init copies into a bundle.
const library = "lib."

// soundsLikeVerdict matches the names under which other tools, and other authors, deny.
var soundsLikeVerdict = regexp.MustCompile(`(?i)(^|[._])(den(y|ie)|violat|warn|approvals?($|_)|reject|forbid|allow$)`)

// Unread warns of the rules that have no effect, because Remit, the other rules and the bundle's
// expressions all pass them by. Call it once every expression has been compiled.
//
// A test is not a reader: a rule that passes its tests and decides nothing is the worst case.
func (p *Program) Unread(uses []Use) (warnings []Problem) {
	if len(uses) == 0 {
		return nil
	}
	policies := map[string]bool{global: true}
	for _, use := range uses {
		policies[use.Package] = true
	}
	read := p.readByExpressions()
	for name, rules := range p.packages {
		var unread []*ast.Rule
		groups := byPath(slices.DeleteFunc(slices.Clone(rules), isTest))
		for _, path := range slices.Sorted(maps.Keys(groups)) {
			isRead := func(rule *ast.Rule) bool { return read[rule] || policies[name] && isVerdict(rule) || p.hasReader(rule) }
			if !slices.ContainsFunc(groups[path], isRead) {
				unread = append(unread, groups[path][0])
			}
		}
		// A package of helpers may offer more than this bundle takes.
		helpers := !policies[name] && policyAbove(name, policies) == "" && (len(unread) < len(groups) || strings.HasPrefix(name+".", library))
		if at := slices.IndexFunc(rules, func(rule *ast.Rule) bool { return isVerdict(rule) && slices.Contains(unread, rule) }); at >= 0 {
			warnings = append(warnings, unusedPolicy(rules[at], policies))
			continue
		}
		for _, rule := range unread {
			if !helpers || len(rule.Head.Args) == 0 && soundsLikeVerdict.MatchString(rule.Head.Ref().GroundPrefix().String()) {
				warnings = append(warnings, unreadRule(rule))
			}
		}
	}
	return warnings
}

func isTest(rule *ast.Rule) bool {
	return strings.HasPrefix(nameOf(rule), "test_") || strings.HasPrefix(nameOf(rule), "todo_test_")
}

func isVerdict(rule *ast.Rule) bool {
	return slices.Contains([]string{ruleAllow, ruleDeny, ruleApprovals}, nameOf(rule))
}

// hasReader reports whether another rule reads this one. A constant may be a fixture of the tests beside it.
func (p *Program) hasReader(rule *ast.Rule) bool {
	isConstant := rule.Head.Value != nil && ast.IsConstant(rule.Head.Value.Value) && !rule.Default && rule.Body.Equal(unconditional)
	for reader := range p.compiler.Graph.Dependents(rule) {
		if isConstant || !isTest(reader.(*ast.Rule)) {
			return true
		}
	}
	return false
}

var unconditional = ast.NewBody(ast.NewExpr(ast.BooleanTerm(true)))

func (p *Program) readByExpressions() map[*ast.Rule]bool {
	read := map[*ast.Rule]bool{}
	for _, e := range p.exprs {
		for _, rule := range e.rules() {
			read[rule] = true
		}
	}
	return read
}

// policyAbove names the policy that a package seems to be a part of, or gives "".
func policyAbove(name string, policies map[string]bool) string {
	for dot := strings.LastIndexByte(name, '.'); dot > 0; dot = strings.LastIndexByte(name[:dot], '.') {
		if policies[name[:dot]] {
			return name[:dot]
		}
	}
	return ""
}

func unusedPolicy(rule *ast.Rule, policies map[string]bool) Problem {
	name := packageName(rule.Module)
	if above := policyAbove(name, policies); above != "" {
		return warningAt(rule.Location, "package %s is not a part of the policy %s, so this rule never applies; write package %[2]s, or read data.%[1]s.%[3]s there", name, above, nameOf(rule))
	}
	return warningAt(rule.Location, "no action has package %s as its policy, so this rule never applies; write policy: %[1]s in an action, or remove the package", name)
}

func unreadRule(rule *ast.Rule) Problem {
	name := rule.Head.Ref().GroundPrefix().String()
	if meant := suggest.Closest(name, []string{ruleAllow, ruleDeny, ruleApprovals}); meant != "" {
		return warningAt(rule.Location, "nothing reads %s; did you mean %q?", name, meant)
	}
	return warningAt(rule.Location, "nothing reads %s when Remit decides, so it has no effect; Remit reads only allow, deny and approvals, so use it in one of those, or remove it", name)
}
