// Package bundle reads and checks an operator's folder of YAML and Rego. docs/bundle.md is its specification.
package bundle

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/policy"
)

// Bundle is a checked and compiled bundle. It never changes, and is safe for concurrent use.
type Bundle struct {
	Digest string
	Files  Files

	Principals map[string]authority.Principal
	// Issuers and Grants are sorted by name.
	Issuers []identity.Issuer
	Grants  []authority.Grant
	Targets map[string]connector.Target
	Actions map[string]*action.Action
	Units   money.Units

	// Hooks are sorted by name.
	Hooks []*action.Hook
	// Notify and Artefacts are as they were declared, for comparing bundles.
	Notify    map[string]action.HookSpec
	Artefacts map[string]topology.Artefact

	Topologies map[string]*Topology
	// Evidence is by action, for those that demand some.
	Evidence map[string]*topology.Evidence

	// Witnesses are asked to cosign checkpoints.
	Witnesses map[string]Witness

	// Changes is nil unless the bundle asks that others approve its successor.
	Changes *Changes

	// Teams is nil unless the root has that section. The maps and lists above hold the teams' declarations too.
	Teams map[string]Team
	// Parts has only the root if there are no teams.
	Parts Parts

	Warnings Problems

	source
	teamSet    authority.Teams
	guardrails guardrails
	// root and folders are the compiled parts of a bundle with teams.
	root    *Bundle
	folders map[string]folder
	cost    int
}

// source is one part's files, with the program that they compile to. A whole bundle has the root's.
type source struct {
	team    string
	files   Files
	layout  layout
	program *policy.Program
}

// loader gives one for reading the files again.
func (s source) loader() *loader { return &loader{files: s.files, layout: s.layout} }

// Cost is about how much memory the bundle takes, beside the earlier ones that it shares parts with.
func (b *Bundle) Cost() int {
	if b.root != nil {
		return b.cost
	}
	return b.Files.Cost()
}

// Declared is the bundle's part of the authority graph.
func (b *Bundle) Declared() authority.Declared {
	return authority.Declared{
		Principals: b.Principals, Grants: b.Grants, Issuers: identity.Kinds(b.Issuers), Prefixes: identity.Prefixes(b.Issuers),
		Units: b.Units, Teams: b.teamSet,
	}
}

// section is a top-level key, which maps names to declarations.
type section struct {
	key  string
	load func(l *loader, declarations []*node)
}

// sections are loaded in this order, so each may refer to those before it.
var sections = []section{
	{teamsKey, (*loader).teams},
	{"issuers", (*loader).issuers},
	{"principals", (*loader).principals},
	{"units", (*loader).units},
	{"targets", (*loader).targets},
	{"artefacts", (*loader).artefacts},
	{"topologies", (*loader).topologies},
	{"actions", (*loader).actions},
	{"grants", (*loader).grants},
	{"notify", (*loader).notify},
	{"witnesses", (*loader).witnesses},
	{"changes", (*loader).changes},
}

type loader struct {
	report
	files  Files
	layout layout
	bundle *Bundle
	graphs graphs
	// groups are those that some principal is in, sorted.
	groups []string
	// expanded counts the YAML built so far, against maxExpanded.
	expanded int
	// incomplete says that a file could not be parsed, so a name that seems to be missing may be in it.
	incomplete bool
	// failed marks the sections that have errors.
	failed map[string]bool
	// mentioned holds the answers of dataPaths.
	mentioned map[role]policy.DataPaths
	// printed is nil unless the bundle is loaded to show what a scenario prints.
	printed *policy.Printed

	// The rest is set for a team's folder: its team, and the root's grants and Rego that reach it.
	team        Team
	rootGrants  []authority.Grant
	rootProgram *policy.Program
}

// options say how one part is loaded.
type options struct {
	// stored says that it has been accepted before.
	stored  bool
	printed *policy.Printed
	// setting is nil for the root itself.
	setting *setting
}

// Check judges and compiles a new bundle. Its error is a *Refusal, with every problem that was found.
// A part that one of the earlier bundles has is taken from there.
func Check(f Files, earlier ...*Bundle) (*Bundle, error) { return assembly{earlier: earlier}.load(f) }

// Load is Check for a bundle that has been accepted before. Open intents and old exports need it whatever
// a later release would say of it, so what only keeps a new bundle out is a warning here.
func Load(f Files, earlier ...*Bundle) (*Bundle, error) {
	return assembly{stored: true, earlier: earlier}.load(f)
}

func (l *loader) loaded() loaded {
	result := loaded{folder: folder{Bundle: l.bundle}}
	if len(l.errors) > 0 {
		result.Refusal = *l.refusal()
		return result
	}
	l.bundle.Warnings = l.warnings.sorted()
	return result
}

