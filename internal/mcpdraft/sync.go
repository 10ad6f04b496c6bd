package mcpdraft

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/suggest"
)

// What may have become of a tool.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
	// Unrecorded is a tool that differs from the bundle, with no record to say which of the two has changed.
	Unrecorded = "unrecorded"
)

// ErrNoAction is wrapped by the error for a tool that cannot be added as asked.
var ErrNoAction = errors.New("--add takes a tool that the server lists and that has no action")

// Change is what has become of one tool.
type Change struct {
	Tool        string       `json:"tool"`
	Kind        string       `json:"kind"`
	Differences []Difference `json:"differences"`
	// Updates says what the sync does about it, and Conflicts what it leaves to the operator.
	Updates   []string `json:"updates"`
	Conflicts []string `json:"conflicts"`
	// Loosened holds the notes that are new.
	Loosened []string `json:"loosened"`
}

func (c *Change) updatef(format string, args ...any) {
	c.Updates = append(c.Updates, fmt.Sprintf(format, args...))
}

func (c *Change) conflictf(format string, args ...any) {
	c.Conflicts = append(c.Conflicts, fmt.Sprintf(format, args...))
}

// Update is the outcome of a sync.
type Update struct {
	// Changes is sorted by tool.
	Changes []*Change
	LeftOut []string
	// Files holds those of the bundle that are new or changed. With them, the bundle passes its check.
	Files bundle.Files
	// Record is nil if it stays as it is.
	Record []byte
}

// syncer is one sync.
type syncer struct {
	*Folder
	// last is nil if there is no record.
	last map[string]*drafted
	next map[string]*drafted

	changes   []*Change
	revisions []*revision
	additions []addition
}

// Sync compares the server's tools with the record, and merges what has changed into the bundle. It also drafts an
// action for each tool in add.
func (f *Folder) Sync(listed []*mcp.Tool, add []string) (*Update, error) {
	tools, leftOut, err := readTools(listed)
	if err != nil {
		return nil, err
	}
	s := &syncer{Folder: f, last: f.record.Targets[f.Name], next: newRecord(f.Name, tools).Targets[f.Name], changes: []*Change{}}
	for _, name := range add {
		if s.next[name] == nil || len(f.called[name]) > 0 {
			return nil, fmt.Errorf("%w, and not %q%s", ErrNoAction, name, suggest.Hint(name, s.withoutAction()))
		}
	}
	for _, t := range tools {
		s.compare(t, slices.Contains(add, t.name))
	}
	for _, name := range s.unlisted() {
		s.gone(name)
	}
	files, err := s.rewrite()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name string, content []byte) bool { return bytes.Equal(content, f.bundle.Files[name]) })
	slices.SortStableFunc(s.changes, func(a, b *Change) int { return strings.Compare(a.Tool, b.Tool) })
	update := &Update{Changes: s.changes, LeftOut: leftOut, Files: files}
	next := record{Version: recordVersion, Targets: maps.Clone(f.record.Targets)}
	next.Targets[f.Name] = s.next
	if encoded := next.encode(); !bytes.Equal(encoded, f.record.encode()) {
		update.Record = encoded
	}
	return update, nil
}

func (s *syncer) withoutAction() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.next)), func(name string) bool { return len(s.called[name]) > 0 })
}

// unlisted names the tools that the record or an action has, and the server does not.
func (s *syncer) unlisted() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.last)), maps.Keys(s.called))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return s.next[name] != nil })
}

func (s *syncer) report(tool, kind string, found []Difference) *Change {
	change := &Change{Tool: tool, Kind: kind, Differences: append([]Difference{}, found...), Updates: []string{}, Conflicts: []string{}, Loosened: []string{}}
	s.changes = append(s.changes, change)
	return change
}

// shown is all that is compared of a tool.
func (d *drafted) shown() object {
	shown := d.keys()
	shown["annotations"] = d.Annotations
	return shown
}

