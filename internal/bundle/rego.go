package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/policy"
)

// Cover makes the bundle record which lines of its Rego are evaluated. Such a bundle must not be served.
func (b *Bundle) Cover() *policy.Coverage { return b.program.Cover() }

// TestRego runs the bundle's Rego tests under the settings that decisions get. Its error is a Problems.
func (b *Bundle) TestRego(ctx context.Context, coverage *policy.Coverage) ([]policy.TestResult, error) {
	l := &loader{files: b.Files}
	results, problems := policy.Test(ctx, l.rego(roleRego, roleTest), l.data(), coverage)
	if l.addRego(problems); len(l.errors) > 0 {
		return nil, l.errors.sorted()
	}
	return results, nil
}

// ForOPA gives the bundle's Rego with its tests, and its data as one data.json: a folder that stock OPA reads as Remit does.
func (b *Bundle) ForOPA() (Files, error) {
	l := &loader{files: b.Files}
	files := Files(l.rego(roleRego, roleTest))
	data, err := json.Marshal(l.data())
	files["data.json"] = data
	if len(l.errors) > 0 {
		return nil, l.errors.sorted()
	}
	return files, err
}

// rego returns the Rego files that have one of the roles.
func (l *loader) rego(roles ...role) map[string][]byte {
	sources := map[string][]byte{}
	for file := range l.files {
		if slices.Contains(roles, roleOf(file)) && strings.EqualFold(path.Ext(file), ".rego") {
			if text, ok := l.text(file); ok {
				sources[file] = text
			}
		}
	}
	return sources
}

// data reads the data files: data/lists/blocked.json becomes data.lists.blocked.
func (l *loader) data() map[string]any {
	root := map[string]any{}
	// folders holds the objects made for folders, so that no file is written into another's.
	folders := map[string]map[string]any{"data": root}
	for _, file := range l.files.names() {
		if roleOf(file) != roleData {
			continue
		}
		steps := strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
		folder := root
		for i := 1; i < len(steps); i++ {
			name := path.Join(steps[:i+1]...)
			last := i == len(steps)-1
			if _, taken := folder[steps[i]]; taken && (last || folders[name] == nil) {
				l.fileError(file, 0, "another file already gives %s", strings.Join(steps[:i+1], "."))
				break
			} else if last {
				folder[steps[i]] = l.dataFile(file)
			} else if !taken {
				folders[name] = map[string]any{}
				folder[steps[i]] = folders[name]
			}
			folder = folders[name]
		}
	}
	return root
}

func (l *loader) dataFile(file string) any {
	if strings.EqualFold(path.Ext(file), ".json") {
		return l.jsonFile(file)
	}
	documents, ok := l.documents(file)
	if len(documents) == 1 {
		return l.anyValue(documents[0])
	}
	if ok {
		l.fileError(file, 0, "a data file holds one document, not %d; for an empty list, write []", len(documents))
	}
	return nil
}

func (l *loader) jsonFile(file string) any {
	text, ok := l.text(file)
	if !ok {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		l.fileError(file, 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), "this is not valid JSON: %v", syntax)
		return nil
	}
	value, err := action.Decode(text)
	if err != nil {
		l.fileError(file, 0, "%v", err)
	}
	return value
}
