package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/suggest"
)

// AllTeams stands for every team in [Change.Replace].
const AllTeams = "*"

// Change is what somebody sends to be applied: one team's folder, or the root.
type Change struct {
	// Team is empty for the root.
	Team string
	// Files are the team's, by their paths within its folder. The root's may come with teams' folders.
	Files Files
	// Replace names the teams whose folders a change of the root takes from Files, or removes if Files
	// lacks them. Every other team that the bundle declares keeps its folder.
	Replace []string
}

// Compose gives the files that the bundle would have after a change. The warnings name the folders that
// came with the root and were not taken. Its error is a *Refusal.
func (b *Bundle) Compose(c Change) (files Files, warnings Problems, err error) {
	if c.Team != "" {
		files, err = b.withFolder(c)
	} else {
		files, warnings, err = b.withRoot(c)
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		return nil, nil, &Refusal{Errors: problems}
	}
	return files, warnings, err
}

func problemf(file, format string, args ...any) Problems {
	return Problems{{File: file, Message: fmt.Sprintf(format, args...)}}
}

// PartFiles gives the files of each part that has any.
func (b *Bundle) PartFiles() map[string]Files {
	parts := map[string]Files{}
	for team := range b.Parts {
		parts[team] = b.Part(team)
	}
	return parts
}

func (b *Bundle) withFolder(c Change) (Files, error) {
	if err := b.CheckTeamName(c.Team); err != nil {
		return nil, problemf("", "%v", err)
	}
	if len(c.Replace) > 0 {
		return nil, problemf("", "only a change of the root can replace teams' folders")
	}
	if len(c.Files) == 0 {
		return nil, problemf("", declaresNothing)
	}
	if err := c.Files.check(); err != nil {
		return nil, problemf("", "%v", err)
	}
	parts := b.PartFiles()
	parts[c.Team] = c.Files
	return Join(parts), nil
}

func (b *Bundle) withRoot(c Change) (files Files, warnings Problems, err error) {
	sent := c.Files.Split()
	for _, team := range c.Replace {
		if _, declared := b.Teams[team]; team != AllTeams && (team == "" || !declared && sent[team] == nil) {
			return nil, nil, problemf("", "there is no team %.64q to replace%s", team, suggest.Hint(team, b.TeamNames()))
		}
	}
	parts := maps.Clone(sent)
	hasTeams := len(b.Teams) > 0 && sent[""].mayHaveTeams()
	if hasTeams && slices.Contains(c.Replace, AllTeams) && len(sent) == 1 && len(b.Parts) > 1 {
		return nil, nil, problemf("", "there is no folder in teams/, so replacing every team's would remove them all; if that is meant, name each team")
	}
	for _, team := range b.TeamNames() {
		if slices.Contains(c.Replace, team) || slices.Contains(c.Replace, AllTeams) {
			continue
		}
		kept := b.Part(team)
		if kept != nil && !hasTeams {
			// Without the section, the folder would be read as the root's own.
			return nil, nil, problemf(Folder(team), "the root no longer has a teams section; %s", keepOrRemove(team))
		}
		if sent[team] != nil && sent[team].Digest() != b.Parts[team] {
			warnings = append(warnings, problemf(Folder(team), "this differs from the team's active folder, and was left out; to apply it too, give --replace-team %s", team)...)
		}
		delete(parts, team)
		if kept != nil {
			parts[team] = kept
		}
	}
	return Join(parts), warnings, nil
}

// RestsOn lists the parts that a change is made against.
func (c Change) RestsOn(parts ...Parts) []string {
	if !slices.Contains(c.Replace, AllTeams) {
		return append([]string{"", c.Team}, c.Replace...)
	}
	var all []string
	for _, p := range parts {
		all = slices.AppendSeq(all, maps.Keys(p))
	}
	return all
}

// CheckTeam judges a team's folder with no server, against the root's files or a copy of what they expose.
// The result is [Bundle.Focus] of the team, and the problems in its folder have their paths within it.
func CheckTeam(root Files, team string, files Files) (*Bundle, error) {
	base, err := Load(root.Split()[""])
	if err != nil {
		return nil, fmt.Errorf("the root's files do not load:\n%s", err.Error())
	}
	whole, _, err := base.Compose(Change{Team: team, Files: files})
	if err != nil {
		return nil, err
	}
	b, err := Check(whole, base)
	if err != nil {
		return nil, ForTeam(err, team)
	}
	return b.Focus(team), nil
}

// ForTeam words the refusal of a change to one team's folder for that team. It leaves any other error as it is.
func ForTeam(err error, team string) error {
	r, ok := errors.AsType[*Refusal](err)
	if !ok || team == "" {
		return err
	}
	ofWhole := slices.DeleteFunc(slices.Clone(r.Errors), func(p Problem) bool { return p.File != "" })
	return &Refusal{Errors: append(ofWhole, r.Errors.Within(team)...), Warnings: r.Warnings.Within(team)}
}

// WarningsSince leaves out the warnings of the teams' folders that an earlier bundle had too, which are no
// news to whoever changes the root.
func (b *Bundle) WarningsSince(earlier *Bundle) Problems {
	known := map[Problem]bool{}
	for _, warning := range earlier.Warnings {
		team, _ := partOf(warning.File)
		known[warning] = team != "" && b.Teams != nil && b.Parts[team] == earlier.Parts[team]
	}
	return slices.DeleteFunc(slices.Clone(b.Warnings), func(warning Problem) bool { return known[warning] })
}

// OnlyChangeFrom names the one part in which two bundles with teams differ, if it is there in this one.
func (b *Bundle) OnlyChangeFrom(earlier *Bundle) (team string, only bool) {
	differing := b.Parts.Differing(earlier.Parts)
	if b.Teams == nil || earlier.Teams == nil || len(differing) != 1 || b.Parts[differing[0]] == "" {
		return "", false
	}
	return differing[0], true
}
