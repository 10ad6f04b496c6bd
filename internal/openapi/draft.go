package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
)

// maxDraftBytes bounds the actions of one draft, and with them the time that checking it takes.
const maxDraftBytes = 8 << 20

// Options says what to draft, and where it goes.
type Options struct {
	// Operations are ids, patterns over ids, or texts such as "GET /pets".
	Operations []string
	// Name begins the names of the target, the actions and the variables. The default comes from the document's title.
	Name string
	// Into is the bundle that the draft joins, or nil for a new one.
	Into *bundle.Bundle
}

// Draft is the files to add to a bundle, and what their reader should know.
type Draft struct {
	Files   bundle.Files
	Actions []string
	// LeftOut names each operation that was asked for and not drafted, and why.
	LeftOut []string
	// Notes say where an action differs from its operation, and what the check warns of.
	Notes     []string
	Variables []Variable
}

// drafter holds what the actions of one draft share.
type drafter struct {
	*Document
	into   existing
	api    string
	policy string
	// identity is the document's fingerprint, which a new version of it keeps.
	identity string
	// targets holds names by the targets' fingerprints.
	targets     map[string]string
	targetNames namer
	paths       namer
	actions     []drafted
	leftOut     []string
}

// drafted is one action.
type drafted struct {
	op      *operation
	target  target
	remarks []string
	file    string
	content []byte
}

// Draft drafts some of the operations. It fails if none of them can be.
func (d *Document) Draft(options Options) (*Draft, error) {
	operations, err := d.choose(options.Operations)
	if err != nil {
		return nil, err
	}
	w, err := d.newDrafter(options)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, op := range operations {
		added, err := w.add(op)
		if err != nil {
			w.leftOut = append(w.leftOut, op.id+": "+err.Error())
		}
		size += added
		if size > maxDraftBytes {
			return nil, fmt.Errorf("these operations make more than %d MiB of actions; name only those that agents need", maxDraftBytes>>20)
		}
	}
	return w.checked()
}

var (
	validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
	// unusableName would make one of Remit's own actions, OPA's data file, or a variable that a server never reads.
	unusableName = regexp.MustCompile(`^(remit(_|$)|pg|data$|\d)`)
	fillerWord   = regexp.MustCompile(`^(the|apis?|rest|http|web|openapi|swagger|documentation|reference|v?\d+)$`)
)

func (d *Document) newDrafter(options Options) (*drafter, error) {
	if options.Name != "" && (!validName.MatchString(options.Name) || unusableName.MatchString(options.Name)) {
		return nil, errors.New("a name has up to 32 small letters, digits and _, begins with a letter, and is not data, remit, remit_* or pg*")
	}
	title := asText(asObject(d.root["info"])["title"])
	home := d.server(nil)
	w := &drafter{Document: d, into: newExisting(options.Into), targets: map[string]string{}, targetNames: namer{}, paths: namer{}}
	w.identity = fingerprint(title, home.origin, home.path)
	for _, m := range w.into.marks {
		if m.document == w.identity && m.api == cmp.Or(w.api, options.Name, m.api) {
			w.api = m.api
			w.targets[m.settings] = m.target
		}
	}
	if w.api == "" {
		w.api = unused(cmp.Or(options.Name, nameFrom(title)), func(name string) bool {
			return w.into.hasTarget(name) || w.into.hasActionsUnder(name)
		})
	}
	// Each draft has a policy of its own, since an earlier one may have been loosened.
	w.policy = unused(w.api+"_api", w.into.mentions)
	for file := range w.into.Files {
		w.paths.take(strings.TrimSuffix(strings.TrimSuffix(file, ".yaml"), ".rego"))
	}
	return w, nil
}

func nameFrom(title string) string {
	words := slices.DeleteFunc(strings.Split(strings.ToLower(identifier(strings.NewReplacer("'s ", " ", "’s ", " ").Replace(title))), "_"), fillerWord.MatchString)
	name := strings.Join(words[:min(len(words), 2)], "_")
	name = strings.Trim(name[:min(len(name), 24)], "_")
	if unusableName.MatchString(name) {
		return "api_" + name
	}
	return cmp.Or(name, "api")
}

func (d *drafter) actionName(op *operation) string { return d.api + "." + op.id }

// add drafts one action, and gives its size.
func (d *drafter) add(op *operation) (int, error) {
	if d.into.Actions[d.actionName(op)] != nil {
		return 0, errors.New("the bundle has it already")
	}
	r, err := d.request(op, maxSchemas)
	if err != nil {
		return 0, err
	}
	content := d.writeAction(r, d.targetName(r.target))
	if len(content) > bundle.MaxFileBytes {
		return 0, fmt.Errorf("its action would be larger than %d MiB", bundle.MaxFileBytes>>20)
	}
	file := d.paths.take("actions/"+d.actionName(op)) + ".yaml"
	d.actions = append(d.actions, drafted{op: op, target: r.target, remarks: r.remarks(), file: file, content: content})
	return len(content), nil
}

