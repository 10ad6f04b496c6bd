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

// Run draws a plan's tasks and communication, with the states of each task's slots.
func Run(plan *topology.Plan, states map[string][]string) []Picture {
	work := tasks(plan)
	for task, i := range work.index {
		work.boxes[i].lines = append(work.boxes[i].lines, tally(states[task])...)
	}
	return []Picture{picture(work), picture(communication(plan))}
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
