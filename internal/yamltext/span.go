package yamltext

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The parser says only where a value starts. These functions find where it ends, and what is comment.

func isBreak(r rune) bool { return strings.ContainsRune("\n\r\u0085\u2028\u2029", r) }
func isBlank(r rune) bool { return r == ' ' || r == '\t' }
func isSpace(r rune) bool { return isBlank(r) || isBreak(r) }

// skip moves past the characters that pass a test.
func (f *File) skip(at int, test func(rune) bool) int {
	for at < len(f.text) && test(f.text[at]) {
		at++
	}
	return at
}

// skipGap moves past spaces, line ends and comments.
func (f *File) skipGap(at int) int {
	at = f.skip(at, isSpace)
	for at < len(f.text) && f.text[at] == '#' {
		at = f.skip(f.endOfLine(at), isSpace)
	}
	return at
}

func (f *File) endOfLine(at int) int { return f.skip(at, func(r rune) bool { return !isBreak(r) }) }

func (f *File) startOfLine(at int) int {
	next, _ := slices.BinarySearch(f.lineStarts, at+1)
	return f.lineStarts[next-1]
}

func (f *File) nextLine(at int) int {
	next, _ := slices.BinarySearch(f.lineStarts, at+1)
	return f.lineStarts[min(next, len(f.lineStarts)-1)]
}

// indentAt is the run of blanks that begins a character's line.
func (f *File) indentAt(at int) string {
	start := f.startOfLine(at)
	return string(f.text[start:f.skip(start, isBlank)])
}

func (f *File) beginsLine(at int) bool { return f.skip(f.startOfLine(at), isBlank) == at }

func (f *File) start(n *yaml.Node) int {
	return min(f.lineStarts[min(n.Line, len(f.lineStarts))-1]+n.Column-1, len(f.text))
}

// body is where a value starts, after its tag and its anchor.
func (f *File) body(n *yaml.Node) int {
	at := f.start(n)
	for at < len(f.text) && (f.text[at] == '!' || f.text[at] == '&') {
		at = f.skipGap(f.skip(at, func(r rune) bool { return !isSpace(r) }))
	}
	return at
}

// end is just past the last character of a value.
func (f *File) end(n *yaml.Node) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return f.start(n) + len("*") + len(n.Value)
	case n.Kind != yaml.ScalarNode:
		return f.endOfCollection(n)
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return f.endOfQuoted(f.body(n))
	case isBlockText(n):
		return f.endOfText(f.endOfLine(f.body(n)), n.Value)
	case n.Value == "":
		return f.start(n)
	}
	return f.endOfText(f.body(n), n.Value)
}

func isBlockText(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func (f *File) endOfCollection(n *yaml.Node) int {
	if len(n.Content) == 0 {
		return f.skipGap(f.body(n)+1) + 1
	}
	at := f.end(n.Content[len(n.Content)-1])
	// In [a: b], the mapping has no braces of its own.
	if !isFlow(n) || n.Kind == yaml.MappingNode && f.start(n) == f.start(n.Content[0]) {
		return at
	}
	return f.skipGap(f.afterComma(at)) + 1
}

// afterComma moves past the comma that follows an item of a flow, if one does.
func (f *File) afterComma(at int) int {
	next := f.skipGap(at)
	if next < len(f.text) && f.text[next] == ',' {
		return next + 1
	}
	return at
}

func (f *File) endOfQuoted(at int) int {
	quote := f.text[at]
	for at++; at < len(f.text)-1; at++ {
		switch r := f.text[at]; {
		case quote == '"' && r == '\\', quote == '\'' && r == quote && f.text[at+1] == quote:
			at++
		case r == quote:
			return at + 1
		}
	}
	return at
}

// endOfText is for the styles that have no escapes, in which a text and its spelling differ only in spaces.
func (f *File) endOfText(at int, text string) int {
	for _, r := range text {
		if !isSpace(r) {
			at = min(f.skip(at, isSpace)+1, len(f.text))
		}
	}
	return at
}

// comments finds where each comment between a field's key and the end of its value starts.
func (f Field) comments() (starts []int) {
	file := f.file
	at := file.end(f.key)
	lookUpTo := func(limit int) {
		for ; at < limit; at++ {
			if file.text[at] == '#' {
				starts = append(starts, at)
				at = file.endOfLine(at)
			}
		}
	}
	walk(f.value, func(n *yaml.Node) {
		if n.Kind != yaml.ScalarNode {
			return
		}
		lookUpTo(file.start(n))
		if isBlockText(n) {
			lookUpTo(file.endOfLine(file.body(n)))
		}
		at = max(at, file.end(n))
	})
	lookUpTo(file.end(f.value))
	return starts
}

func (f *File) restOfLine(at int) string {
	return strings.TrimSpace(string(f.text[at:f.endOfLine(at)]))
}

// Comments lists the comments inside a field and at the end of its last line, each with its #.
func (f Field) Comments() (comments []string) {
	for _, at := range f.comments() {
		comments = append(comments, f.file.restOfLine(at))
	}
	if last := f.file.restOfLine(f.file.end(f.value)); strings.HasPrefix(last, "#") {
		comments = append(comments, last)
	}
	return comments
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}
