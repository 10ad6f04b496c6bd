package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// relation is the set of orders between two values for which a comparison holds.
type relation uint8

const (
	below relation = 1 << iota
	same
	above
	different   = below | above
	anyRelation = below | same | above
)

var relations = map[string]relation{
	"eq": same, "equal": same, "neq": different, "lt": below, "lte": below | same, "gt": above, "gte": above | same,
}

func relationBetween(a, b ast.Value) relation {
	switch order := a.Compare(b); {
	case order < 0:
		return below
	case order > 0:
		return above
	}
	return same
}

// mirrored is the relation with its two sides exchanged.
func (r relation) mirrored() relation {
	if r&different == below || r&different == above {
		return r ^ different
	}
	return r
}

// claim is a comparison of a value with a constant.
type claim struct {
	id, name string
	relation relation
	bound    ast.Value
	at       *ast.Location
}

// excludes reports whether no value meets both claims.
func (a claim) excludes(b claim) bool {
	switch relationBetween(a.bound, b.bound) {
	case same:
		return a.relation&b.relation == 0
	case above:
		return b.excludes(a)
	}
	// With a's bound below b's, a value is below b's bound, or above a's, or both.
	return a.relation&above == 0 && b.relation&below == 0
}

// firstExcluded finds a claim that cannot hold together with an earlier one.
func firstExcluded(claims []claim) (excluded claim, found bool) {
	earlier := map[string][]claim{}
	// Any number of claims with != can hold together, so a long list of them is not compared two by two.
	narrow := map[string][]claim{}
	for _, c := range claims {
		rivals := narrow[c.id]
		if c.relation != different {
			rivals = earlier[c.id]
			narrow[c.id] = append(narrow[c.id], c)
		}
		if slices.ContainsFunc(rivals, c.excludes) {
			return c, true
		}
		earlier[c.id] = append(earlier[c.id], c)
	}
	return claim{}, false
}

func neverTogether(claims []claim) []Problem {
	c, found := firstExcluded(claims)
	if !found {
		return nil
	}
	return []Problem{warningAt(c.at, "%s cannot pass both this test and an earlier one, so they never hold together; for either of them, use in, or a rule for each", c.name)}
}

func alwaysEither(claims []claim) []Problem {
	opposites := slices.Clone(claims)
	for at := range opposites {
		opposites[at].relation ^= anyRelation
	}
	c, found := firstExcluded(opposites)
	if !found {
		return nil
	}
	return []Problem{warningAt(c.at, "%s always passes either this test or an earlier one, so together they refuse nothing; to exclude several values, write not VALUE in {...}", c.name)}
}

// comparison warns of a comparison whose result is fixed, and gives the claim that it makes, if any.
func (i *inspector) comparison(expr *ast.Expr, arguments []known) []claim {
	if operator(expr) == ast.Member.Name {
		i.checkMembership(arguments[0], arguments[1], expr.Location)
	}
	wanted, compares := relations[operator(expr)]
	if !compares {
		return nil
	}
	if ast.IsConstant(expr.Operand(0).Value) && ast.IsConstant(expr.Operand(1).Value) {
		i.warnf(expr.Location, "both sides of this comparison are constants, so no input changes its result; a field's name takes no quotes")
		return nil
	}
	if wanted == different {
		i.checkUnequalLoop(expr, arguments)
	}
	subject := arguments[0]
	other := arguments[1]
	if subject.constant != nil {
		subject = arguments[1]
		other = arguments[0]
		wanted = wanted.mirrored()
	}
	// Two constants by name are settings, which someone may change.
	if subject.constant != nil {
		return nil
	}
	i.checkSides(expr, subject, other, wanted)
	if text, isText := other.text(); isText && (wanted == same || wanted == different) {
		i.checkCase(subject, []string{text}, expr.Location)
	}
	if subject.id == "" || other.constant == nil {
		return nil
	}
	made := claim{subject.id, subject.String(), wanted, other.constant, expr.Location}
	opposite := claim{relation: wanted ^ anyRelation, bound: other.constant}
	if counted := (claim{relation: same | above, bound: ast.Number("0")}); subject.isCount && (counted.excludes(made) || counted.excludes(opposite)) {
		i.warnf(expr.Location, "a count is never below 0, so no input changes the result of this comparison")
	}
	return []claim{made}
}

