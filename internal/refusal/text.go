package refusal

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on a request's text, in bytes, and on its lists.
const (
	MaxName   = 256
	MaxNote   = 4096
	MaxListed = 100
)

// CheckName refuses what could not be one line in a table or a log.
func CheckName(field, text string) error { return checkText(field, text, MaxName, "") }

// CheckNote is CheckName for text that may have several lines.
func CheckNote(field, text string) error { return checkText(field, text, MaxNote, "\t\r\n") }

// CheckLists checks lists of names, given by their field.
func CheckLists(lists map[string][]string) error {
	for field, list := range lists {
		if len(list) > MaxListed {
			return InvalidField(field, "it has %d entries and the limit is %d", len(list), MaxListed)
		}
		for _, name := range list {
			if err := CheckName(field, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkText(field, text string, limit int, allowed string) error {
	if len(text) > limit {
		return InvalidField(field, "it has %d bytes and the limit is %d", len(text), limit)
	}
	if !utf8.ValidString(text) {
		return InvalidField(field, "it is not valid UTF-8")
	}
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune(allowed, r) {
			return InvalidField(field, "it holds the control character %U", r)
		}
	}
	return nil
}
