// Package textsearch finds a text by parts of its words, in any case and with or without accents.
//
// Both the text and the query are folded. The text matches if it contains each word of the query. Its
// grams let an index pass over most texts that do not: a text has every gram of each word that it contains.
//
// Folded texts and grams are stored, so neither may change.
package textsearch

import (
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Words gives the folded words of a text.
func Words(text string) []string {
	folded := norm.NFKD.String(cases.Fold().String(norm.NFKD.String(text)))
	return strings.Fields(norm.NFC.String(strings.Map(plain, folded)))
}

// plain drops the accents of Latin, Greek and Cyrillic letters, and evens out what keyboards differ in.
func plain(r rune) rune {
	switch {
	case r >= 0x300 && r <= 0x36f, r == 0:
		return -1
	case r == '‘', r == '’':
		return '\''
	case r == 'ı':
		return 'i'
	}
	return r
}

// From here on are the scripts of East Asia, in which one character may be a name.
const firstWide = 0x2e80

// Grams gives a short hash for each piece of a text's words: every three characters in a row, every two
// letters, and every East Asian character.
func Grams(words []string) []int16 { return grams(words, true) }

// Needed gives grams that a text must have to match these words. It leaves out the pairs of letters of a
// longer word, which many texts have and which add nothing.
func Needed(words []string) []int16 { return grams(words, false) }

func grams(words []string, allPairs bool) []int16 {
	var hashes []int16
	add := func(runes []rune) { hashes = append(hashes, int16(crc32.ChecksumIEEE([]byte(string(runes)))>>17)) }
	for _, word := range words {
		runes := []rune(word)
		for i, r := range runes {
			if r >= firstWide {
				add(runes[i : i+1])
				continue
			}
			if i+3 <= len(runes) {
				add(runes[i : i+3])
			}
			if i+2 <= len(runes) && (allPairs || len(runes) == 2) && unicode.IsLetter(r) && unicode.IsLetter(runes[i+1]) {
				add(runes[i : i+2])
			}
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}
