package bundle

import (
	"bytes"
	"slices"
)

// Cost is about how much memory the files take once compiled. While they are compiled it is some four times that.
func (f Files) Cost() int {
	const itemCost = 170
	cost := 0
	for _, content := range f {
		cost += 2*len(content) + itemCost*items(content)
	}
	return cost
}

// items is about how many values a file holds. Each follows a comma or a bracket, or else has a line to itself.
func items(content []byte) (count int) {
	for line := range bytes.Lines(content) {
		count += max(1, bytes.Count(line, []byte(","))+bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")))
	}
	return count
}

// CostBeside is Cost for the parts that none of the earlier bundles holds.
func (f Files) CostBeside(earlier ...*Bundle) (cost int) {
	if !slices.ContainsFunc(earlier, func(b *Bundle) bool { return b.root != nil }) {
		return f.Cost()
	}
	for team, files := range f.split() {
		if !holds(earlier, team, files.Digest()) {
			cost += files.Cost()
		}
	}
	return cost
}

func holds(bundles []*Bundle, team, digest string) bool {
	return slices.ContainsFunc(bundles, func(b *Bundle) bool { return b.root != nil && b.Parts[team] == digest })
}
