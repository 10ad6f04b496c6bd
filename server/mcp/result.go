package mcp

import (
	"bytes"
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// metaKey is where the report stands in a result that is the tool's own.
const metaKey = "remit/intent"

// result answers a tools/call. The SDK's own type would parse a tool's content and write it anew, which
// loses what it does not know, and it sets resultType only for the tools that it holds itself.
type result struct {
	sdk.ResultBase
	Type       string            `json:"resultType,omitempty"`
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent,omitempty"`
	IsError    bool              `json:"isError,omitempty"`
}

// result words a report for a client. stateless says that it speaks the revision 2026-07-28 or a later one.
func (r report) result(stateless bool) *result {
	out := r.passedThrough()
	if out == nil {
		out = r.asContent()
	}
	if stateless {
		out.Type = "complete"
	} else if !bytes.HasPrefix(out.Structured, []byte("{")) {
		out.Structured = nil // earlier revisions take only an object
	}
	return out
}

// passedThrough is the tool's own result, or nil if there is none.
func (r report) passedThrough() *result {
	var own struct {
		Content    []json.RawMessage          `json:"content"`
		Structured json.RawMessage            `json:"structuredContent"`
		Meta       map[string]json.RawMessage `json:"_meta"`
	}
	if json.Unmarshal([]byte(r.toolResult), &own) != nil {
		return nil
	}
	out := &result{Content: append([]json.RawMessage{}, own.Content...), Structured: own.Structured}
	out.Meta = sdk.Meta{}
	for key, value := range own.Meta {
		// The protocol's own keys speak of the connection to the tool, and not of this one.
		if !strings.HasPrefix(key, "io.modelcontextprotocol/") {
			out.Meta[key] = value
		}
	}
	out.Meta[metaKey] = r
	return out
}

// asContent gives the report as text too, which is all that some clients show.
func (r report) asContent() *result {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // strings, and a value that was read from JSON
	return &result{Content: []json.RawMessage{textBlock(text.String())}, Structured: json.RawMessage(text.String()), IsError: r.isError}
}

func textBlock(text string) json.RawMessage {
	block, _ := json.Marshal(&sdk.TextContent{Text: text}) // a string always encodes
	return block
}
