package draw

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/topology"
)

// Picture is one panel as a document of its own, so that a narrow page can stack several.
type Picture struct {
	Title string
	// SVG is empty if the graph is too large to draw.
	SVG string
}

func picture(p *panel) Picture {
	document, _ := svg(p.title, []*panel{p}) // its one error is errTooLarge
	return Picture{Title: p.title, SVG: document}
}

// Run draws a plan with the states of each task's slots.
func Run(plan *topology.Plan, states map[string][]string, withAuthority bool) []Picture {
	work := tasks(plan)
	for task, i := range work.index {
		work.boxes[i].lines = append(work.boxes[i].lines, tally(states[task])...)
	}
	pictures := []Picture{picture(work), picture(communication(plan))}
	if withAuthority {
		pictures = append(pictures, picture(rights(plan)))
	}
	return pictures
}

func tally(states []string) []string {
	if len(states) == 1 {
		return states
	}
	counts := map[string]int{}
	for _, state := range states {
		counts[state]++
	}
	var lines []string
	for _, state := range slices.Compact(slices.Sorted(slices.Values(states))) {
		lines = append(lines, fmt.Sprintf("%d %s", counts[state], state))
	}
	return lines
}

// Grant is an edge of the authority graph.
type Grant struct {
	Holder, DelegatedBy string
	Rights, Actions     []string
}

// Grants draws who holds which rights over which actions, and who delegated to whom.
func Grants(grants []Grant) Picture {
	p := authorityPanel()
	principal := func(name string) int { return p.add("by "+name, box{lines: []string{name}}) }
	// Arrows are laid out from earlier boxes to later ones, so those who delegate come first.
	for _, g := range grants {
		if g.DelegatedBy != "" {
			principal(g.DelegatedBy)
		}
	}
	for _, g := range grants {
		if holder := principal(g.Holder); g.DelegatedBy != "" && g.DelegatedBy != g.Holder {
			p.join(arrow{from: principal(g.DelegatedBy), to: holder, lines: []string{"delegated"}, dormant: true})
		}
	}
	for _, g := range grants {
		actions := g.Actions
		if len(actions) == 0 {
			actions = []string{"Remit itself"}
		}
		for _, action := range actions {
			to := p.add("do "+action, box{lines: []string{action}, strong: true})
			for _, right := range g.Rights {
				p.join(arrow{from: principal(g.Holder), to: to, lines: []string{right}})
			}
		}
	}
	return picture(p)
}
