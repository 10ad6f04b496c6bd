//go:build integration

package mcpreal

import (
	"encoding/json"
	"strings"
	"testing"
)

// This file is the Go side of testdata/orders.ts.

// object is JSON as a client gave it, with every field kept.
type object = map[string]any

type endpoint struct {
	URL     string            `json:"url,omitempty"`
	Token   string            `json:"token,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

type call struct {
	Name      string `json:"name"`
	Arguments object `json:"arguments"`
}

type order struct {
	Connect  *endpoint `json:"connect,omitempty"`
	Call     *call     `json:"call,omitempty"`
	Progress bool      `json:"progress"`
}

type reply struct {
	// Error is what the SDK threw.
	Error    string
	Revision string
	Tools    []tool
	Result   result
	Progress []progress
}

type tool struct{ Name, Description string }

type progress struct{ Progress, Total float64 }

// outcome is all of a tool's result that a model is shown.
type outcome struct {
	Content    []object `json:"content"`
	Structured object   `json:"structuredContent,omitempty"`
	IsError    bool     `json:"isError,omitempty"`
}

type result struct {
	outcome
	Meta struct {
		Intent *report `json:"remit/intent"`
	} `json:"_meta"`
}

// report is Remit's own word on a call.
type report struct {
	State      string  `json:"state"`
	IntentID   string  `json:"intent_id"`
	TargetSaid string  `json:"target_said"`
	Result     outcome `json:"result"`
}

// report lies in _meta beside a tool's own result, and is otherwise the result itself.
func (r result) report(t *testing.T) report {
	t.Helper()
	if r.Meta.Intent != nil {
		return *r.Meta.Intent
	}
	var found report
	check(t, json.Unmarshal([]byte(asJSON(t, r.Structured)), &found))
	return found
}

func (o outcome) text() string {
	var texts []string
	for _, block := range o.Content {
		if text, ok := block["text"].(string); ok {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

func parseReply(t *testing.T, line string) reply {
	t.Helper()
	var r reply
	check(t, json.Unmarshal([]byte(line), &r))
	return r
}

func (p *program) ask(t *testing.T, o order) reply {
	t.Helper()
	p.send(t, o)
	return parseReply(t, p.line(t))
}
