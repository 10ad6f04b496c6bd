package action

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

var (
	// changingField matches the names that targets give to a record's state, amount and times.
	changingField = regexp.MustCompile(`(^|[._-])(?i:status|state|amount|cents|total|price|created|updated|date|time|timestamp|at)$|[a-z](Status|State|Amount|Cents|Total|Price|Date|Time|At)$`)
	// sortField matches those that tell a payment from, say, its refund in the same list.
	sortField = regexp.MustCompile(`(^|[._-])(?i:type|kind|object)$|[a-z](Type|Kind)$`)
)

// matchReview looks for a match that can be false for the intent's own record. Remit takes such a readback
// for proof that nothing happened, and sends the call again.
type matchReview struct {
	// statusPaths is what status reads of a record.
	statusPaths []string
	// amountParams and keyParams are the params behind amount and once_per.
	amountParams, keyParams []string
}

func (c *compiler) reviewMatch(spec Spec) {
	const key = "readback.match"
	match := c.action.readback.match
	if match == nil || c.traits.Marker {
		return
	}
	if !match.Uses(nameRecord) && !match.Uses(nameResponse) && spec.Readback.Match != "true" {
		c.Warnf(key, "this never looks at the record, and if it is false the call may be sent again; compare a field of record with intent_id")
		return
	}
	review := matchReview{keyParams: pathsIn(c.action.derivation.oncePer, nameParams)}
	// With a table of prices, the param that picks one is a reference and no amount.
	if !strings.Contains(string(spec.Amount), "data.") {
		review.amountParams = pathsIn(c.action.derivation.amount, nameParams)
	}
	if status := c.action.status; status != nil {
		for _, line := range status.lines {
			review.statusPaths = append(review.statusPaths, pathsIn(line.when, nameRecord)...)
		}
	}
	var extra []string
	for _, clauses := range match.Alternatives() {
		extra = append(extra, review.beyondIdentity(clauses)...)
	}
	if slices.Sort(extra); len(extra) > 0 {
		c.Warnf(key, "this tests %s, which does not say whose record it is; if the intent's own record differs there, it is missed and the call may be sent again; "+
			"move that test to agrees or status", strings.Join(slices.Compact(extra), " and "))
	}
}

// beyondIdentity names what clauses that must all hold test, besides whose record it is.
func (r matchReview) beyondIdentity(clauses []policy.Clause) (extra []string) {
	// references holds the fields in which the record carries the intent's id, or a reference from its params.
	var references []string
	byID := slices.ContainsFunc(clauses, func(c policy.Clause) bool { return slices.Contains(c.Paths, nameIntentID) })
	var others []policy.Clause
	for _, clause := range clauses {
		if r.identifies(clause, byID) {
			references = append(references, fieldsIn(clause)...)
			extra = append(extra, r.mixedIn(clause)...)
		} else {
			others = append(others, clause)
		}
	}
	for _, clause := range others {
		for _, field := range fieldsIn(clause) {
			// Asking whether a reference is there, or is text, is a part of reading it.
			leadsToReference := slices.ContainsFunc(references, func(reference string) bool { return isUnder(reference, field) })
			// With no reference at all the request has picked the record, and a flag such as merged is the effect itself.
			if !leadsToReference && !sortField.MatchString(field) && (len(references) > 0 || r.varies(clause)) {
				extra = append(extra, field)
			}
		}
		extra = append(extra, changing(clause.Inner)...)
	}
	return extra
}

// identifies reports whether a clause ties a record to the intent. Beside the intent's id, nothing else is needed for that.
func (r matchReview) identifies(clause policy.Clause, byID bool) bool {
	if byID {
		return slices.Contains(clause.Paths, nameIntentID)
	}
	given := under(clause.Paths, nameParams, nameFacts)
	isKey := !slices.ContainsFunc(given, func(path string) bool { return !slices.Contains(r.keyParams, path) })
	return len(given) > 0 && (isKey && !clause.Measures || !r.varies(clause)) && len(r.amountsIn(clause)) == 0
}

// mixedIn names what a clause tests along with a reference, in one text or one function.
func (r matchReview) mixedIn(clause policy.Clause) []string {
	mixed := slices.Concat(r.amountsIn(clause), changing(clause.Inner))
	if fields := fieldsIn(clause); len(fields) > 1 && slices.Contains(clause.Paths, nameIntentID) {
		mixed = append(mixed, changing(fields)...)
	}
	return mixed
}

// varies reports whether a clause is about a status, an amount or a time.
func (r matchReview) varies(clause policy.Clause) bool {
	fields := fieldsIn(clause)
	readByStatus := slices.ContainsFunc(fields, func(field string) bool { return field != nameRecord && slices.Contains(r.statusPaths, field) })
	return clause.Measures || readByStatus || len(changing(fields)) > 0 || len(r.amountsIn(clause)) > 0 || slices.Contains(clause.Paths, nameProposedAt)
}

func (r matchReview) amountsIn(clause policy.Clause) []string {
	return slices.DeleteFunc(slices.Clone(clause.Paths), func(path string) bool { return path == nameParams || !slices.Contains(r.amountParams, path) })
}

func changing(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return !changingField.MatchString(field) })
}

// fieldsIn lists what a clause reads of the target's answer.
func fieldsIn(clause policy.Clause) []string {
	return under(clause.Paths, nameRecord, nameResponse+".body")
}

// pathsIn lists what an expression, which may be nil, reads under a name.
func pathsIn(e *expr.Expr, name string) (paths []string) {
	if e == nil {
		return nil
	}
	for _, clause := range slices.Concat(e.Alternatives()...) {
		paths = append(paths, under(clause.Paths, name)...)
	}
	return paths
}

func under(paths []string, starts ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(starts, func(start string) bool { return isUnder(path, start) })
	})
}

func isUnder(path, start string) bool { return strings.HasPrefix(path+".", start+".") }
