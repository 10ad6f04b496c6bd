package mcpconn

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/policy"
)

// Target is the kind of target that is an MCP server, at a URL or behind a command.
type Target struct {
	URL     string            `yaml:"url"`
	Headers connector.Headers `yaml:"headers"`
	TLS     connector.TLS     `yaml:"tls"`
	Auth    *auth.Config      `yaml:"auth"`
	Proxy   connector.Proxy   `yaml:"proxy"`
	// Command is a program and its arguments, with no substitution. Env is its environment, beside PATH.
	Command []string          `yaml:"command"`
	Env     map[string]string `yaml:"env"`
	// Session is empty or SessionPerPrincipal.
	Session string `yaml:"session"`
}

// SessionPerPrincipal gives each principal one lasting session, or one process.
const SessionPerPrincipal = "principal"

// Traits implements connector.Kind.
func (*Target) Traits() connector.Traits {
	return connector.Traits{
		BundleKey: "mcp",
		PinnedKey: "mcp",
		Noun:      "an MCP target",
		Takes:     "tool and arguments",
		Record:    structuredContent,
		Next:      policy.KindObject,

		ToolResults: true,
	}
}

func structuredContent(body any) (any, error) {
	fields, _ := body.(map[string]any)
	record, ok := fields["structuredContent"]
	if !ok {
		return nil, errors.New("the tool's answer has no structuredContent for status to read")
	}
	return record, nil
}

// NewKeys implements connector.Kind.
func (*Target) NewKeys() connector.Keys { return new(keys) }

// NewRequest implements connector.Kind.
func (*Target) NewRequest() connector.Request { return new(Request) }

// Connect implements connector.Kind.
func (t *Target) Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	return newConnector(target, t, secrets)
}

// Check implements connector.Kind.
func (t *Target) Check(at connector.Place) {
	if t.Session != "" && t.Session != SessionPerPrincipal {
		at.At("session").Errorf("expected principal, for a server that keeps state between calls; otherwise leave this key out")
	}
	switch {
	case at.At("url").Unreadable() || at.At("command").Unreadable():
	case (t.URL == "") == (len(t.Command) == 0):
		at.Errorf("give either url or command")
	case t.URL == "":
		t.checkCommand(at)
	case t.Env != nil:
		at.At("env").Errorf("env is for a command; a url takes headers")
	default:
		t.web().Check(at)
	}
}

// CheckBounds implements connector.Bounded.
func (t *Target) CheckBounds(b *connector.Bounds, at connector.Place) {
	if len(t.Command) > 0 {
		at.At("command").Errorf("%v", b.AllowCommand())
	} else if t.Env != nil {
		at.At("env").Errorf("%v", b.AllowCommand())
	}
	t.web().CheckBounds(b, at)
}

// web gives the keys that are an HTTP target's too.
func (t *Target) web() *httpconn.Target {
	return &httpconn.Target{URL: t.URL, Headers: t.Headers, TLS: t.TLS, Auth: t.Auth, Proxy: t.Proxy}
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (t *Target) checkCommand(at connector.Place) {
	if t.Headers != nil || t.TLS != (connector.TLS{}) {
		at.Errorf("headers and tls are for a url; a command takes env")
	}
	if t.Auth != nil || t.Proxy != "" {
		at.Errorf("auth and proxy are for a url; a command takes env")
	}
	if slices.ContainsFunc(t.Command, connector.Substitution.MatchString) {
		at.At("command").Errorf("a command is run as it is written; pass ${NAME} and ${file:PATH} in env")
	} else if slices.ContainsFunc(t.Command, func(word string) bool { return word == "" || strings.ContainsFunc(word, unicode.IsSpace) }) {
		at.At("command").Errorf("give one word for each item, as in [node, server.js]; a command that needs a space within a word goes in a script")
	}
	for name := range t.Env {
		if !variableName.MatchString(name) {
			at.At("env").Errorf("%q is not a variable's name", name)
		}
	}
}

// Review refuses what a protocol with no key and no attempt number cannot keep.
func (*Target) Review(report connector.Report, p connector.Promises) {
	if p.Fence {
		report.Errorf("recovery.fence", "an MCP tool cannot tell one attempt from the next, so it cannot be fenced; remove this key")
	}
	if !p.CallLacksID {
		return
	}
	const reason = "the call never sends intent_id, so the tool cannot know it; send it in call.arguments"
	if p.Dedupe {
		report.Errorf("recovery.dedupe", reason)
	}
	if p.ReadbackNeedsID {
		report.Errorf("readback", reason)
	}
}