func newLoader(f Files, how layout, o options) *loader {
	digest := f.Digest()
	l := &loader{report: report{stored: o.stored}, files: f, layout: how, failed: map[string]bool{}, printed: o.printed}
	l.bundle = &Bundle{
		Digest: digest, Files: f, Parts: Parts{"": digest}, source: source{files: f, layout: how},
		Principals: map[string]authority.Principal{}, Targets: map[string]connector.Target{}, Actions: map[string]*action.Action{},
	}
	if o.setting != nil {
		l.enter(o.setting)
		l.bundle.team = l.team.Team
	}
	return l
}

func (l *loader) load() *loader {
	declared := l.merge()
	for _, section := range sections {
		before := len(l.errors)
		if !l.inTeam() || rootOnly[section.key] == "" {
			l.loadSection(section, declared[section.key])
		}
		l.failed[section.key] = len(l.errors) > before
	}
	l.compileTopologies()
	l.review(declared)
	l.reviewReminders(declared["actions"])
	l.reviewSignatures()
	l.findCredentials(declared)
	l.reviewLayout()
	if !l.stored && len(l.errors) == 0 {
		l.tryPolicies(declared["actions"])
	}
	return l
}

// merge gathers the declarations of every YAML file, by section.
func (l *loader) merge() map[string][]*node {
	declared := map[string][]*node{}
	for _, file := range l.files.names() {
		if l.layout.role(file) != roleYAML {
			continue
		}
		documents, ok := l.documents(file)
		l.incomplete = l.incomplete || !ok
		if len(bytes.TrimSpace(l.files[file])) == 0 {
			l.warnings = append(l.warnings, Problem{File: file, Message: "it is empty; if nothing was lost from it, remove it"})
		}
		for _, document := range documents {
			if !l.isMapping(document) {
				continue
			}
			for _, child := range document.children {
				key := l.sectionKey(child)
				if l.inTeam() && rootOnly[key] != "" {
					l.errorf(child, "only the root declares %s, so a team's folder cannot have this section", rootOnly[key])
				} else if key == teamsKey && l.bundle.Teams == nil {
					l.bundle.Teams = map[string]Team{}
				}
				if key != "" && !child.null() && l.isMapping(child) {
					declared[key] = append(declared[key], child.children...)
				}
			}
		}
	}
	if len(declared) == 0 && len(l.errors) == 0 {
		l.fileError("", 0, declaresNothing)
	}
	return declared
}

const declaresNothing = "the bundle declares nothing; it needs a .yaml file with principals, targets, actions or grants"

// sectionKey is the section that a top-level key names, or probably meant.
func (l *loader) sectionKey(n *node) string {
	keys := sectionKeys()
	if !slices.Contains(keys, n.name) {
		l.errorf(n, "unknown key%s", suggest.Hint(n.name, keys))
	}
	return suggest.Closest(n.name, keys)
}

func sectionKeys() (keys []string) {
	for _, section := range sections {
		keys = append(keys, section.key)
	}
	return keys
}

// A name has no *, : or /, which mean something in patterns, subjects and URLs.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}$`)

const nameRule = "a name has 1 to 128 letters, digits and _ . @ + -, and begins with a letter or digit"

func (l *loader) loadSection(s section, declarations []*node) {
	byName := map[string]*node{}
	for _, n := range declarations {
		if first := byName[n.name]; first != nil {
			l.errorf(n, "it is also declared at %s:%d", first.file, first.line)
			continue
		}
		byName[n.name] = n
		if !validName.MatchString(n.name) {
			l.errorf(n, nameRule)
		} else if s.key != teamsKey {
			l.checkOwnName(n, n.name)
		}
		if s.key != "targets" {
			n.walk(l.refuseSubstitution)
		}
	}
	s.load(l, sortByName(slices.Collect(maps.Values(byName)), func(n *node) string { return n.name }))
}

func sortByName[T any](list []T, name func(T) string) []T {
	slices.SortFunc(list, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	return list
}

// refuseSubstitution lets text that is tagged !!str stand as it is written.
func (l *loader) refuseSubstitution(n *node) {
	if found := connector.Substitution.FindString(n.text); found != "" && !n.tagged() {
		l.unreadable(n, "%s is read only in a target, so that no secret reaches a receipt", found)
	}
}

// refer reports whether name is declared, and reports a problem at the node if it is not.
func refer[T any](l *loader, at *node, what, name string, declared map[string]T) bool {
	_, ok := declared[name]
	if !ok && !l.incomplete {
		l.errorf(at, "no such %s %q%s", what, name, suggest.Hint(name, slices.Sorted(maps.Keys(declared))))
	}
	return ok
}

// notEmpty refuses a list or a mapping that is written with nothing in it.
func (l *loader) notEmpty(n *node, key string, length int) {
	if at := n.child(key); at != nil && length == 0 {
		l.errorf(at, emptyList)
	}
}

const emptyList = "it is empty, which could mean none or any; fill it in, or remove it"

// oneOf reports a value that is not among the choices.
func oneOf[T ~string](l *loader, at *node, what string, value T, choices ...T) {
	if slices.Contains(choices, value) {
		return
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	l.errorf(at, "unknown %s %q%s", what, value, suggest.Hint(string(value), names))
}
