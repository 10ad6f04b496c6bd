package policy

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/effort"
)

// rewriting takes up to so many bytes for each byte of text.
func rewriting(factor int64) estimator {
	return func(c call) cost { return cost{bytes: 2*bytesPerScalar + factor*c.length(0)} }
}

// parsing gives a small value, and may split or quote its text on the way.
func parsing(c call) cost { return cost{bytes: 1024 + 16*c.size(c.operands...).text} }

// inZone refuses a name such as Europe/./Paris. OPA keeps every zone that it has loaded, for good and by
// name, and there is no end of such names.
func inZone(c call) cost {
	total := parsing(c)
	for _, operand := range c.operands {
		if zone := zoneOf(operand); zone != "" && path.Clean(zone) != zone {
			total.refusal = fmt.Errorf("unknown time zone %q", zone)
		}
	}
	return total
}

func occurrences(text, part string) int64 { return int64(strings.Count(text, part)) }

// bytesPerPiece is for each string of a list that is made, and then copied by ownStrings.
const bytesPerPiece = 2 * (bytesPerScalar + bytesPerItem)

func splitting(c call) cost {
	return cost{bytes: bytesPerArray + c.length(0) + bytesPerPiece*(1+occurrences(c.text(0), c.text(1)))}
}

// indexing finds occurrences that overlap, too.
func indexing(c call) cost {
	text, part := c.text(0), c.text(1)
	starts := occurrences(text, part[:min(len(part), 1)])
	return cost{bytes: bytesPerArray + 4*(c.length(0)+c.length(1)) + starts*bytesPerPiece, steps: times(starts, c.length(1)) / bytesPerStep}
}

func decodingQuery(c call) cost {
	return cost{bytes: 4*c.length(0) + 3*bytesPerTable*(1+occurrences(c.text(0), "&"))}
}

// encodingQuery repeats a key for each of its values.
func encodingQuery(c call) cost {
	s := c.size(c.operands[0])
	text := s.text
	if object, ok := c.operands[0].Value.(ast.Object); ok {
		object.Foreach(func(key, values *ast.Term) { text += times(textOf(key.Value), lengthOf(values.Value)) })
	}
	return cost{bytes: s.bytes + 8*text}
}

func joiningTexts(c call) cost {
	parts := c.size(c.operands[1])
	return cost{bytes: 2 * (parts.bytes + times(parts.nodes, c.length(0)))}
}

func replacing(c call) cost {
	return cost{bytes: 2 * (bytesPerScalar + c.length(0) + times(occurrences(c.text(0), c.text(1)), c.length(2)))}
}

func replacingMany(c call) cost {
	text := c.text(1)
	table := c.size(c.operands[0])
	var added int64
	if pairs, ok := c.operands[0].Value.(ast.Object); ok {
		pairs.Until(func(key, value *ast.Term) bool {
			old, _ := key.Value.(ast.String)
			// Another pair's match can shift where this one is found, which at most doubles the count.
			added += times(2*occurrences(text, string(old)), textOf(value.Value))
			return !c.meter.Step(c.length(1) / (8 * bytesPerStep))
		})
	}
	return cost{bytes: 8<<10 + 8*table.bytes + 2*(c.length(1)+added)}
}

// written is the most bytes that a value takes as text: an escape has six for one.
func written(s size) int64 { return 6*s.text + 8*s.nodes }

func interpolating(c call) cost {
	s := c.size(c.operands[0])
	return cost{bytes: s.bytes + written(s)}
}

// verbs finds what stands between a % and its letter.
var verbs = regexp.MustCompile(`%[^a-zA-Z%]+`)

var widths = regexp.MustCompile(`\d+|\*`)

// fmt takes no width that is larger.
const maxWidth = 10_000_000

// formatting counts widths, and that %[1]s can give one value many times.
func formatting(c call) cost {
	format := c.text(0)
	values := c.size(c.operands[1])
	bytes := 2*c.length(0) + 32*occurrences(format, "%") + values.bytes + times(written(values), 1+occurrences(format, "["))
	if bytes > effort.MaxBytes || !strings.ContainsAny(format, "0123456789*") {
		return cost{bytes: bytes}
	}
	verbs.ReplaceAllStringFunc(format, func(verb string) string {
		for _, text := range widths.FindAllString(verb, -1) {
			width, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				width = c.largestNumber(c.operands[1])
			}
			bytes += 2 * min(width, maxWidth)
		}
		return ""
	})
	return cost{bytes: bytes, steps: c.length(0) / 16}
}

