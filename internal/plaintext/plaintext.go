// Package plaintext keeps users' text from acting on the terminal, page or spreadsheet that shows it.
package plaintext

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Hidden reports whether a character draws nothing, or changes how others are drawn.
func Hidden(r rune) bool {
	return !unicode.IsGraphic(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Escape writes each hidden character as escape does.
func Escape(text string, escape func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if Hidden(r) {
			out.WriteString(escape(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line writes each hidden character, line breaks included, as a Go escape.
func Line(text string) string {
	return Escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// formulaStart finds where a spreadsheet could begin a formula: at the start of a cell, or after a
// semicolon, at which many locales split a line whatever its commas and quotes say.
var formulaStart = regexp.MustCompile(`(^|;)([\s\p{Zs}"]*[=+\-@＝＋－＠])`)

// CSV is one record, on one line. No cell of it can become a formula.
func CSV(cells ...string) string {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = formulaStart.ReplaceAllString(Line(cell), "$1'$2")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{safe}) // a Builder takes anything
	return line.String()
}
