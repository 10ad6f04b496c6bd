package bundle

import (
	"maps"
	"runtime"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/policy"
)

// assembly loads a bundle part by part, and joins the parts. One that an earlier bundle has is not compiled again.
type assembly struct {
	// stored says that the bundle has been accepted before.
	stored  bool
	earlier []*Bundle
	printed *policy.Printed
}

// folder is a team's compiled folder.
type folder struct {
	*Bundle
	setting *setting
	// guarded has its actions, bound by the guardrails of root.
	guarded map[string]*action.Action
	root    *Bundle
}

// loaded is what became of one part. Its bundle may be incomplete, or nil, if it has errors.
type loaded struct {
	folder
	Refusal
}

func (a assembly) load(f Files) (*Bundle, error) {
	whole, problems, err := a.draft(f)
	switch {
	case err != nil:
		return nil, err
	case len(problems.Errors) > 0:
		return nil, &problems
	}
	return whole, nil
}

// draft goes as far as it can. The bundle is nil if nothing could be read.
func (a assembly) draft(f Files) (*Bundle, Refusal, error) {
	parts := f.Split()
	if problems := checkWhole(f, parts); len(problems) > 0 {
		return nil, Refusal{Errors: problems}, nil
	}
	root := a.root(parts[""])
	if root.Bundle == nil || root.Teams == nil || len(root.Errors) > 0 {
		return root.Bundle, root.Refusal, nil
	}
	teams := slices.Sorted(maps.Keys(parts))[1:]
	folders := map[string]*loaded{}
	for _, team := range teams {
		folders[team] = &loaded{}
	}
	err := safely.ForEach(teams, runtime.GOMAXPROCS(0), func(team string) error {
		*folders[team] = a.folder(root.Bundle, team, parts[team])
		return nil
	})
	if err != nil {
		return nil, Refusal{}, err
	}
	whole := newWhole(root.Bundle)
	problems := Refusal{Warnings: slices.Clone(root.Warnings())}
	for _, team := range teams {
		problems.Errors = append(problems.Errors, folders[team].Errors.inFolder(team)...)
		problems.Warnings = append(problems.Warnings, folders[team].Warnings().inFolder(team)...)
		if folders[team].Bundle != nil {
			whole.add(team, folders[team].folder)
		}
	}
	problems.Errors = append(problems.Errors, whole.finish(problems.Warnings)...)
	whole.cost = a.freshCost(whole)
	return whole, problems, nil
}

// Warnings are those of a part that loads, or else those of its refusal.
func (l *loaded) Warnings() Problems {
	if len(l.Errors) > 0 {
		return l.Refusal.Warnings
	}
	return l.Bundle.Warnings
}

func (a assembly) root(files Files) loaded {
	digest := files.Digest()
	for _, b := range a.earlier {
		if b.root != nil && b.root.Digest == digest {
			return loaded{folder: folder{Bundle: b.root}}
		}
	}
	return load(files, options{stored: a.stored, printed: a.printed}).loaded()
}

func (a assembly) folder(root *Bundle, team string, files Files) loaded {
	if _, declared := root.Teams[team]; !declared {
		return refused(undeclared(team, root))
	}
	digest := files.Digest()
	how := options{stored: a.stored, printed: a.printed}
	for _, b := range a.earlier {
		if known := b.folders[team]; known.Bundle != nil && known.Digest == digest && known.root == root {
			return loaded{folder: known}
		}
	}
	how.setting = root.settingOf(team)
	for _, b := range a.earlier {
		known := b.folders[team]
		if known.Bundle == nil || known.Digest != digest {
			continue
		}
		if a.stored && known.setting.compilesLike(how.setting, len(known.Topologies) > 0) || known.setting.checksLike(how.setting) {
			return loaded{folder: known.under(root)}
		}
		// It was accepted, so only what the root has changed may count against it now.
		how.stored = true
	}
	if problems := how.setting.checkFolderSize(files); problems != nil && !a.stored {
		return loaded{Refusal: Refusal{Errors: problems}}
	}
	result := load(files, how).loaded()
	result.setting = how.setting
	if result.Bundle != nil {
		// The root's principals were there only to be named.
		maps.DeleteFunc(result.Principals, func(id string, _ authority.Principal) bool { return root.TeamOf(id) != team })
		result.folder = result.under(root)
	}
	return result
}

