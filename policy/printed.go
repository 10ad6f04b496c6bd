package policy

import (
	"strings"

	"github.com/open-policy-agent/opa/v1/topdown/print"
)

// maxPrinted bounds what one test shows, since a print may stand in a loop.
const maxPrinted = 64 << 10

// Printed gathers the lines that calls of print write in a test.
type Printed struct {
	lines []string
	bytes int
}

// Print is how OPA hands over a line.
func (p *Printed) Print(_ print.Context, line string) error {
	room := maxPrinted - p.bytes
	if room < 0 {
		return nil
	}
	p.bytes += len(line) + 1
	if p.bytes > maxPrinted {
		line = strings.ToValidUTF8(line[:room], "") + "… (the rest is left out)"
	}
	p.lines = append(p.lines, line)
	return nil
}

// Take returns the lines so far, and forgets them.
func (p *Printed) Take() []string {
	lines := p.lines
	*p = Printed{}
	return lines
}
