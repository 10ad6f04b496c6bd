package bundle

import (
	"maps"
	"slices"
	"strings"
)

// A bundle with a teams section has parts: the root's files, and the folder teams/NAME/ of each team. A part
// goes by its team's name, and the root's by the empty one. Its files have their paths within it.

const (
	teamsKey    = "teams"
	teamsFolder = "teams/"
)

// Folder is what the paths of a part's files begin with in the whole bundle.
func Folder(team string) string {
	if team == "" {
		return ""
	}
	return teamsFolder + team + "/"
}

// partOf says in which part a file would lie, and where within it.
func partOf(path string) (team, within string) {
	rest, inTeams := strings.CutPrefix(path, teamsFolder)
	team, within, inFolder := strings.Cut(rest, "/")
	if !inTeams || !inFolder || team == "" {
		return "", path
	}
	return team, within
}

// split sorts the files into parts, whether or not the root has a teams section.
func (f Files) split() map[string]Files {
	parts := map[string]Files{"": {}}
	for path, content := range f {
		team, within := partOf(path)
		if parts[team] == nil {
			parts[team] = Files{}
		}
		parts[team][within] = content
	}
	return parts
}

// Split gives the files of each part. Without a teams section, all are the root's.
func (f Files) Split() map[string]Files {
	parts := f.split()
	if len(parts) > 1 && !parts[""].mayHaveTeams() {
		return map[string]Files{"": f}
	}
	return parts
}

// Join puts parts together.
func Join(parts map[string]Files) Files {
	whole := Files{}
	for team, files := range parts {
		for path, content := range files {
			whole[Folder(team)+path] = content
		}
	}
	return whole
}

// mayHaveTeams reports whether the root's files have a teams section. If one cannot be parsed, the section
// may be in it, and its error should not be buried under those of misread folders.
func (f Files) mayHaveTeams() bool {
	l := &loader{files: f, layout: layout{dataYAML: findDataYAML(f)}}
	for file := range f {
		if l.layout.role(file) != roleYAML {
			continue
		}
		documents, ok := l.documents(file)
		if !ok || slices.ContainsFunc(documents, func(n *node) bool { return n.child(teamsKey) != nil }) {
			return true
		}
	}
	return false
}

// Parts gives the digest of each part that has files.
type Parts map[string]string

// Parts hashes each part.
func (f Files) Parts() Parts {
	parts := Parts{}
	for team, files := range f.Split() {
		parts[team] = files.Digest()
	}
	return parts
}

// Differing lists the parts that are not the same in both.
func (p Parts) Differing(other Parts) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(p)), maps.Keys(other))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(team string) bool { return p[team] == other[team] })
}

// Pin identifies all that a team's actions rest on: the root's files and its own folder.
func (p Parts) Pin(team string) string {
	return Files{"root": []byte(p[""]), "team": []byte(p[team])}.Digest()
}

// Owner is the team whose folder declares a name, or empty for the root.
func (p Parts) Owner(name string) string {
	team, _, dotted := strings.Cut(name, ".")
	if !dotted || p[team] == "" {
		return ""
	}
	return team
}

// Within gives the problems of one part, with the paths that its files have there.
func (p Problems) Within(team string) (within Problems) {
	for _, problem := range p {
		part, path := partOf(problem.File)
		if part == team {
			problem.File = path
			within = append(within, problem)
		}
	}
	return within
}

// inFolder gives a team's problems the paths that its files have in the whole bundle.
func (p Problems) inFolder(team string) Problems {
	moved := slices.Clone(p)
	for i := range moved {
		moved[i].File = Folder(team) + moved[i].File
	}
	return moved
}
