// Package shape ranks the ways to organise a team of agents, from a profile of the work.
// It holds two models, which are never blended.
package shape

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Caveat goes with every result.
const Caveat = "The scores are design priors, not measurements. Test the winner against a cheaper rival."

// Inputs rates the work, by the names that a model uses.
type Inputs map[string]int

// Profile holds the inputs of either model, or of both.
type Profile struct {
	Shapes Inputs `json:"shapes,omitempty" yaml:"shapes"`
	Layers Inputs `json:"layers,omitempty" yaml:"layers"`
}

// Selection holds a result for each model that the profile gave.
type Selection struct {
	Shapes *Result `json:"shapes,omitempty"`
	Layers *Result `json:"layers,omitempty"`
	Note   string  `json:"note"`
}

// Result is one model's ranking, best first.
type Result struct {
	Ranking  []Rank    `json:"ranking"`
	Warnings []Warning `json:"warnings"`
}

// Rank is one topology's score. Reasons are the terms that raised it, cautions those that lowered it.
type Rank struct {
	Topology string   `json:"topology"`
	Score    int      `json:"score"`
	Reasons  []string `json:"reasons"`
	Cautions []string `json:"cautions"`
	BreaksOn string   `json:"breaks_on,omitempty"`
	Rival    string   `json:"cheaper_rival,omitempty"`
}

// Warning names a combination of inputs that a score alone would hide.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Select scores a profile.
func Select(p Profile) (Selection, error) {
	if p.Shapes == nil && p.Layers == nil {
		return Selection{}, fmt.Errorf("the profile is empty; give shapes (0 to %d: %s), layers (0 to %d: %s) or both",
			shapes.top, strings.Join(shapes.inputs(), ", "), layers.top, strings.Join(layers.inputs(), ", "))
	}
	byShape, shapesErr := shapes.rank(p.Shapes)
	byLayer, layersErr := layers.rank(p.Layers)
	if err := errors.Join(shapesErr, layersErr); err != nil {
		return Selection{}, err
	}
	return Selection{Shapes: byShape, Layers: byLayer, Note: Caveat}, nil
}

func (m model) rank(in Inputs) (*Result, error) {
	if in == nil {
		return nil, nil
	}
	if err := m.check(in); err != nil {
		return nil, err
	}
	result := &Result{Warnings: []Warning{}}
	for _, c := range m.candidates {
		result.Ranking = append(result.Ranking, m.score(c, in))
	}
	slices.SortStableFunc(result.Ranking, func(a, b Rank) int { return b.Score - a.Score })
	for _, r := range m.rules {
		if r.holds(in) {
			result.Warnings = append(result.Warnings, Warning{r.code, r.says})
		}
	}
	return result, nil
}

func (m model) score(c candidate, in Inputs) Rank {
	rank := Rank{Topology: c.name, Reasons: []string{}, Cautions: []string{}, BreaksOn: c.breaksOn, Rival: c.rival}
	for _, t := range c.terms {
		points := t.weight * m.factor(t.form, in[t.input])
		rank.Score += points
		text := fmt.Sprintf("%s is %d (%+d)", t.input, in[t.input], points)
		if points > 0 {
			rank.Reasons = append(rank.Reasons, text)
		} else if points < 0 {
			rank.Cautions = append(rank.Cautions, text)
		}
	}
	if m.clamp {
		rank.Score = min(max(rank.Score, 0), 100)
	}
	return rank
}

func (m model) factor(f form, input int) int {
	switch f {
	case isZero:
		return 1 - min(input, 1)
	case headroom:
		return m.top - input
	default:
		return input
	}
}

func (m model) inputs() []string {
	var names []string
	for _, c := range m.candidates {
		for _, t := range c.terms {
			names = append(names, t.input)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m model) check(in Inputs) error {
	var problems []error
	known := m.inputs()
	for _, name := range slices.Sorted(maps.Keys(in)) {
		if !slices.Contains(known, name) {
			problems = append(problems, fmt.Errorf("%s: no input is called %q", m.name, name))
		} else if in[name] < 0 || in[name] > m.top {
			problems = append(problems, fmt.Errorf("%s: %s is %d; rate it from 0 to %d", m.name, name, in[name], m.top))
		}
	}
	missing := slices.DeleteFunc(known, func(name string) bool { _, ok := in[name]; return ok })
	if len(missing) > 0 {
		problems = append(problems, fmt.Errorf("%s: missing %s; rate each from 0 to %d, because zero is not neutral",
			m.name, strings.Join(missing, ", "), m.top))
	}
	return errors.Join(problems...)
}
