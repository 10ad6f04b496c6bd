package bundle

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/policy"
)

// A rule that reads data which is not there does not fire. So wherever OPA would read a file and Remit
// reads it otherwise, or not at all, a warning points at the file.

func (l *loader) reviewLayout() {
	manifest, err := l.manifest()
	switch {
	case err != nil && l.layout.asOPA:
		l.fileError(manifestFile, 0, "%v", err)
	case err != nil:
		l.fileWarning(manifestFile, "%v", err)
	}
	l.addRego(manifest.PackagesOutsideRoots(l.quietly().rego(roleRego)))
	l.addRego(l.bundle.program.RulesAmongTests(manifest, l.quietly().rego(roleTest)))
	if l.layout.asOPA {
		return
	}
	for _, file := range l.files.names() {
		folder := folderOf(file)
		switch {
		case roleOf(file) == roleData && hasOPADataName(file):
			l.fileWarning(file, "Remit names this file %s.data, where OPA would name it after its folder, so a rule that reads %[1]s[...] finds nothing; %s",
				policy.DataName(folder[1:]), renaming(file, folder[1:]))
		case len(l.errors) > 0:
			// Until those are mended, there is no telling whether a rule needs the file.
		case l.layout.leavesUnread(file) && !l.onlyTestsRead(file):
			l.fileWarning(file, "OPA would load this file as %s, but no rule in use needs it by name, so Remit stores it and does not read it; name it in a rule, or %s",
				policy.DataName(folder), renaming(file, folder))
		}
	}
}

// reviewName looks at a data.json within data/, in OPA's reading. Such a file has three possible names, and
// an edit elsewhere in the bundle can change which it gets. A rule that expects another would go silent.
func (l *loader) reviewName(file string, at []string, keepsData bool) {
	paths := l.dataPaths(roleRego)
	switch {
	case len(at) == 0:
	case keepsData && paths.Under(at...):
		l.fileError(file, 0, "the Rego names some data as data.data.*, so this file is %s, but a rule reads %s; %s",
			policy.DataName(folderOf(file)), policy.DataName(at), renaming(file, at))
	case !keepsData && !paths.Below(at...):
		l.fileWarning(file, "this bundle is read as an OPA bundle, so this file is %s and not %[1]s.data; to give it that name for good, %s", policy.DataName(at), renaming(file, at))
	}
}

// renaming says how to give a file's data the name that OPA would.
func renaming(file string, at []string) string {
	if len(at) == 0 {
		return "move each of its keys to a file data/KEY" + path.Ext(file)
	}
	return "move it to data/" + path.Join(at...) + path.Ext(file)
}

func (r *report) fileWarning(file, format string, args ...any) {
	r.warnings = append(r.warnings, Problem{File: file, Message: fmt.Sprintf(format, args...)})
}

// quietly gives a loader for reading files again, whose problems nobody sees.
func (l *loader) quietly() *loader { return &loader{files: l.files, layout: l.layout} }

func (l *loader) manifest() (policy.Manifest, error) {
	content, found := l.files[manifestFile]
	if !found {
		return policy.Manifest{}, nil
	}
	text, err := asUTF8(content)
	if err != nil {
		return policy.Manifest{}, err
	}
	return policy.ParseManifest(text)
}

// dataPaths is what the Rego that decides, or with roleTest that of the tests, mentions under data.
func (l *loader) dataPaths(of role) policy.DataPaths {
	paths, known := l.mentioned[of]
	if known {
		return paths
	}
	manifest, _ := l.manifest() // reviewLayout reports the error
	paths = manifest.DataPaths(l.quietly().rego(of))
	if l.mentioned == nil {
		l.mentioned = map[role]policy.DataPaths{}
	}
	l.mentioned[of] = paths
	return paths
}

// onlyTestsRead reports whether a data.json is a fixture, which tests can be given without changing what they test.
func (l *loader) onlyTestsRead(file string) bool {
	tree := nested(folderOf(file), l.quietly().jsonFile(file))
	return l.dataPaths(roleTest).Reach(tree) && !l.dataPaths(roleRego).Reach(tree)
}

// tableEndings are those of files that hold data in a form which Remit does not read.
var tableEndings = []string{".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json5", ".jsonc", ".toml", ".xml", ".xls", ".xlsx", ".gz"}

// missedData warns of the files that were left out although they seem to be meant as data.
func (r *reader) missedData() Problems {
	l := &loader{files: r.files}
	for _, file := range r.leftOut {
		switch {
		case strings.HasPrefix(file, "data/") && slices.Contains(tableEndings, strings.ToLower(path.Ext(file))):
			l.fileWarning(file, "Remit reads only .json and .yaml as data, so this file is left out of the bundle; convert it, or move it out of data/")
		case isJSON(file) && r.wouldBeRead(file, l.dataPaths(roleRego)):
			l.fileWarning(file, "a rule seems to read this file's data, but JSON outside data/ is left out of the bundle unless it is named data.json; move it into data/")
		}
	}
	return l.warnings
}

// wouldBeRead tries the names that a file may be expected under: its folder's, as in `opa eval -d`, and its own.
func (r *reader) wouldBeRead(file string, paths policy.DataPaths) bool {
	if len(paths) == 0 {
		return false
	}
	content, _ := fs.ReadFile(r.folder, file) // one that cannot be read still has its name
	value := (&loader{files: Files{file: content}}).jsonFile(file)
	ownName := strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
	return paths.Reach(nested(folderOf(file), value)) || paths.Reach(nested(ownName, value))
}
