package effort

import (
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"
)

// Pattern is the size of a compiled regular expression, which its text does not show: x{1000} is a
// thousand instructions, and \pL a table of several kilobytes.
type Pattern struct {
	Bytes        int64
	Instructions int64
	Groups       int64
}

const (
	bytesPerInstruction = 160
	bytesPerTable       = 24 << 10
)

// Pattern measures a regular expression without compiling it. One that is not valid, or too large to
// parse, has no instructions.
func (m *Meter) Pattern(text string) Pattern {
	tables := int64(strings.Count(text, `\p`) + strings.Count(text, `\P`))
	parsing := 256*int64(len(text)) + tables*bytesPerTable
	if !m.Hold(parsing) || !m.Step(parsing/1024) {
		return Pattern{}
	}
	defer m.Release(parsing)
	if known, ok := measured.Load(text); ok {
		return known.(Pattern)
	}
	p := measure(text, parsing)
	if len(text) <= longestRemembered {
		if remembered.Add(1)%mostRemembered == 0 {
			measured.Clear()
		}
		measured.Store(strings.Clone(text), p)
	}
	return p
}

// measured remembers short patterns, since most come again in every evaluation. A job is charged the
// same either way.
var (
	measured   sync.Map
	remembered atomic.Int64
)

const (
	longestRemembered = 512
	mostRemembered    = 2048
)

func measure(text string, parsing int64) Pattern {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return Pattern{Bytes: parsing}
	}
	instructions := instructionsOf(tree)
	return Pattern{Bytes: parsing + instructions*bytesPerInstruction, Instructions: instructions, Groups: int64(tree.MaxCap())}
}

// Steps is the work of matching a text of so many bytes. It errs low, since most matches end or skip early.
func (p Pattern) Steps(length int) int64 { return int64(length) * (8 + p.Instructions/16) / 1024 }

// instructionsOf cannot overflow, since the parser refuses nested repeats of more than a thousand.
func instructionsOf(tree *syntax.Regexp) int64 {
	n := int64(2)
	if tree.Op == syntax.OpLiteral {
		n = int64(len(tree.Rune))
	}
	for _, part := range tree.Sub {
		n += instructionsOf(part)
	}
	if tree.Op == syntax.OpRepeat {
		n *= int64(max(tree.Min, tree.Max, 1))
	}
	return n
}