func (s *syncer) compare(t *tool, asked bool) {
	last := s.last[t.name]
	hasAction := len(s.called[t.name]) > 0
	switch {
	case asked, last == nil && s.last != nil && !hasAction:
		change := s.report(t.name, Added, differences("", object{}, t.keys()))
		change.Loosened = append(change.Loosened, t.Loosened...)
		s.additions = append(s.additions, addition{t, change})
	case last == nil && !hasAction:
		s.report(t.name, Unrecorded, differences("", object{}, t.keys())).conflictf("it has no action, and you may have removed that; to draft one, give --add")
	case last == nil || last.Params == nil:
		s.compareWithoutRecord(t)
	default:
		s.compareWithRecord(t, last)
	}
}

// compareWithoutRecord changes nothing, since any difference may be the operator's edit.
func (s *syncer) compareWithoutRecord(t *tool) {
	for _, action := range s.called[t.name] {
		written := object{}
		for key, value := range s.text.keys(action) {
			if slices.Contains([]string{"description", "params", "resource"}, key) {
				written[key] = value
			}
		}
		if found := differences("", written, t.keys()); len(found) > 0 {
			s.report(t.name, Unrecorded, found).conflictf("%s stays as you have it; to draft it anew, remove it and give --add", action)
		}
	}
}

func (s *syncer) compareWithRecord(t *tool, last *drafted) {
	found := differences("", last.shown(), t.shown())
	if len(found) == 0 && !last.Gone && slices.Equal(last.Loosened, t.Loosened) {
		return
	}
	change := s.report(t.name, Changed, found)
	change.Loosened = append(change.Loosened, without(t.Loosened, last.Loosened)...)
	if last.Gone {
		change.Kind = Added
	}
	if len(s.called[t.name]) == 0 {
		change.updatef("none, because you removed its action; to draft one, give --add")
	}
	for _, action := range s.called[t.name] {
		s.revise(change, action, last, &t.drafted)
	}
}

// revise plans the change to one action.
func (s *syncer) revise(change *Change, action string, last, now *drafted) {
	spec := s.bundle.Actions[action].Spec
	if spec.ReadOnly && last.claimsReadOnly() && !now.claimsReadOnly() {
		change.conflictf("%s is read_only, which the server no longer claims of the tool", action)
	}
	written := s.text.keys(action)
	if written == nil || fmt.Sprint(spec.Call.Request["arguments"]) != "params" {
		change.conflictf("%s stays as you have it, because it is not written as a draft is; see that its call still fits", action)
		return
	}
	var m merger
	merged := m.merge("", last.keys(), written, now.keys()).(object)
	for _, path := range m.conflicts {
		change.conflictf("%s keeps your %s, which the server changed too", action, path)
	}
	s.revisions = append(s.revisions, &revision{
		change: change, action: action, keys: merged,
		stale: without(last.comments(), now.comments()), fresh: without(now.comments(), last.comments()),
	})
}

// gone plans what becomes of a tool that the server no longer lists.
func (s *syncer) gone(name string) {
	last := s.last[name]
	if last == nil {
		last = &drafted{}
	}
	marked := *last
	marked.Gone = true
	s.next[name] = &marked
	if last.Gone {
		return
	}
	change := s.report(name, Removed, nil)
	for _, action := range s.called[name] {
		if s.asDrafted(action, &tool{name: name, drafted: *last}) {
			s.revisions = append(s.revisions, &revision{change: change, action: action})
			continue
		}
		change.conflictf("%s stays, because it may hold your edits; its calls will fail", action)
	}
}

// asDrafted reports that nothing would be lost with an action.
func (s *syncer) asDrafted(action string, t *tool) bool {
	if t.Params == nil || len(s.called[t.name]) > 1 || s.text.keys(action) == nil {
		return false
	}
	fresh, err := readDeclarations(bundle.Files{mainFile: []byte(actionsSection(t.write(action, s.Name, draftPolicy)))})
	ownComments := without(s.text.actions[action].Comments(), append(t.comments(), notASecret))
	return err == nil && same(fresh.keys(action), s.text.keys(action)) && len(ownComments) == 0
}

func without(texts, others []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(others, text) })
}
