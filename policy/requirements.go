package policy

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/durations"
)

// Requirement is an approval that a rule of approvals can ask for, as far as its text shows.
type Requirement struct {
	File  string
	Line  int
	Group string
	// Count is 1 where the rule works it out.
	Count int
	// After is set if the group is a fallback. Its Count is then 1.
	After time.Duration
	// Actions are those that the rule may fire for. With Some, it picks among them in a way that is not followed.
	Actions []string
	Some    bool
}

// Requirements finds each object with a group and a count, and each fallback, in the rules of approvals, and in the
// rules and data that they read.
func (p *Program) Requirements(uses []Use) (found []Requirement) {
	byPackage := map[string][]Use{global: uses}
	for _, use := range uses {
		if use.Package != global {
			byPackage[use.Package] = append(byPackage[use.Package], use)
		}
	}
	for name, uses := range byPackage {
		for _, rule := range p.rules(ruleName{name, ruleApprovals}) {
			rules := p.reachable([]*ast.Rule{rule})
			base := Requirement{File: rule.Location.File, Line: rule.Location.Row, Some: slices.ContainsFunc(rules, mentionsAction)}
			for _, use := range uses {
				if mayFire(rule, use) {
					base.Actions = append(base.Actions, use.Action)
				}
			}
			for _, rule := range rules {
				p.walkRequirements(rule, func(group string, count int, after time.Duration) {
					base.Group = group
					base.Count = count
					base.After = after
					found = append(found, base)
				})
			}
		}
	}
	return found
}

// mayFire is false if the rule is for another action, or reads a field that this one lacks.
func mayFire(rule *ast.Rule, use Use) bool {
	only := onlyAction(rule)
	fires := only == "" || only == use.Action
	for _, expr := range rule.Body {
		ast.WalkRefs(expr, func(ref ast.Ref) bool {
			fires = fires && (expr.Negated || !ref.HasPrefix(ast.InputRootRef) || use.Input.mayHave(ref.GroundPrefix()[1:]))
			return false
		})
	}
	return fires
}

func (s *Shape) mayHave(path ast.Ref) bool {
	if s == nil || len(path) == 0 {
		return true
	}
	name, named := path[0].Value.(ast.String)
	field, declared := s.Fields[string(name)]
	return !named || s.Open && !declared || declared && field.Shape.mayHave(path[1:])
}

func (p *Program) walkRequirements(rule *ast.Rule, found func(group string, count int, after time.Duration)) {
	var visit func(*ast.Term) bool
	visit = func(term *ast.Term) bool {
		switch value := term.Value.(type) {
		case ast.Ref:
			if data := p.dataAt(value); data != nil {
				ast.WalkTerms(ast.NewTerm(data), visit)
			}
		case ast.Object:
			group := value.Get(ast.StringTerm("group"))
			if group == nil {
				break
			}
			name, named := group.Value.(ast.String)
			if count := value.Get(ast.StringTerm("count")); named && count != nil {
				found(string(name), countOf(count), 0)
			} else if after := value.Get(ast.StringTerm("after")); named && after != nil {
				found(string(name), 1, waitOf(after))
			}
		}
		return false
	}
	ast.WalkTerms(rule, visit)
}

func countOf(term *ast.Term) int {
	number, _ := term.Value.(ast.Number)
	if count, err := json.Number(number).Int64(); err == nil {
		return int(count)
	}
	return 1
}

// waitOf is the shortest wait where the rule works it out.
func waitOf(term *ast.Term) time.Duration {
	text, _ := term.Value.(ast.String)
	after, _ := durations.Parse(string(text))
	return max(after, time.Millisecond)
}

// dataAt is what the data files hold at the fixed start of a path, or nil.
func (p *Program) dataAt(ref ast.Ref) ast.Value {
	ref = ref.StringPrefix()
	if len(ref) < 2 || !ref.HasPrefix(ast.DefaultRootRef) {
		return nil
	}
	value, _ := p.data.Value.Find(ref[1:]) // nil if there is none
	return value
}
