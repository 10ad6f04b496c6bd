package mcpdraft

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/foreign"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/internal/yamltext"
)

type object = map[string]any

const (
	// maxToolBytes is for one tool's schema, and for its description. maxToolsBytes is for all of them together.
	maxToolBytes  = 512 << 10
	maxToolsBytes = 8 << 20
	maxNameBytes  = 1024
	maxNotes      = 20
	maxNoteRunes  = 300
)

// drafted is what a draft makes of one tool. It is the tool's entry in the record.
type drafted struct {
	Description string   `json:"description,omitempty"`
	Resource    string   `json:"resource,omitempty"`
	Params      object   `json:"params,omitempty"`
	Annotations object   `json:"annotations,omitempty"`
	Loosened    []string `json:"loosened,omitempty"`
	// Gone marks a tool that the server no longer lists. Should it return, the operator's choices still hold.
	Gone bool `json:"gone,omitempty"`
}

// keys gives the keys of an action that come from the server.
func (d *drafted) keys() object {
	keys := object{"resource": d.Resource, "params": d.Params}
	if d.Description != "" {
		keys["description"] = d.Description
	}
	return keys
}

func (d *drafted) claimsReadOnly() bool { return d.Annotations["readOnlyHint"] == true }

// tool is one that the server lists.
type tool struct {
	drafted
	name string
	// description and schema are as the server gave them.
	description string
	schema      any
	// ambiguous says that the server lists the name with several schemas.
	ambiguous bool
	// room is how many bytes its schema may take.
	room int
}

// readTools drafts the tools in the server's order, each so that a bundle takes it.
func readTools(listed []*mcp.Tool) (tools []*tool, leftOut []string, err error) {
	byName := map[string]*tool{}
	for _, entry := range listed {
		t := &tool{name: entry.Name, description: entry.Description, schema: decoded(entry.InputSchema)}
		t.Annotations, _ = withoutCredentials(decoded(entry.Annotations), true).(object)
		switch first := byName[t.name]; {
		case strings.TrimSpace(t.name) == "" || len(t.name) > maxNameBytes:
			leftOut = append(leftOut, fmt.Sprintf("%.128q: its name is blank, or longer than %d bytes", t.name, maxNameBytes))
		case first != nil:
			first.ambiguous = first.ambiguous || !yamltext.Equal(first.schema, t.schema)
		default:
			byName[t.name] = t
			tools = append(tools, t)
		}
	}
	if len(tools) == 0 {
		return nil, nil, errNoTools
	}
	room := fairShare(tools)
	for _, t := range tools {
		t.draft(room)
	}
	return tools, leftOut, shrinkUntilTaken(tools)
}

// decoded gives a value as decoded JSON whose numbers are json.Number, or nil if it is not JSON.
func decoded(value any) (plain any) {
	encoded, _ := json.Marshal(value)
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&plain)
	return plain
}

// fairShare is the room at which all the tools fit into a bundle. Only the largest feel it.
func fairShare(tools []*tool) int {
	var sizes []int
	for _, t := range tools {
		sizes = append(sizes, min(len(t.description), maxToolBytes), min(len(canonical.Encode(t.schema)), maxToolBytes))
	}
	slices.Sort(sizes)
	left := maxToolsBytes
	for i, size := range sizes {
		if share := left / (len(sizes) - i); size > share {
			return share
		}
		left -= size
	}
	return maxToolBytes
}

func (t *tool) draft(room int) {
	t.room = room
	var notes []string
	schema := t.schema
	if t.ambiguous {
		schema = nil
		notes = append(notes, "params takes any object, because the server lists several schemas under this name")
	}
	params, loosened := foreign.Adapt(schema, foreign.Options{Lenient: true, Room: room})
	t.Params = withoutCredentials(params, false).(object)
	t.Resource = resourceOf(t.name, t.Params)
	t.Description = bundle.WithoutCredentials(t.description)
	if t.Description != t.description || !yamltext.Equal(params, t.Params) {
		notes = append(notes, "text that looks like a credential is cut out")
	}
	const short = 1024
	if longest := max(room, short); len(t.Description) > longest {
		t.Description = strings.ToValidUTF8(t.Description[:longest], "")
		notes = append(notes, fmt.Sprintf("description is cut at %d bytes", longest))
	}
	if strings.TrimSpace(t.Description) == "" {
		t.Description = ""
	}
	for _, note := range loosened {
		note.Path = strings.TrimSuffix("params."+note.Path, ".")
		notes = append(notes, note.String())
	}
	t.Loosened = asLines(notes)
}

// asLines bounds notes, and makes each fit to be a comment.
func asLines(notes []string) (lines []string) {
	for _, note := range notes[:min(len(notes), maxNotes)] {
		lines = append(lines, plaintext.Line(plaintext.Printable(bundle.WithoutCredentials(note), maxNoteRunes)))
	}
	if len(notes) > maxNotes {
		lines = append(lines, fmt.Sprintf("and %d more places", len(notes)-maxNotes))
	}
	return lines
}

// proseKeywords hold what limits no call, and so may be changed.
var proseKeywords = []string{"description", "title", "default", "examples", "$comment"}

// withoutCredentials copies a schema, and cuts credentials from its prose: a bundle is shown to auditors.
func withoutCredentials(value any, isProse bool) any {
	switch value := value.(type) {
	case string:
		if isProse {
			return bundle.WithoutCredentials(value)
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutCredentials(item, isProse)
		}
		return items
	case object:
		fields := make(object, len(value))
		for key, field := range value {
			fields[key] = withoutCredentials(field, isProse || slices.Contains(proseKeywords, key) || strings.HasPrefix(key, "x-"))
		}
		return fields
	}
	return value
}
