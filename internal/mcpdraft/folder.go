package mcpdraft

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/yamltext"
)

// Folder is a bundle with its record, and one of its MCP targets.
type Folder struct {
	// Name is the target's.
	Name   string
	Target *mcpconn.Target

	bundle *bundle.Bundle
	record *record
	text   *declarations
	// called lists the actions that call each of the target's tools, whatever they are named.
	called map[string][]string
}

// Open prepares a checked bundle for a sync. The record is nil if there is none, and the target may be "".
func Open(b *bundle.Bundle, recordFile []byte, target string) (*Folder, error) {
	r, err := readRecord(recordFile)
	if err != nil {
		return nil, err
	}
	target, err = r.chooseTarget(b, target)
	if err != nil {
		return nil, err
	}
	text, err := readDeclarations(b.Files)
	if err != nil {
		return nil, err
	}
	f := &Folder{Name: target, Target: b.Targets[target].Kind.(*mcpconn.Target), bundle: b, record: r, text: text, called: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(b.Actions)) {
		if a := b.Actions[name]; a.Target == target {
			tool, _ := a.Spec.Call.Request["tool"].(string)
			f.called[tool] = append(f.called[tool], name)
		}
	}
	r.followRename(b, target, f.called)
	return f, nil
}

// declarations is the YAML of a bundle as it was typed.
type declarations struct {
	files   map[string]*yamltext.File
	actions map[string]declaredAction
}

type declaredAction struct {
	yamltext.Field
	file string
}

func readDeclarations(files bundle.Files) (*declarations, error) {
	d := &declarations{files: map[string]*yamltext.File{}, actions: map[string]declaredAction{}}
	for name, content := range files {
		isYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
		if !isYAML || strings.HasPrefix(name, "tests/") || strings.HasPrefix(name, "data/") {
			continue
		}
		file, err := yamltext.Parse(content)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		d.files[name] = file
		for _, section := range file.Sections("actions") {
			for _, field := range section.Fields() {
				d.actions[field.Key()] = declaredAction{field, name}
			}
		}
	}
	return d, nil
}

// keys is nil for an action that is not written under its own name, but comes through a YAML merge.
func (d *declarations) keys(action string) object {
	declared, found := d.actions[action]
	if !found {
		return nil
	}
	keys, _ := declared.Value().(object)
	return keys
}

// applyTo writes edits into the files that were read.
func (d *declarations) applyTo(files bundle.Files, edits map[string][]yamltext.Edit) (err error) {
	for name, list := range edits {
		if len(list) == 0 {
			continue
		}
		files[name], err = d.files[name].With(list)
		if err != nil {
			return fmt.Errorf("changing %s: %w", name, err)
		}
	}
	return nil
}
