package openapi

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

// existing is the bundle that a draft joins. It is empty for a new one.
type existing struct {
	*bundle.Bundle
	marks []mark
}

// mark is a comment by which a later draft of the same document finds a target, however that has been edited.
type mark struct {
	api      string
	document string
	target   string
	settings string
}

var markLine = regexp.MustCompile(`(?m)^# drafted: api (\w+) (\w+), target (\w+) (\w+)\s*$`)

func (m mark) String() string {
	return "# Keep the next line, and a later draft of this document will share the target.\n" +
		"# drafted: api " + m.api + " " + m.document + ", target " + m.target + " " + m.settings + "\n"
}

func newExisting(b *bundle.Bundle) existing {
	if b == nil {
		return existing{Bundle: &bundle.Bundle{}}
	}
	e := existing{Bundle: b}
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		for _, found := range markLine.FindAllStringSubmatch(string(b.Files[name]), -1) {
			if _, declared := b.Targets[found[3]]; declared {
				e.marks = append(e.marks, mark{api: found[1], document: found[2], target: found[3], settings: found[4]})
			}
		}
	}
	return e
}

func (e existing) mentions(text string) bool {
	for _, content := range e.Files {
		if bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}

// hasTarget also holds if the name's variables are in use: another API must not be sent their secrets.
func (e existing) hasTarget(name string) bool {
	_, declared := e.Targets[name]
	return declared || e.mentions("${"+strings.ToUpper(name)+"_")
}

func (e existing) hasActionsUnder(api string) bool {
	for name := range e.Actions {
		if strings.HasPrefix(name, api+".") {
			return true
		}
	}
	return false
}

// offers reports whether some grant already lets its holder ask for an action of this name.
func (e existing) offers(action string) bool {
	return slices.ContainsFunc(e.Grants, func(g authority.Grant) bool {
		return slices.Contains(g.Rights, authority.Propose) && authority.MatchAny(g.Actions, action)
	})
}

// approvers gives the group of an earlier draft, if its grant still covers all of the API.
func (e existing) approvers(api string) string {
	for _, g := range e.Grants {
		group, toGroup := strings.CutPrefix(g.To, authority.GroupPrefix)
		if g.Name == "approve-"+api && toGroup && slices.Contains(g.Actions, api+".*") {
			return group
		}
	}
	return ""
}

// newPeople names principals and grants that the bundle does not have, so that nobody in it gains a right.
func (e existing) newPeople(api string) people {
	if len(e.Files) == 0 {
		return people{agent: "agent", approver: "approver", group: "approvers", useGrant: "use-" + api, approveGrant: "approve-" + api, withOperator: true}
	}
	return people{
		agent:        unused(api+"-agent", e.mentions),
		approver:     unused(api+"-approver", e.mentions),
		group:        unused(api+"-approvers", e.mentions),
		useGrant:     unused("use-"+api, e.mentions),
		approveGrant: unused("approve-"+api, e.mentions),
	}
}
