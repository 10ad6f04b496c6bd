package bundle

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/connector"
)

type mcpSpec struct {
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	TLS     tlsSpec           `yaml:"tls"`
	Command []string          `yaml:"command"`
	Env     map[string]string `yaml:"env"`
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (l *loader) mcpTarget(n *node, spec mcpSpec) *connector.MCPTarget {
	target := &connector.MCPTarget{Command: spec.Command, Env: spec.Env}
	switch {
	case n.at("url").unread || n.at("command").unread:
	case (spec.URL == "") == (len(spec.Command) == 0):
		l.errorf(n, "give either url or command")
	case spec.URL == "":
		l.checkCommand(n, spec)
	case spec.Env != nil:
		l.errorf(n.at("env"), "env is for a command; a url takes headers")
	default:
		http := l.httpTarget(n, httpSpec{URL: spec.URL, Headers: spec.Headers, TLS: spec.TLS})
		target.URL, target.Headers, target.TLS = http.URL, http.Headers, http.TLS
	}
	return target
}

func (l *loader) checkCommand(n *node, spec mcpSpec) {
	if spec.Headers != nil || spec.TLS != (tlsSpec{}) {
		l.errorf(n, "headers and tls are for a url; a command takes env")
	}
	if slices.ContainsFunc(spec.Command, substitution.MatchString) {
		l.errorf(n.at("command"), "a command is run as it is written; pass ${NAME} and ${file:PATH} in env")
	} else if slices.ContainsFunc(spec.Command, func(word string) bool { return word == "" || strings.ContainsFunc(word, unicode.IsSpace) }) {
		l.errorf(n.at("command"), "give one word for each item, as in [node, server.js]; a command that needs a space within a word goes in a script")
	}
	for name := range spec.Env {
		if !variableName.MatchString(name) {
			l.errorf(n.at("env"), "%q is not a variable's name", name)
		}
	}
}
