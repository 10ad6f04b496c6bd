package bundle

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// layout says which of two readings a bundle gets.
//
// In the plain one, data lies in data/ and is named after its files. In OPA's, .manifest chooses the
// syntax too, and each data.json or data.yaml is named after its folder.
//
// Release 1 knew only the plain one, and stored whatever other files it was sent, so no file can be taken
// as the sign of OPA's. Instead, a bundle that loads in the plain reading gets that one, and so keeps its
// meaning. OPA's is for a bundle that needs it: one that has old syntax or names data by folder.
type layout struct {
	asOPA bool
	// dataYAML marks each data.yaml outside data/ that holds data and not declarations.
	dataYAML map[string]bool
}

func (how layout) role(file string) role {
	if how.dataYAML[file] {
		return roleFolderData
	}
	return roleOf(file)
}

// leavesUnread reports whether only the other reading would take the file as data.
func (how layout) leavesUnread(file string) bool {
	return !how.asOPA && roleOf(file) == roleFolderData
}

// load loads one part.
func load(f Files, how options) *loader {
	opa := layout{asOPA: true, dataYAML: findDataYAML(f)}
	if len(opa.dataYAML) > 0 {
		return newLoader(f, opa, how).load()
	}
	plain := newLoader(f, layout{}, how).load()
	if len(plain.errors) == 0 || !slices.ContainsFunc(f.names(), mattersToOPA) {
		return plain
	}
	// What only keeps a new bundle out has no say, so that a bundle is read alike before and after it is accepted.
	obstacles := plain.errors
	if !how.stored {
		accepted := how
		accepted.stored = true
		obstacles = newLoader(f, layout{}, accepted).load().errors
	}
	plain.release()
	other := newLoader(f, opa, how).load()
	// If OPA's reading removes none of the obstacles, its own errors would only mislead.
	if slices.ContainsFunc(obstacles, notAmong(other.errors)) {
		return other
	}
	return plain
}

// release lets go of all but the problems.
func (l *loader) release() { *l = loader{report: l.report, incomplete: l.incomplete} }

func notAmong(problems Problems) func(Problem) bool {
	among := map[Problem]bool{}
	for _, problem := range problems {
		among[problem] = true
	}
	return func(problem Problem) bool { return !among[problem] }
}

func mattersToOPA(file string) bool {
	role := roleOf(file)
	return role == roleManifest || role == roleFolderData || role == roleData && hasOPADataName(file)
}

// findDataYAML takes a data.yaml for declarations if it has any section's key, so that a slip elsewhere
// in the file is an error, and does not turn its grants into data.
func findDataYAML(f Files) map[string]bool {
	found := map[string]bool{}
	for file := range f {
		if roleOf(file) != roleYAML || !hasOPADataName(file) {
			continue
		}
		documents, _ := (&loader{files: f}).documents(file)
		declares := slices.ContainsFunc(documents, hasSection)
		isEmpty := !slices.ContainsFunc(documents, func(n *node) bool { return n.kind != yaml.MappingNode || len(n.children) > 0 })
		if !declares && !isEmpty {
			found[file] = true
		}
	}
	return found
}

// hasSection passes over teams, which is a common name for data.
func hasSection(document *node) bool {
	return slices.ContainsFunc(sectionKeys(), func(key string) bool { return key != teamsKey && document.child(key) != nil })
}
