package bundle

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 10 * time.Minute
)

type targetSpec struct {
	Timeout time.Duration `yaml:"timeout"`
	Rate    string        `yaml:"rate"`
	// Kinds should hold exactly one.
	Kinds map[string]connector.Kind `keys:"target"`
}

func (l *loader) targets(declarations []*node) {
	for _, n := range declarations {
		spec := decode[targetSpec](l, n)
		n.walk(l.checkSubstitutions)
		n.walk(l.checkSecrets)
		target := connector.Target{Name: n.name, Timeout: cmp.Or(spec.Timeout, defaultTimeout)}
		if target.Timeout > maxTimeout {
			l.errorf(n.at("timeout"), "it may be at most %s; for longer work, have the target answer that it is processing", maxTimeout)
		}
		target.Rate = l.rate(n, spec.Rate)
		target.Kind = l.kind(n, spec)
		if l.inTeam() {
			target.Bounds = new(l.team.Bounds)
		}
		l.bundle.Targets[n.name] = target
	}
}

// kind is the target's one kind, checked, or nil if it has none that could be read.
func (l *loader) kind(target *node, spec targetSpec) connector.Kind {
	var known, written []string
	for _, key := range kinds.TargetKeys() {
		known = append(known, key.Name)
		if target.child(key.Name) != nil {
			written = append(written, key.Name)
		}
	}
	if len(written) != 1 {
		last := len(known) - 1
		l.errorf(target, "a target has exactly one of %s and %s", strings.Join(known[:last], ", "), known[last])
		return nil
	}
	kind := spec.Kinds[written[0]]
	if kind != nil {
		kind.Check(place{l, target.at(written[0])})
	}
	if kind != nil && l.inTeam() {
		l.team.Check(kind, place{l, target.at(written[0])})
	}
	return kind
}

// callable gives the targets as an action sees them. A mail server that it names is reported, and has no
// kind there, so that the one mistake draws one error.
func (l *loader) callable(declaration *node) map[string]connector.Target {
	references := []*node{declaration.child("target")}
	if facts := declaration.child("facts"); facts != nil {
		for _, fact := range facts.children {
			references = append(references, fact.child("target"))
		}
	}
	targets := l.bundle.Targets
	for _, at := range references {
		if at == nil {
			continue
		}
		if kind := l.bundle.Targets[at.text].Kind; kind != nil && kind.Traits().Mail {
			l.errorf(at, "%s is %s, %s", at.text, kind.Traits().Noun, connector.OnlyNotifies)
			targets = maps.Clone(targets)
			targets[at.text] = connector.Target{Name: at.text}
		}
	}
	return targets
}

func (l *loader) rate(target *node, text string) connector.Rate {
	if target.child("rate") == nil {
		return connector.Rate{}
	}
	rate, err := connector.ParseRate(text)
	if err != nil {
		l.errorf(target.at("rate"), "%v", err)
	}
	return rate
}

// shellVariable is $NAME where a word begins.
var shellVariable = regexp.MustCompile(`(^|[\s:/@=])\$[A-Z][A-Z0-9_]+\b`)

func (l *loader) checkSubstitutions(n *node) {
	switch rest := connector.Substitution.ReplaceAllString(n.text, "x"); {
	case strings.Contains(rest, "${"):
		l.unreadable(n, "write ${NAME} or ${file:PATH}; there is no other form")
	case shellVariable.MatchString(rest):
		l.objectf(n, "$NAME would be sent as it stands; to read a variable, write ${NAME}")
	}
}

// place is a node as a kind of target sees it.
type place struct {
	loader *loader
	node   *node
}

func (p place) At(key string) connector.Place     { return place{p.loader, p.node.at(key)} }
func (p place) Unreadable() bool                  { return p.node.unread }
func (p place) Errorf(format string, args ...any) { p.loader.errorf(p.node, format, args...) }

func (p place) Entries(key string) []connector.Entry {
	mapping := p.node.child(key)
	if mapping == nil {
		return nil
	}
	var entries []connector.Entry
	for _, child := range mapping.children {
		entries = append(entries, connector.Entry{Place: place{p.loader, child}, Name: child.name, Text: child.text})
	}
	return entries
}
