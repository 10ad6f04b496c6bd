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

// Words gives the folded words of a query.
func Words(text string) []string {
	// Marks that stand alone go first, since they would decompose into a space.
	folded := norm.NFKD.String(cases.Fold().String(norm.NFKD.String(strings.Map(plain, text))))
	return strings.Fields(norm.NFC.String(letters.Replace(strings.Map(plain, folded))))
}

// numberDigits is how many digits make a text a number, such as that of an account, which people write with or without spaces.
const numberDigits = 8

// Indexed gives the folded words under which a text is found.
func Indexed(text string) []string {
	words := Words(text)
	joined := strings.Join(words, "")
	digits := len(joined) - len(strings.Map(dropDigit, joined))
	if len(words) > 1 && digits >= numberDigits {
		return append(words, joined)
	}
	return words
}

func dropDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

// letters are those that Unicode does not take apart, as people type them who lack the key.
var letters = strings.NewReplacer("ı", "i", "ł", "l", "ø", "o", "đ", "d", "ð", "d", "ħ", "h", "þ", "th", "æ", "ae", "œ", "oe", "ي", "ی", "ك", "ک")

// plain drops accents and optional vowel marks, quotes, and whatever cannot be seen. All dashes become one.
func plain(r rune) rune {
	const accents, lastOptionalMark = 0x300, 0x6ff // from there to Arabic; later scripts need their marks
	switch {
	case unicode.IsSpace(r):
		return ' '
	case r >= accents && r <= lastOptionalMark && unicode.Is(unicode.Mn, r):
		return -1
	case unicode.Is(unicode.Quotation_Mark, r), strings.ContainsRune("´`ʼ\uFFFD", r):
		return -1
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
		return -1
	case unicode.Is(unicode.Dash, r):
		return '-'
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