func refused(message string) loaded {
	return loaded{Refusal: Refusal{Errors: Problems{{Message: message}}}}
}

func undeclared(team string, root *Bundle) string {
	return "the root declares no team " + team + suggest.Hint(team, root.TeamNames()) + "; " + keepOrRemove(team)
}

func keepOrRemove(team string) string {
	return "declare it under teams, or to remove its folder, leave that out and apply with --replace-team " + team
}

// under binds a folder's actions to a root's guardrails.
func (f folder) under(root *Bundle) folder {
	f.root = root
	f.guarded = map[string]*action.Action{}
	for name, a := range f.Actions {
		f.guarded[name] = a.Guarded(root.guardrails.policy)
	}
	return f
}

// newWhole begins a bundle with the root's declarations, in lists of its own.
func newWhole(root *Bundle) *Bundle {
	whole := *root
	whole.root = root
	whole.folders = map[string]folder{}
	whole.Parts = Parts{"": root.Digest}
	whole.Files = maps.Clone(root.Files)
	whole.Principals = maps.Clone(root.Principals)
	whole.Grants = slices.Clone(root.Grants)
	whole.Targets = maps.Clone(root.Targets)
	whole.Actions = maps.Clone(root.Actions)
	whole.Hooks = slices.Clone(root.Hooks)
	whole.Notify = maps.Clone(root.Notify)
	whole.Artefacts = maps.Clone(root.Artefacts)
	whole.Topologies = maps.Clone(root.Topologies)
	whole.Evidence = maps.Clone(root.Evidence)
	return &whole
}

// add needs no check for clashes, since every name in a folder has its team's prefix.
func (b *Bundle) add(team string, f folder) {
	b.folders[team] = f
	b.Parts[team] = f.Digest
	for path, content := range f.Files {
		b.Files[Folder(team)+path] = content
	}
	b.Grants = append(b.Grants, f.Grants...)
	b.Hooks = append(b.Hooks, f.Hooks...)
	maps.Copy(b.Principals, f.Principals)
	maps.Copy(b.Targets, f.Targets)
	maps.Copy(b.Actions, f.guarded)
	maps.Copy(b.Notify, f.Notify)
	maps.Copy(b.Topologies, f.Topologies)
	maps.Copy(b.Evidence, f.Evidence)
	for name, artefact := range f.Artefacts {
		// The root may have an artefact of its own under the name that effects use.
		if _, taken := b.root.Artefacts[name]; name != topology.Outcome || !taken {
			b.Artefacts[name] = artefact
		}
	}
}

func (b *Bundle) finish(warnings Problems) (errors Problems) {
	b.Digest = b.Files.Digest()
	b.Warnings = warnings
	sortByName(b.Grants, func(g authority.Grant) string { return g.Name })
	sortByName(b.Hooks, func(h *action.Hook) string { return h.Name })
	if b.Changes == nil {
		return nil
	}
	// The built-in actions know which bundle is active.
	l := &loader{bundle: b}
	rule := *b.Changes
	rule.Actions = l.builtIns(&node{}, &rule)
	b.Changes = &rule
	return l.errors
}

// costPerName is about what the whole bundle's lists take for each file and declaration of its parts.
const costPerName = 300

// freshCost counts only the parts that no earlier bundle holds.
func (a assembly) freshCost(b *Bundle) int {
	cost := costPerName * (len(b.Files) + len(b.Actions) + len(b.Grants))
	for team, digest := range b.Parts {
		if !holds(a.earlier, team, digest) {
			cost += b.Part(team).Cost()
		}
	}
	return cost
}

// Part gives the files of the root, or of a team's folder. They are nil if the team has none.
func (b *Bundle) Part(team string) Files {
	switch f := b.folders[team]; {
	case team == "" && b.root != nil:
		return b.root.Files
	case team == "":
		return b.Files
	case f.Bundle != nil:
		return f.Files
	}
	return nil
}

// Focus gives the bundle as one part's tests see it: every declaration, with that part's scenarios, Rego
// and warnings. It is nil if the team has no folder. Such a bundle must not be served.
func (b *Bundle) Focus(team string) *Bundle {
	if team == "" && b.root == nil {
		return b
	}
	part := b.root
	if team != "" {
		part = b.folders[team].Bundle
	}
	if part == nil {
		return nil
	}
	focused := *b
	focused.source = part.source
	focused.Warnings = part.Warnings
	return &focused
}
