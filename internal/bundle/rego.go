package bundle

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/policy"
)

// Cover makes the bundle record which lines of its Rego are evaluated. Such a bundle must not be served.
func (b *Bundle) Cover() *policy.Coverage { return b.program.Cover() }

// Printing compiles the bundle again, so that print writes to printed. Such a bundle must not be served.
// It is nil if the operands of a print do not compile.
func (b *Bundle) Printing(printed *policy.Printed) *Bundle {
	printing, err := assembly{stored: true, printed: printed}.load(b.Files)
	if err != nil {
		return nil
	}
	return printing.Focus(b.team)
}

// TestRego runs the bundle's Rego tests under the settings that decisions get. Its error is a Problems.
func (b *Bundle) TestRego(ctx context.Context, coverage *policy.Coverage) ([]policy.TestResult, error) {
	l := b.loader()
	results, problems := policy.Test(ctx, l.testSource(), coverage)
	if l.addRego(problems); len(l.errors) > 0 {
		return nil, l.errors.sorted()
	}
	return results, nil
}

// ForOPA gives the bundle's Rego with its tests, and its data as one data.json: a bundle that stock OPA reads as Remit does.
func (b *Bundle) ForOPA() (Files, error) {
	l := b.loader()
	source := l.testSource()
	if len(l.errors) > 0 {
		return nil, l.errors.sorted()
	}
	files := Files{}
	for name, text := range source.Rego {
		// OPA passes over a name such as deny.REGO.
		files[strings.TrimSuffix(name, ".rego")+".rego"] = text
	}
	if manifest := source.Manifest.ForOPA(files); manifest != nil {
		files[manifestFile] = manifest
	}
	data, err := json.Marshal(source.Data)
	files["data.json"] = data
	return files, err
}

// servedSource is what decides.
func (l *loader) servedSource() policy.Source {
	source := policy.Source{Rego: l.rego(roleRego), Data: l.data(), Printed: l.printed, Team: l.team.Team}
	if l.layout.asOPA {
		source.Manifest, _ = l.manifest() // reviewLayout reports the error
	}
	return source
}

// testSource adds the tests, and the data that only they read.
func (l *loader) testSource() policy.Source {
	source := policy.Source{Rego: l.rego(roleRego, roleTest), Data: l.data()}
	source.Manifest, _ = l.manifest() // loading has warned of the error
	for _, file := range l.files.names() {
		inTests := roleOf(file) == roleTest && path.Base(file) == "data.json"
		if inTests || l.layout.leavesUnread(file) && l.onlyTestsRead(file) {
			l.addByFolder(source.Data, file, folderOf(file))
		}
	}
	return source
}

// rego returns the Rego files that have one of the roles.
func (l *loader) rego(roles ...role) map[string][]byte {
	sources := map[string][]byte{}
	for file := range l.files {
		if slices.Contains(roles, roleOf(file)) && strings.EqualFold(path.Ext(file), ".rego") {
			if text, ok := l.text(file); ok {
				l.refuseHiddenBreaks(file, text, hiddenInRego)
				sources[file] = text
			}
		}
	}
	return sources
}
