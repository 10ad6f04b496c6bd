package yamltext

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// File is a YAML file as it was saved. It must be one that a bundle has read, which bounds its aliases.
type File struct {
	// text is in characters, because the parser counts columns in those.
	text       []rune
	lineStarts []int
	lineEnd    string
	encoding   encoding.Encoding
	documents  []*yaml.Node
}

// Parse reads a file in UTF-8, or in UTF-16 with a byte order mark.
func Parse(content []byte) (*File, error) {
	f := &File{encoding: encodingOf(content), lineEnd: "\n", lineStarts: []int{0}}
	text, err := f.encoding.NewDecoder().Bytes(content)
	if err != nil {
		return nil, err
	}
	if 2*bytes.Count(text, []byte("\r\n")) > bytes.Count(text, []byte("\n")) {
		f.lineEnd = "\r\n"
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, f.lineEnd...)
	}
	f.text = bytes.Runes(text)
	for i, r := range f.text {
		if isBreak(r) && (r != '\r' || f.text[i+1] != '\n') {
			f.lineStarts = append(f.lineStarts, i+1)
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return f, nil
		}
		if err != nil {
			return nil, err
		}
		f.documents = append(f.documents, document.Content[0])
	}
}

func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)
	}
	return unicode.UTF8
}

// Edit replaces a stretch of one File.
type Edit struct {
	start, end int
	text       string
}

// With gives the file after some edits, in its own encoding and with its own line ends.
func (f *File) With(edits []Edit) ([]byte, error) {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	done := 0
	for _, edit := range edits {
		if edit.start < done {
			return nil, errors.New("two changes fall on the same text")
		}
		out.WriteString(string(f.text[done:edit.start]))
		out.WriteString(strings.ReplaceAll(edit.text, "\n", f.lineEnd))
		done = edit.end
	}
	out.WriteString(string(f.text[done:]))
	return f.encoding.NewEncoder().Bytes([]byte(out.String()))
}

// Field is a key of a mapping, with its value.
type Field struct {
	file       *File
	key, value *yaml.Node
	// inFlow says that it stands between braces, and shared that an alias may repeat what holds it.
	inFlow bool
	shared bool
}

// Sections lists the top-level fields with a key, one for each document that has it.
func (f *File) Sections(key string) (sections []Field) {
	for _, document := range f.documents {
		for _, field := range (Field{file: f, value: document}).Fields() {
			if field.Key() == key {
				sections = append(sections, field)
			}
		}
	}
	return sections
}

// Key is the field's name.
func (f Field) Key() string { return f.key.Value }

// Fields lists those that are written in the field's value, if that is a mapping.
func (f Field) Fields() (fields []Field) {
	if f.value.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(f.value.Content, 2) {
		fields = append(fields, Field{file: f.file, key: pair[0], value: pair[1], inFlow: isFlow(f.value), shared: f.shared || f.value.Anchor != ""})
	}
	return fields
}

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

// Value is the field's value as decoded JSON, read as a bundle reads it.
func (f Field) Value() any { return valueOf(f.value) }

var number = regexp.MustCompile(`^-?\d[\d_]*(\.\d+)?([eE][-+]?\d+)?$`)

func valueOf(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.AliasNode:
		return valueOf(n.Alias)
	case n.Kind == yaml.MappingNode:
		return fieldsOf(n)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = valueOf(item)
		}
		return items
	case n.Style != 0:
		return n.Value
	case n.Value == "", n.Value == "~", strings.EqualFold(n.Value, "null"):
		return nil
	case strings.EqualFold(n.Value, "true"), strings.EqualFold(n.Value, "false"):
		return strings.EqualFold(n.Value, "true")
	case number.MatchString(n.Value):
		return json.Number(strings.ReplaceAll(n.Value, "_", ""))
	}
	return n.Value
}

func fieldsOf(mapping *yaml.Node) map[string]any {
	fields := map[string]any{}
	var merged []any
	for pair := range slices.Chunk(mapping.Content, 2) {
		value := valueOf(pair[1])
		list, isList := value.([]any)
		switch {
		case pair[0].Tag != "!!merge":
			fields[pair[0].Value] = value
		case isList:
			merged = list
		default:
			merged = []any{value}
		}
	}
	for _, source := range merged {
		others, _ := source.(map[string]any)
		for key, value := range others {
			if _, written := fields[key]; !written {
				fields[key] = value
			}
		}
	}
	return fields
}