func (c call) largestNumber(list *ast.Term) (largest int64) {
	c.each(list, func(item *ast.Term) {
		number, _ := item.Value.(ast.Number)
		n, _ := number.Int64()
		largest = max(largest, n, -n)
	})
	return largest
}

// marshalling may begin a line for each part, with a prefix and an indent for each level.
func marshalling(c call) cost {
	s := c.size(c.operands[0])
	bytes := s.bytes + 2*written(s)
	if len(c.operands) > 1 {
		bytes += times(4*s.nodes, times(s.depth, 1+c.size(c.operands[1]).text))
	}
	return cost{bytes: 256 + bytes, steps: s.nodes}
}

func unmarshalling(c call) cost {
	text := c.text(0)
	parts := 1 + occurrences(text, ",") + occurrences(text, ":")
	shells := occurrences(text, "{")*bytesPerTable + occurrences(text, "[")*bytesPerArray
	return cost{bytes: 1024 + 4*c.length(0) + 2*(shells+parts*(bytesPerScalar+bytesPerItem)), steps: parts}
}

// searchingWith is the cost of running a regular expression over a text.
func (c call) searchingWith(pattern, text string) (effort.Pattern, cost) {
	p := c.pattern(pattern, c.meter.Pattern)
	return p, cost{steps: p.Steps(len(text)), compiles: p.Bytes > largePattern}
}

func matching(c call) cost {
	_, total := c.searchingWith(c.text(0), c.text(len(c.operands)-1))
	return total
}

// matchingTemplate always goes through OPA's cache, so it takes no pattern that is very large.
func matchingTemplate(c call) cost {
	template := c.text(0)
	opening := c.text(2)
	closing := c.text(3)
	if len(opening) != 1 || len(closing) != 1 {
		return cost{}
	}
	var pattern strings.Builder
	depth := 0
	for i := range len(template) {
		letter := template[i : i+1]
		switch {
		case letter == opening && depth == 0:
			depth++
			letter = "("
		case letter == opening:
			depth++
		case letter == closing && depth == 1:
			depth--
			letter = ")"
		case letter == closing:
			depth--
		case depth == 0:
			letter = regexp.QuoteMeta(letter)
		}
		pattern.WriteString(letter)
	}
	p, total := c.searchingWith(pattern.String(), c.text(1))
	if p.Bytes > 4*largePattern {
		total.bytes = tooMuch
	}
	return total
}

// fewMatches is the most bytes that are taken as they are for a list of matches. Above it, they are counted.
const fewMatches = 64 << 10

// withMatches adds what is taken for each match, and for each of the pattern's groups in it.
func (c call) withMatches(pattern, text string, perMatch int64) cost {
	p, total := c.searchingWith(pattern, text)
	perMatch += (1 + p.Groups) * bytesPerPiece
	// While it searches, each instruction may hold a place for each group.
	total.bytes = times(p.Instructions, 32*p.Groups) + times(int64(len(text)), 2+p.Groups)
	matches := int64(len(text)) + 1
	if times(matches, perMatch) > fewMatches && c.meter.Hold(total.bytes) && c.meter.Step(total.steps+p.Bytes/bytesPerStep) {
		matches = countMatches(pattern, text)
		c.meter.Release(total.bytes)
	}
	total.bytes += times(matches+1, perMatch)
	return total
}

func countMatches(pattern, text string) (matches int64) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return 0
	}
	compiled.ReplaceAllStringFunc(text, func(string) string {
		matches++
		return ""
	})
	return matches
}

func finding(c call) cost { return c.withMatches(c.text(0), c.text(1), bytesPerArray) }

// replacingMatches knows that matches do not overlap, so each $1 adds at most the whole text.
func replacingMatches(c call) cost {
	total := c.withMatches(c.text(1), c.text(0), 3*c.length(2))
	total.bytes += times(3*occurrences(c.text(2), "$"), c.length(0))
	return total
}

// translatingGlob is the cost of writing a glob as a regular expression. regex.match charges for the rest.
func translatingGlob(c call) cost {
	wildcards := occurrences(c.text(0), "*") + occurrences(c.text(0), "?")
	return cost{bytes: 256 + 32*c.length(0) + 32*times(1+wildcards, 1+lengthOf(c.operands[1].Value))}
}
