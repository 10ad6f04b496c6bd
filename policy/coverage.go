package policy

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/money"
)

// Coverage gathers which lines of a program have been evaluated.
type Coverage struct {
	cover   *cover.Cover
	modules map[string]*ast.Module
	units   money.Units
}

// FileCoverage counts the lines of one file that hold a rule's head or an expression.
type FileCoverage struct {
	File  string `json:"file"`
	Lines int    `json:"lines"`
	// Missed lists those with an expression that never ran, or with the head of a rule that never held.
	Missed []int `json:"missed"`
}

// Cover makes the program record what it evaluates from now on. It is for tests: it is slow, and must
// be called before the program is shared.
func (p *Program) Cover() *Coverage {
	c := &Coverage{cover.New(), p.compiler.Modules, p.units}
	p.tracers = []topdown.QueryTracer{c.cover}
	return c
}

// Files reports on each of the program's files, by name.
func (c *Coverage) Files() []FileCoverage {
	report := c.cover.Report(c.modules)
	files := []FileCoverage{}
	for _, name := range slices.Sorted(maps.Keys(c.modules)) {
		file := report.Files[name]
		files = append(files, FileCoverage{name, len(firstLines(slices.Concat(file.Covered, file.NotCovered))), firstLines(file.NotCovered)})
	}
	return files
}

func firstLines(ranges []cover.Range) []int {
	lines := make([]int, len(ranges))
	for i, r := range ranges {
		lines[i] = r.Start.Row
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