func (d *drafter) targetName(t target) string {
	key := t.fingerprint()
	for d.targets[key] == "" {
		if name := d.targetNames.take(d.api); !d.into.hasTarget(name) {
			d.targets[key] = name
		}
	}
	return d.targets[key]
}

// checked gives the draft, without the actions for which the whole bundle would be refused.
func (d *drafter) checked() (*Draft, error) {
	for len(d.actions) > 0 {
		draft := d.assemble()
		whole := maps.Clone(draft.Files)
		maps.Copy(whole, d.into.Files)
		b, err := bundle.Check(whole)
		if err == nil {
			for _, warning := range b.Warnings {
				if !slices.Contains(d.into.Warnings, warning) {
					draft.Notes = append(draft.Notes, warning.String())
				}
			}
			return draft, nil
		}
		refusal, refused := errors.AsType[*bundle.Refusal](err)
		if !refused || !d.dropRefused(refusal.Errors) {
			return nil, fmt.Errorf("the bundle would not pass its check with this draft:\n%w", err)
		}
	}
	return nil, fmt.Errorf("no operation could be drafted:\n%s", strings.Join(d.leftOut, "\n"))
}

// dropRefused leaves out each action that has a problem, and reports whether there was one.
func (d *drafter) dropRefused(problems bundle.Problems) bool {
	byFile := map[string]string{}
	for _, problem := range slices.Backward(problems) {
		byFile[problem.File] = problem.Message
	}
	before := len(d.actions)
	d.actions = slices.DeleteFunc(d.actions, func(a drafted) bool {
		message, refused := byFile[a.file]
		if refused {
			d.leftOut = append(d.leftOut, a.op.id+": "+message)
		}
		return refused
	})
	return len(d.actions) < before
}

func (d *drafter) assemble() *Draft {
	draft := &Draft{Files: bundle.Files{}, LeftOut: d.leftOut}
	var unattended []string
	for _, a := range d.actions {
		name := d.actionName(a.op)
		draft.Files[a.file] = a.content
		draft.Actions = append(draft.Actions, name)
		for _, remark := range a.remarks {
			draft.Notes = append(draft.Notes, name+": "+remark)
		}
		switch {
		case !a.op.readOnly():
		case d.into.offers(name):
			draft.Notes = append(draft.Notes, name+": An earlier grant covers this read, so it needs an approval until the policy lists it as unattended.")
		default:
			unattended = append(unattended, name)
		}
	}
	paths := maps.Clone(d.paths)
	d.addTargets(draft, paths)
	group := d.into.approvers(d.api)
	if group == "" {
		group = d.addPeople(draft, paths)
	}
	draft.Files[paths.take("policies/"+d.policy)+".rego"] = writePolicy(d.policy, group, unattended)
	return draft
}

func (d *drafter) addTargets(draft *Draft, paths namer) {
	targets := map[string]target{}
	scopes := map[string][]string{}
	for _, a := range d.actions {
		name := d.targetName(a.target)
		targets[name] = a.target
		scopes[name] = append(scopes[name], a.target.scopes()...)
	}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		needed := slices.Compact(slices.Sorted(slices.Values(scopes[name])))
		if _, declared := d.into.Targets[name]; declared {
			draft.Notes = append(draft.Notes, fmt.Sprintf("The target %s is that of an earlier draft.", name))
			if len(needed) > 0 {
				draft.Notes = append(draft.Notes, fmt.Sprintf("See that the target %s asks for the scopes %q.", name, needed))
			}
			continue
		}
		text, variables := targets[name].write(name, needed, d.source)
		m := mark{api: d.api, document: d.identity, target: name, settings: targets[name].fingerprint()}
		draft.Files[paths.take("targets/"+name)+".yaml"] = []byte(m.String() + text)
		draft.Variables = append(draft.Variables, variables...)
		if origin := targets[name].server.origin; origin != "" {
			draft.Notes = append(draft.Notes, fmt.Sprintf("The target %s sends calls and credentials to %s, as the document says.", name, origin))
		}
	}
}

// addPeople declares an agent and an approver, and gives the approver's group.
func (d *drafter) addPeople(draft *Draft, paths namer) string {
	p := d.into.newPeople(d.api)
	actions := []string{d.api + ".*"}
	if d.into.hasActionsUnder(d.api) {
		actions = draft.Actions
	}
	file := "grants/" + d.api
	if p.withOperator {
		file = "remit"
	}
	draft.Files[paths.take(file)+".yaml"] = p.write(d.api, actions)
	return p.group
}
