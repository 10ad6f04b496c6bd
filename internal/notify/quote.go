package notify

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/plaintext"
)

const (
	// quoteWidth fits a phone. A line that the reader's program wraps would go on without its mark.
	quoteWidth = 36
	// maxQuoteRunes bounds one text. With 16 fields, a mail stays within some tens of kilobytes.
	maxQuoteRunes = 1000
)

var (
	// Mail programs make a link of anything like a host's name or an IP address, with or without a scheme.
	dotInName = regexp.MustCompile(`[.。．｡](\pL[\pL\pM-])`)
	ipAddress = regexp.MustCompile(`(\d\.\d+\.\d+)\.(\d)`)
	scheme    = regexp.MustCompile(`(?i):(//|\\)|\b(mailto|tel|sms|https?):`)

	repeatedQuotes = regexp.MustCompile(`''+`)
)

// inert makes a text one line in which a mail program finds no link, and nothing to decode.
func inert(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = plaintext.Printable(plaintext.Line(text), maxQuoteRunes)
	text = dotInName.ReplaceAllString(text, "[.]$1")
	text = ipAddress.ReplaceAllString(text, "$1[.]$2")
	text = scheme.ReplaceAllString(text, "$2[:]$1")
	// In a header, =?utf-8?b?...?= stands for any text at all.
	return strings.ReplaceAll(text, "=?", "= ?")
}

// withoutQuotes keeps a text from seeming to close the quotation marks around it.
func withoutQuotes(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Quotation_Mark, r) || strings.ContainsRune("″ʺ˝ˮ", r) {
			return '\''
		}
		return r
	}, text)
	return repeatedQuotes.ReplaceAllString(text, "'")
}

// quoted gives a text as short lines that each begin with a mark.
func quoted(text string) (lines []string) {
	var line []rune
	for word := range strings.FieldsSeq(inert(text)) {
		for piece := range slices.Chunk([]rune(word), quoteWidth) {
			if len(line)+len(piece) > quoteWidth {
				lines = appendQuoted(lines, line)
				line = nil
			}
			line = append(append(line, piece...), ' ')
		}
	}
	return appendQuoted(lines, line)
}

func appendQuoted(lines []string, line []rune) []string {
	if len(line) == 0 {
		return lines
	}
	return append(lines, "> "+strings.TrimSpace(string(line)))
}
