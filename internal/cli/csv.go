package cli

import (
	"encoding/csv"
	"regexp"
	"strings"
)

// formulaStart finds where a spreadsheet could begin a formula: at the start of a cell, or after a
// semicolon, at which many locales split a line whatever its commas and quotes say.
var formulaStart = regexp.MustCompile(`(^|;)([\s\p{Zs}"]*[=+\-@＝＋－＠])`)

// csv prints one record, on one line. No cell of it can become a formula.
func (p *printer) csv(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = formulaStart.ReplaceAllString(plain(cell), "$1'$2")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{safe}) // a Builder takes anything
	p.write(line.String())
}