func (i *inspector) checkSides(expr *ast.Expr, subject, other known, wanted relation) {
	text, isText := other.text()
	switch {
	case subject.id != "" && subject.id == other.id:
		i.warnf(expr.Location, "%s is compared with itself, so no input changes the result", subject)
	case other.kind == KindNull && (wanted == same || wanted == different):
		optional := subject.shape != nil && subject.kind&KindNull == 0 && (subject.mayBeMissing || !subject.defined)
		if optional && wanted == same && i.rule != nil && !expr.Negated && !i.negated && !i.absent[subject.name] {
			i.warnf(expr.Location, "%s is never null, and if it is left out this is undefined, not true; write not %[1]s", subject)
		}
	case subject.kinds()&other.kinds() == 0:
		i.warnf(expr.Location, "%s is %s and %s is %s, so Rego compares their types and never their values", subject, subject.kind, other, other.kind)
	case isText && (wanted == same || wanted == different) && subject.cannotBe(text):
		i.warnf(expr.Location, "%s is never %q%s", subject, text, suggest.Hint(text, subject.shape.Choices))
	}
}

func (k known) cannotBe(text string) bool {
	if k.shape == nil || k.shape.Choices == nil || slices.Contains(k.shape.Choices, text) {
		return false
	}
	// A policy may provide for units that no action has yet, so only another spelling of one is a slip.
	return k.name != "input.unit" || slices.ContainsFunc(k.shape.Choices, func(unit string) bool { return strings.EqualFold(unit, text) })
}

// checkMembership looks at `value in collection`.
func (i *inspector) checkMembership(value, collection known, at *ast.Location) {
	i.checkCollection(collection, at)
	i.proofread(value, collection.constant, at)
	if lengthOf(collection.constant) <= maxProofread {
		i.checkCase(value, textsOf(membersOf(collection.constant)), at)
	}
	if kinds := i.memberKindsOf(collection); kinds != 0 && value.kinds()&kinds == 0 {
		advice := "write both in one type"
		if collection.kind == KindObject {
			advice = "in looks at an object's values, so for its keys use object.keys"
		}
		i.warnf(at, "%s is %s and each member is %s, so it is never found; %s", value, value.kind, kinds, advice)
	}
}

// memberKindsOf is 0 if no member is known. It goes through a long list once, however many rules use it.
func (n *inspection) memberKindsOf(collection known) Kind {
	if collection.constant == nil {
		return collection.member().kind
	}
	kinds, done := n.memberKinds[collection.id]
	if done && collection.id != "" {
		return kinds
	}
	kinds = 0
	for _, member := range membersOf(collection.constant) {
		kinds |= kindOfValue(member.Value)
	}
	n.memberKinds[collection.id] = kinds
	return kinds
}

// membersOf lists the items of a list or a set, or the values of an object.
func membersOf(collection ast.Value) (members []*ast.Term) {
	switch collection := collection.(type) {
	case *ast.Array:
		collection.Foreach(func(member *ast.Term) { members = append(members, member) })
	case ast.Set:
		return collection.Slice()
	case ast.Object:
		collection.Foreach(func(_, member *ast.Term) { members = append(members, member) })
	}
	return members
}

// proofread compares a list with a value's choices. A list may well be wider than the schema, so only a
// near miss is taken for a slip.
func (i *inspector) proofread(value known, list ast.Value, at *ast.Location) {
	if value.shape == nil || lengthOf(list) > maxProofread {
		return
	}
	texts := textsOf(membersOf(list))
	for _, text := range texts {
		if !value.cannotBe(text) {
			continue
		}
		meant := suggest.Closest(text, value.shape.Choices)
		if meant != "" && (len(text) > shortCode || strings.EqualFold(meant, text)) && !slices.Contains(texts, meant) {
			i.warnf(at, "%s is never %q; did you mean %q?", value, text, meant)
		}
	}
}

const (
	// shortCode is the length up to which two codes, such as USD and AUD, are close by chance.
	shortCode = 4
	// maxProofread is the longest list whose members are each compared with every choice.
	maxProofread = 1000
)

// checkUnequalLoop warns of `x != list[_]`, which holds once any one member differs. In deny and approvals
// that errs on the safe side, and is often meant. With a named member it is often meant in a helper too.
func (i *inspector) checkUnequalLoop(expr *ast.Expr, arguments []known) {
	if i.rule == nil || i.depth > 0 || expr.Negated || i.rule.Head.RuleKind() == ast.MultiValue {
		return
	}
	for side, argument := range arguments {
		variable, _ := expr.Operand(side).Value.(ast.Var)
		if argument.isMember && i.mentions[variable] == 2 && (nameOf(i.rule) == ruleAllow || i.program.writtenName(variable) == "") {
			i.warnf(expr.Location, "!= in a loop holds as soon as one member differs, even if another is equal; write not VALUE in LIST")
		}
	}
}
