package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/policy"
)

// data reads the data files. data/lists/blocked.json becomes data.lists.blocked, and in OPA's layout so
// does lists/blocked/data.json.
func (l *loader) data() map[string]any {
	root := map[string]any{}
	// folders holds the objects made for folders, so that no file is written into another's.
	folders := map[string]map[string]any{"data": root}
	var byFolder []string
	for _, file := range l.files.names() {
		role := l.layout.role(file)
		if l.layout.asOPA && hasOPADataName(file) && (role == roleData || role == roleFolderData) {
			byFolder = append(byFolder, file)
		} else if role == roleData {
			l.addByName(folders, file)
		}
	}
	// OPA may be given the bundle, or only its data/. The Rego shows which it was written for.
	keepsData := len(byFolder) > 0 && l.dataPaths(roleRego).Under("data")
	for _, file := range byFolder {
		at := folderOf(file)
		if roleOf(file) == roleData {
			l.reviewName(file, at[1:], keepsData)
		}
		if roleOf(file) == roleData && !keepsData {
			at = at[1:]
		}
		l.addByFolder(root, file, at)
	}
	return root
}

func (l *loader) addByName(folders map[string]map[string]any, file string) {
	steps := strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
	folder := folders["data"]
	for i := 1; i < len(steps); i++ {
		name := path.Join(steps[:i+1]...)
		last := i == len(steps)-1
		_, taken := folder[steps[i]]
		switch {
		case taken && (last || folders[name] == nil):
			l.fileError(file, 0, "another file already gives %s", strings.Join(steps[:i+1], "."))
			return
		case last:
			folder[steps[i]] = l.dataFile(file)
		case !taken:
			folders[name] = map[string]any{}
			folder[steps[i]] = folders[name]
		}
		folder = folders[name]
	}
}

func (l *loader) addByFolder(root map[string]any, file string, at []string) {
	before := len(l.errors)
	tree := nested(at, l.dataFile(file))
	if len(l.errors) > before {
		return
	}
	if tree == nil {
		l.fileError(file, 0, "it must hold an object, since its keys become the names under data")
	} else if clash := mergeData(root, tree); clash != nil {
		l.fileError(file, 0, "another file already gives %s", policy.DataName(clash))
	}
	manifest, _ := l.manifest() // reviewLayout reports the error
	if outside := manifest.DataOutsideRoots(tree); outside != "" {
		l.fileWarning(file, "%s %s", outside, policy.NotInRoots)
	}
	if l.layout.dataYAML[file] && !l.dataPaths(roleRego).Reach(tree) && !l.dataPaths(roleTest).Reach(tree) {
		l.fileWarning(file, "it has no key such as grants or actions, so it is read as data, but no rule reads it")
	}
}

func folderOf(file string) []string {
	steps := strings.Split(file, "/")
	return steps[:len(steps)-1]
}

// nested is all of data if it held only this value, or nil if that would not be an object.
func nested(at []string, value any) map[string]any {
	for _, name := range slices.Backward(at) {
		value = map[string]any{name: value}
	}
	tree, _ := value.(map[string]any)
	return tree
}

// mergeData joins objects as OPA does. If both give anything else under one path, it returns that path.
func mergeData(into, from map[string]any) (clash []string) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		present, taken := into[name]
		if !taken {
			into[name] = from[name]
			continue
		}
		presentFields, presentIsObject := present.(map[string]any)
		fields, isObject := from[name].(map[string]any)
		if !presentIsObject || !isObject {
			return []string{name}
		}
		if inner := mergeData(presentFields, fields); inner != nil {
			return append([]string{name}, inner...)
		}
	}
	return nil
}

func (l *loader) dataFile(file string) any {
	read := l.yamlFile
	if isJSON(file) {
		read = l.jsonFile
	}
	value := read(file)
	huge := policy.HugeNumber(value)
	if huge == "" {
		return value
	}
	text, _ := l.text(file)
	line := lineAt(text, bytes.Index(text, []byte(huge)))
	l.object(Problem{file, line, fmt.Sprintf("written out, the number %.40s has more than %d digits; if it is text, put it in quotes", huge, policy.MaxDigits)})
	if l.stored {
		return value
	}
	return nil
}

func isJSON(file string) bool { return strings.EqualFold(path.Ext(file), ".json") }

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n"))
}

func (l *loader) yamlFile(file string) any {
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
	value, err := action.Decode(text)
	if err == nil {
		return value
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		l.fileError(file, lineAt(text, int(syntax.Offset)-1), "this is not valid JSON: %v", syntax)
	} else {
		l.fileError(file, 0, "%v", err)
	}
	return nil
}
