package bundle

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// What comes from a chat, a web page or a word processor can look right and be something else.

const noBreakSpace = "it holds a no-break space (U+00A0); type a plain space there"

// pastedNear looks for such a cause of a syntax error, around the line that the parser names.
func pastedNear(text []byte, near int) (line int, cause string) {
	for content := range strings.Lines(string(text)) {
		switch line++; {
		case line < near-1 || line > near+1:
		case strings.HasPrefix(content, "```"):
			return line, "it holds a Markdown fence; remove the lines with ```"
		case strings.HasPrefix(strings.TrimLeft(content, " "), "\t"):
			return line, "it is indented with a tab; use spaces"
		case strings.Contains(content, "\u00a0"):
			return line, noBreakSpace
		}
	}
	return 0, ""
}

// disguised says why an unquoted value is not the text that it seems to be. In a block list, it would block nobody.
func disguised(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	for _, r := range []rune{first, last} {
		if unicode.In(r, unicode.Zs, unicode.Cf) {
			return fmt.Sprintf("it begins or ends with the unseen character %U; remove that, or put the value in quotes", r)
		}
	}
	switch {
	case strings.ContainsRune("“„‘", first) && strings.ContainsRune("”“’", last):
		return "curly quotes would be part of the text; use straight ones"
	case strings.Contains(text, ":\u00a0") || strings.HasPrefix(text, "-\u00a0"):
		return noBreakSpace
	}
	return ""
}
