package bundle

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxExpanded bounds all YAML once its aliases are expanded, counting nodeCost for each value besides its text.
	maxExpanded = 48 << 20
	nodeCost    = 32
	maxNesting  = 64
	// maxMarks bounds a file before it is parsed, since the parser builds all of its tree at once.
	maxMarks = 1_400_000
)

// marksIn counts the characters that can begin a value, which is about the number of values.
func marksIn(text []byte) (marks int) {
	for _, mark := range []string{"\n", ":", ",", "[", "{", "- "} {
		marks += bytes.Count(text, []byte(mark))
	}
	return marks
}

// asUTF8 drops a byte order mark, and decodes the UTF-16 that one announces.
func asUTF8(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}

// text is a file as UTF-8 with no byte order mark and with plain line ends.
func (l *loader) text(file string) ([]byte, bool) {
	text, err := asUTF8(l.files[file])
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	line := 0
	for content := range bytes.Lines(text) {
		if line++; err != nil || !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			l.fileError(file, line, "this is not UTF-8 text; save the file as UTF-8")
			return nil, false
		}
	}
	return text, true
}

// documents parses a file, and leaves out its empty documents.
func (l *loader) documents(file string) (documents []*node, ok bool) {
	text, ok := l.text(file)
	if !ok {
		return nil, false
	}
	// Release 1 took any file up to MaxFileBytes.
	if len(text) > MaxFileBytes && marksIn(text) > maxMarks {
		l.fileError(file, 0, "it holds more values than Remit reads from YAML, which is about 50,000 rows of 12 fields; save it as JSON")
		return nil, false
	}
	l.refuseHiddenBreaks(file, text, hiddenInYAML)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, true
		} else if err != nil {
			l.syntaxError(file, text, err)
			return nil, false
		}
		root := &node{file: file, line: document.Content[0].Line}
		if !l.build(root, document.Content[0], 0) {
			l.fileError(file, 0, "with its aliases expanded, the YAML is larger than %d MiB or deeper than %d levels", maxExpanded>>20, maxNesting)
			return nil, false
		}
		if !root.null() {
			documents = append(documents, root)
		}
	}
}

var syntaxMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (l *loader) syntaxError(file string, text []byte, err error) {
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if at, cause := pastedNear(text, line); cause != "" {
		l.fileError(file, at, "this is not valid YAML: %s", cause)
		return
	}
	l.fileError(file, line, "this is not valid YAML here or just below: %s (indent with spaces; put single quotes "+
		`around a value that begins with *, ", [ or {, or that holds ": ")`, parts[2])
}

// build fills n from source. It returns false once a limit is passed.
func (l *loader) build(n *node, source *yaml.Node, depth int) bool {
	l.expanded += nodeCost + len(source.Value)
	if l.expanded > maxExpanded || depth > maxNesting {
		return false
	}
	if source.Kind == yaml.AliasNode {
		return l.build(n, source.Alias, depth+1)
	}
	n.anchored = source.Anchor != "" || n.parent != nil && n.parent.anchored
	content := source.Content
	if !n.anchored {
		// Nothing reads it again, and a large table would otherwise be in memory twice.
		source.Content = nil
	}
	n.kind = source.Kind
	n.text = source.Value
	n.style = source.Style &^ yaml.FlowStyle
	if source.Style&yaml.TaggedStyle != 0 && source.Tag != "!!str" {
		l.unreadable(n, "the YAML tag %s is not supported; put the value in quotes", source.Tag)
	}
	if cause := disguised(n.text); cause != "" && n.plain() {
		l.unreadable(n, "%s", cause)
	}
	if source.Kind == yaml.MappingNode {
		return l.buildMapping(n, content, depth)
	}
	for i, item := range content {
		child := &node{name: strconv.Itoa(i), parent: n, file: n.file, line: item.Line}
		n.children = append(n.children, child)
		if !l.build(child, item, depth+1) {
			return false
		}
	}
	return true
}

func (l *loader) buildMapping(n *node, content []*yaml.Node, depth int) bool {
	seen := map[string]*node{}
	var merged []*node
	for pair := range slices.Chunk(content, 2) {
		key := pair[0]
		child := &node{name: key.Value, parent: n, file: n.file, line: key.Line}
		l.expanded += len(key.Value)
		if !l.build(child, pair[1], depth+1) {
			return false
		}
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			l.unreadable(n, "a key must be text; if this is an expression or a path, put it in single quotes")
		case key.Style == 0 && disguised(key.Value) != "":
			l.unreadable(child, "%s", disguised(key.Value))
		case first != nil:
			l.errorf(child, "this key is repeated; the first is on line %d", first.line)
		case key.Tag == "!!merge":
			seen[key.Value] = child
			merged = l.mergedBy(child)
		case len(key.Value) == 3 && strings.Trim(key.Value, "0123456789") == "" && child.null():
			l.unreadable(n, "a comma has split a number; write it without separators, or as 1_000")
		default:
			seen[key.Value] = child
			n.children = append(n.children, child)
		}
	}
	for _, child := range merged {
		if seen[child.name] == nil {
			child.parent = n
			seen[child.name] = child
			n.children = append(n.children, child)
		}
	}
	return true
}

// mergedBy returns the entries that a << key brings in, those that win first.
func (l *loader) mergedBy(merge *node) (entries []*node) {
	sources := []*node{merge}
	if merge.kind == yaml.SequenceNode {
		sources = merge.children
	}
	for _, source := range sources {
		if source.kind != yaml.MappingNode {
			l.errorf(merge, "only a mapping can be merged")
			continue
		}
		entries = append(entries, source.children...)
	}
	return entries
}
