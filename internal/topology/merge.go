package topology

import (
	"encoding/json"
	"slices"
	"strings"
)

// Path splits a field of a merge into its steps. It takes artefact.results and item.url as
// results and url, which is how the bundle's expressions would name them.
func Path(field string) []string {
	field = strings.TrimPrefix(field, "-")
	if field == "" {
		return nil
	}
	steps := strings.Split(field, ".")
	if len(steps) > 1 && (steps[0] == "artefact" || steps[0] == "item") {
		return steps[1:]
	}
	return steps
}

// Merges reports whether the link's inputs go into its task's merge: the pooled ones, if there are any.
func (l *Link) Merges() bool {
	return l.Pooled() || l.Kind == Precedence && !slices.ContainsFunc(l.To.Hears(), (*Link).Pooled)
}

// outline is as much of a JSON Schema as it takes to catch a misspelt field.
type outline struct {
	Type       json.RawMessage     `json:"type"`
	Properties map[string]*outline `json:"properties"`
	Items      *outline            `json:"items"`
}

// at descends into a schema. It gives nil and true where the schema does not list the fields.
func (o *outline) at(path []string) (*outline, bool) {
	for _, step := range path {
		if o == nil || o.Properties == nil {
			return nil, true
		}
		o = o.Properties[step]
		if o == nil {
			return nil, false
		}
	}
	return o, true
}

func (c *compiler) checkMerge(n *Node) {
	merge := n.Gather.Merge
	if merge == nil {
		return
	}
	c.checkRange(n, "gather.merge.limit", int64(merge.Limit), 1<<20)
	var artefacts []string
	for _, l := range n.Hears() {
		if l.Merges() {
			artefacts = append(artefacts, l.Artefact)
		}
	}
	if len(artefacts) == 0 {
		c.fail("bad_merge", n, "has a merge but no inputs to merge; give it needs, or remove gather.merge")
	}
	for _, name := range sorted(artefacts) {
		var schema outline
		// A schema that does not fit the outline, such as one with true for a field, goes unchecked.
		if json.Unmarshal(c.Artefacts[name].Schema, &schema) == nil {
			c.checkMergeFields(n, name, &schema)
		}
	}
}

func (c *compiler) checkMergeFields(n *Node, artefact string, item *outline) {
	merge := n.Gather.Merge
	if merge.Items != "" {
		items, ok := item.at(Path(merge.Items))
		if !ok || items != nil && items.Type != nil && !strings.Contains(string(items.Type), "array") {
			c.fail("bad_merge", n, "merges %q, but the artefact %s has no such list; name a field of type array", merge.Items, artefact)
			return
		}
		if items == nil {
			return
		}
		item = items.Items
	}
	for _, field := range slices.Concat(merge.UniqueBy, merge.OrderBy) {
		if _, ok := item.at(Path(field)); !ok || Path(field) == nil {
			c.fail("bad_merge", n, "merges by %q, which the items of %s do not have; name one of their fields, as in score or -score", field, artefact)
		}
	}
}
