package mcpdraft

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/yamltext"
	"github.com/remit/remit/rego"
)

// addition is a tool that gets an action.
type addition struct {
	tool   *tool
	change *Change
}

func (s *syncer) nameAdditions() map[string]string {
	var tools []*tool
	for _, a := range s.additions {
		tools = append(tools, a.tool)
	}
	return nameActions(tools, slices.Collect(maps.Keys(s.bundle.Actions)))
}

// addActions drafts the new tools, and sees to it that each of their calls needs an approval.
func (s *syncer) addActions(files bundle.Files, names map[string]string) error {
	if len(s.additions) == 0 {
		return nil
	}
	policy := s.usualPolicy()
	unattended, known := unattendedOf(files, policy)
	guard := unusedFile(files, "new-tools", ".rego")
	var actions, unguarded []string
	for _, a := range s.additions {
		name := names[a.tool.name]
		actions = append(actions, a.tool.write(name, s.Name, policy))
		until := "you list it as unattended"
		if !known || unattended[name] {
			unguarded = append(unguarded, name)
			until = "you take it out of " + guard
		}
		a.change.Updates = []string{fmt.Sprintf("%s is added, and needs an approval until %s", name, until)}
	}
	if len(unguarded) > 0 {
		files[guard] = fmt.Appendf(nil, guardRego, strconv.Quote(s.approvers()), strings.Join(unguarded, "\",\n\t\""))
	}
	return s.appendActions(files, actions)
}

// guardRego is in the package that every action's policy includes, so the operator's own denials still hold.
const guardRego = `package remit

import rego.v1

# These tools are new. Take an action out once you have read it, and have seen what its own policy allows.
approvals contains {"group": %s, "count": 1} if input.action in {
	"%s",
}
`

// usualPolicy is the one that most of the target's actions have.
func (s *syncer) usualPolicy() string {
	uses := map[string]int{}
	for _, a := range s.bundle.Actions {
		if a.Target == s.Name {
			uses[a.Spec.Policy]++
		}
	}
	if len(uses) == 0 {
		return draftPolicy
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(uses)), func(a, b string) int { return cmp.Compare(uses[a], uses[b]) })
}

// approvers is the draft's group if that may still approve, and otherwise another that may.
func (s *syncer) approvers() string {
	const drafted = "approvers"
	var groups []string
	for _, g := range s.bundle.Grants {
		group, toGroup := strings.CutPrefix(g.To, authority.GroupPrefix)
		if toGroup && slices.Contains(g.Rights, authority.Approve) {
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 || slices.Contains(groups, drafted) {
		return drafted
	}
	return groups[0]
}

var (
	approvalsRule = regexp.MustCompile(`(?m)^approvals contains \{[^{}\n]*\} if not input\.action in unattended\s*$`)
	unattendedSet = regexp.MustCompile(`(?m)^unattended := (set\(\)|\{([\s,]|"[^"\\]*"|#.*\n)*\})\s*$`)
	quotedName    = regexp.MustCompile(`"([^"\n]*)"`)
)

// unattendedOf gives the only actions that a policy can let through without a person, if it still has a draft's form.
func unattendedOf(files bundle.Files, policy string) (names map[string]bool, known bool) {
	for _, content := range filesOfPackage(files, policy) {
		set := unattendedSet.Find(content)
		if set == nil || !approvalsRule.Match(content) {
			continue
		}
		names = map[string]bool{}
		for _, found := range quotedName.FindAllSubmatch(set, -1) {
			names[string(found[1])] = true
		}
		return names, true
	}
	return nil, false
}

func filesOfPackage(files bundle.Files, name string) (contents [][]byte) {
	declares := regexp.MustCompile(`(?m)^\x{feff}?package ` + regexp.QuoteMeta(name) + `\s`)
	for file, content := range files {
		isTest := strings.HasPrefix(file, "tests/") || strings.HasSuffix(strings.ToLower(file), "_test.rego")
		if strings.HasSuffix(file, ".rego") && !isTest && declares.Match(content) {
			contents = append(contents, content)
		}
	}
	return contents
}

// appendActions continues the draft's own list of actions, if that is there and has room.
func (s *syncer) appendActions(files bundle.Files, actions []string) error {
	file, err := yamltext.Parse(files[mainFile])
	if err != nil {
		return err
	}
	taken, rest := fillFile(actions, len(files[mainFile]))
	for _, section := range file.Sections("actions") {
		edit, err := section.Append(taken)
		if err != nil {
			continue
		}
		files[mainFile], err = file.With([]yamltext.Edit{edit})
		addFiles(files, rest)
		return err
	}
	addFiles(files, actions)
	return nil
}

// addHelpers adds the Rego that a resource calls, to a bundle that lacks it.
func addHelpers(files bundle.Files) {
	needed := slices.ContainsFunc(slices.Collect(maps.Values(files)), func(content []byte) bool { return bytes.Contains(content, []byte("data.lib.resources.")) })
	for name, content := range map[string][]byte{"resources": resourcesRego, "paths": rego.Library()["lib/paths.rego"]} {
		if needed && len(filesOfPackage(files, "lib."+name)) == 0 {
			files[unusedFile(files, "lib/"+name, ".rego")] = content
		}
	}
}
