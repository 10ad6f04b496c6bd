package bundle

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode"
)

// Editors and parsers disagree on which characters end a line. What a reviewer sees as a rule can then be
// the rest of a comment, or the other way round.

// hiddenBreak is such a character.
type hiddenBreak struct {
	character rune
	// inComments says that it does no harm before a line's first #, where it is in a string or does not parse.
	inComments bool
}

var (
	// In Rego, only LF ends a comment.
	hiddenInRego = []hiddenBreak{{'\r', false}, {'\v', true}, {'\f', true}, {'\u0085', true}, {'\u2028', true}, {'\u2029', true}}
	// YAML takes CR for a line end, as editors do. It takes these for one too, but hands some on to the Rego in an expression.
	hiddenInYAML = []hiddenBreak{{'\u0085', false}, {'\u2028', false}, {'\u2029', false}}

	loneCR = regexp.MustCompile(`\r([^\n])`)
)

// refuseHiddenBreaks objects to the first that has more text after it on its line.
func (l *loader) refuseHiddenBreaks(file string, text []byte, breaks []hiddenBreak) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		line = bytes.TrimRightFunc(line, unicode.IsSpace)
		_, comment, _ := bytes.Cut(line, []byte("#"))
		for _, b := range breaks {
			if bytes.ContainsRune(comment, b.character) || !b.inComments && bytes.ContainsRune(line, b.character) {
				l.object(Problem{file, number, b.explain()})
				return
			}
		}
	}
}

func (b hiddenBreak) explain() string {
	if b.character == '\r' {
		return "a line ends with CR alone, which does not end a comment in Rego, so the rules after one would be lost; save the file with LF or CRLF line ends"
	}
	return fmt.Sprintf("it holds %U, which some programs take for a line end and others do not, so a comment could hide what follows; "+
		`use a plain line end, or write \u%04x inside double quotes`, b.character, b.character)
}
