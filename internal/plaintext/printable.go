package plaintext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsControl includes the characters that reorder or break a line without showing.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable makes an agent's text one bounded line that cannot steer a terminal.
func Printable(text string, most int) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r) && IsControl(r):
			return ' '
		case IsControl(r):
			return utf8.RuneError
		}
		return r
	}, text)
	if utf8.RuneCountInString(text) > most {
		// Padding must not push what matters past the cut.
		text = strings.Join(strings.Fields(text), " ")
	}
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most-1]) + "…"
	}
	return text
}
