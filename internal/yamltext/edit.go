package yamltext

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/canonical"
)

var (
	errShared = errors.New("a YAML anchor shares that text with other places")
	errFlow   = errors.New("it is written between braces")
)

// Equal reports whether two decoded values say the same.
func Equal(a, b any) bool { return bytes.Equal(canonical.Encode(a), canonical.Encode(b)) }

// Set gives the smallest edits after which a field has a value, in which every text is verbatim. No comment is lost.
func (f Field) Set(value any) ([]Edit, error) {
	old := f.Value()
	if Equal(old, value) {
		return nil, nil
	}
	if f.shared || f.value.Anchor != "" {
		return nil, errShared
	}
	wanted, _ := value.(map[string]any)
	staysInPart := slices.ContainsFunc(f.Fields(), func(field Field) bool {
		_, stays := wanted[field.Key()]
		return stays
	})
	if staysInPart {
		return f.setFields(old.(map[string]any), wanted)
	}
	if f.holdsAnchor() {
		return nil, errShared
	}
	start := f.file.start(f.key)
	indent := f.file.indentAt(start)
	text := f.write(indent, f.Key(), value)
	for _, at := range slices.Backward(f.comments()) {
		text = f.file.restOfLine(at) + "\n" + indent + text
	}
	if f.inFlow && len(f.comments()) > 0 {
		text = " " + text // a comment needs a space before it
	}
	return []Edit{{start, f.file.end(f.value), text}}, nil
}

// write spells a field in the style of this one's mapping, with nothing before or after it.
func (f Field) write(indent, key string, value any) string {
	if f.inFlow {
		return quote(key) + ": " + Flow(Verbatim(value))
	}
	return strings.TrimSpace(Entry(indent, key, Verbatim(value)))
}

func (f Field) holdsAnchor() (found bool) {
	walk(f.value, func(n *yaml.Node) { found = found || n.Anchor != "" })
	return found
}

// setFields changes a mapping field by field. At least one of them stays.
func (f Field) setFields(old, wanted map[string]any) (edits []Edit, err error) {
	var lastKept *Field
	var previous Field
	written := map[string]bool{}
	for _, field := range f.Fields() {
		written[field.Key()] = true
		value, stays := wanted[field.Key()]
		var more []Edit
		switch {
		case field.key.Tag == "!!merge":
			lastKept = &field
		case stays:
			lastKept = &field
			more, err = field.Set(value)
		case field.holdsAnchor():
			err = errShared
		case !field.inFlow:
			more = []Edit{field.cutLines(field.Comments())}
		case lastKept == nil:
			more = field.cutFromFlow(field)
		default:
			more = field.cutFromFlow(previous)
		}
		if err != nil {
			return nil, err
		}
		edits = append(edits, more...)
		previous = field
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		was, merged := old[key]
		if !written[key] && (!merged || !Equal(was, wanted[key])) {
			edits = append(edits, lastKept.addAfter(key, wanted[key]))
		}
	}
	return edits, nil
}

// cutLines removes the lines of a field that is not in a flow, and leaves some comments in their place.
func (f Field) cutLines(comments []string) Edit {
	start := f.file.start(f.key)
	edit := Edit{start: f.file.startOfLine(start), end: f.file.nextLine(f.file.end(f.value))}
	for _, comment := range comments {
		edit.text += f.file.indentAt(start) + comment + "\n"
	}
	return edit
}

// cutFromFlow removes a field, and the comma that follows either it or the field before it.
func (f Field) cutFromFlow(withComma Field) []Edit {
	file := f.file
	comma := file.afterComma(file.end(withComma.value))
	field := Edit{start: file.start(f.key), end: file.end(f.value)}
	indent := file.indentAt(field.start)
	for _, at := range f.comments() {
		field.text += " " + file.restOfLine(at) + "\n" + indent
	}
	gap := file.skip(comma, isBlank)
	if file.text[gap] == '#' {
		gap = comma
	}
	return []Edit{field, {start: comma - 1, end: gap}}
}

func (f Field) addAfter(key string, value any) Edit {
	if f.inFlow {
		at := f.file.end(f.value)
		return Edit{at, at, ", " + f.write("", key, value)}
	}
	indent := f.file.indentAt(f.file.start(f.key))
	at := f.file.nextLine(f.file.end(f.value))
	return Edit{at, at, indent + f.write(indent, key, value) + "\n"}
}

// Remove gives the edit that takes a field away, with its comments and the empty line before it.
func (f Field) Remove() (Edit, error) {
	switch {
	case f.shared || f.holdsAnchor():
		return Edit{}, errShared
	case f.inFlow:
		return Edit{}, errFlow
	}
	edit := f.cutLines(nil)
	if before := f.file.startOfLine(max(edit.start-1, 0)); f.file.restOfLine(before) == "" {
		edit.start = before
	}
	return edit, nil
}

// Append gives the edit that ends a field's mapping with some lines, which are written without indentation.
func (f Field) Append(lines string) (Edit, error) {
	fields := f.Fields()
	switch {
	case len(fields) == 0 || fields[0].inFlow:
		return Edit{}, errFlow
	case fields[0].shared:
		return Edit{}, errShared
	}
	file := f.file
	indent := file.indentAt(file.start(fields[0].key))
	at := file.nextLine(file.end(f.value))
	// A comment that is indented further belongs to the last field.
	for strings.HasPrefix(file.restOfLine(at), "#") && len(file.indentAt(at)) > len(indent) {
		at = file.nextLine(at)
	}
	return Edit{at, at, Indent(indent, lines)}, nil
}

// Indent moves each line that is not empty to the right.
func Indent(indent, lines string) string {
	var out strings.Builder
	for line := range strings.Lines(lines) {
		if line != "\n" {
			out.WriteString(indent)
		}
		out.WriteString(line)
	}
	return out.String()
}

// Recomment gives the edits that take stale comments out of a field, and write fresh ones above one of its keys.
// Each comment is one line with its #. Where that key does not begin a line, none is written.
func (f Field) Recomment(above string, stale, fresh []string) (edits []Edit) {
	file := f.file
	for _, at := range f.comments() {
		if file.beginsLine(at) && slices.Contains(stale, file.restOfLine(at)) {
			edits = append(edits, Edit{start: file.startOfLine(at), end: file.nextLine(at)})
		}
	}
	for _, field := range f.Fields() {
		at := file.start(field.key)
		if field.Key() == above && len(fresh) > 0 && file.beginsLine(at) {
			line := file.startOfLine(at)
			edits = append(edits, Edit{line, line, Indent(file.indentAt(at), strings.Join(fresh, "\n")+"\n")})
		}
	}
	return edits
}

// EndLine gives the edit that adds a comment to a line, counted from 1.
func (f *File) EndLine(line int, comment string) Edit {
	at := f.endOfLine(f.lineStarts[line-1])
	return Edit{at, at, "  " + comment}
}
