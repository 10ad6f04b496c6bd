// Package draw pictures a topology as three panels: tasks, communication and authority.
// They are never merged, because an arrow in one says nothing about the others.
package draw

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/topology"
)

// Formats lists what Render can write.
var Formats = []string{"mermaid", "dot", "svg"}

// Render draws a plan in one of the Formats.
func Render(plan *topology.Plan, format string) (string, error) {
	panels := []*panel{tasks(plan), communication(plan), rights(plan)}
	switch format {
	case "mermaid":
		return mermaid(panels), nil
	case "dot":
		return dot(plan.Name, panels), nil
	case "svg":
		return svg(plan.Name, panels)
	}
	return "", fmt.Errorf("there is no format %q; use %s", format, strings.Join(Formats, ", "))
}

type panel struct {
	id, title, caption string
	ink, fill          string
	boxes              []box
	arrows             []arrow
	index              map[string]int
}

type box struct {
	lines   []string
	dormant bool
	// strong marks the output, or an action.
	strong bool
	// shared marks a box that stands for many principals.
	shared bool
}

type arrow struct {
	from, to int
	lines    []string
	dormant  bool
	// alarm marks a leaked right, and plain a link with no direction.
	alarm, plain bool
}

const alarmInk = "#c62828"

// add returns the index of the box with this key, which it makes if it is new.
func (p *panel) add(key string, b box) int {
	if p.index == nil {
		p.index = map[string]int{}
	}
	if _, ok := p.index[key]; !ok {
		p.index[key] = len(p.boxes)
		p.boxes = append(p.boxes, b)
	}
	return p.index[key]
}

// join adds an arrow, or adds its label to one like it.
func (p *panel) join(a arrow) {
	i := slices.IndexFunc(p.arrows, func(b arrow) bool {
		return a.from == b.from && a.to == b.to && a.dormant == b.dormant && a.alarm == b.alarm
	})
	if i < 0 {
		p.arrows = append(p.arrows, a)
	} else if !slices.Contains(p.arrows[i].lines, a.lines[0]) {
		p.arrows[i].lines = append(p.arrows[i].lines, a.lines...)
	}
}

func tasks(plan *topology.Plan) *panel {
	p := &panel{id: "tasks", title: "Tasks", caption: "which work depends on which", ink: "#1f4e8c", fill: "#e8f0fb"}
	for _, n := range plan.Nodes {
		b := box{lines: []string{n.Name}, dormant: n.Dormant(), strong: n == plan.Output}
		if n.Gather.Partial != nil {
			b.lines = append(b.lines, "partial: "+n.Gather.Partial.String())
		}
		if n.Effect != "" {
			b.lines = append(b.lines, "effect: "+n.Effect)
		}
		if n.Dormant() {
			b.lines = append(b.lines, "route: "+strings.Join(n.Routes, ", "))
		}
		p.add(n.Name, b)
	}
	for _, l := range plan.Links {
		if l.From == l.To {
			continue // slots of one task that contend
		}
		p.arrows = append(p.arrows, arrow{
			from: p.index[l.From.Name], to: p.index[l.To.Name], lines: needLabel(l),
			dormant: l.Dormant(), plain: l.Kind == topology.Contention,
		})
	}
	return p
}

func needLabel(l *topology.Link) []string {
	switch {
	case l.Rival:
		return []string{"earlier round"}
	case l.Optional:
		return []string{"optional"}
	case l.Kind == topology.Precedence:
		return nil
	case l.Kind == topology.Contest:
		return []string{string(l.Kind)}
	case l.Waves > 0:
		return []string{fmt.Sprintf("%s ≤ %d", l.Kind, l.Max), fmt.Sprintf("waves ≤ %d", l.Waves)}
	case l.Max+l.Rounds > 0:
		return []string{fmt.Sprintf("%s ≤ %d", l.Kind, l.Max+l.Rounds)}
	case l.Via != "":
		return []string{string(l.Kind), "via " + l.Via}
	}
	return []string{string(l.Kind)}
}

func communication(plan *topology.Plan) *panel {
	p := &panel{id: "communication", title: "Communication", caption: "who may send what to whom", ink: "#1b6b4a", fill: "#e6f5ee"}
	if plan.Sketch {
		p.caption = "if each task had its own owner"
	}
	for _, n := range plan.Nodes {
		for _, owner := range n.Owners {
			i := p.add(owner, box{lines: []string{owner}, dormant: true})
			p.boxes[i].dormant = p.boxes[i].dormant && n.Dormant()
		}
	}
	for _, e := range plan.Edges {
		label := e.Artefact
		switch {
		case label == "":
			label = e.FromTask
		case e.Kind == topology.Contest:
			label += " (sealed)"
		}
		for _, from := range e.From {
			for _, to := range e.To {
				if from != to {
					p.join(arrow{from: p.index[from], to: p.index[to], lines: []string{label}, dormant: e.Dormant})
				}
			}
		}
	}
	return p
}

func authorityPanel() *panel {
	return &panel{id: "authority", title: "Authority", caption: "who may cause what", ink: "#8a4b08", fill: "#fdf1e1"}
}

func rights(plan *topology.Plan) *panel {
	p := authorityPanel()
	holdings := plan.Authority()
	if len(holdings) == 0 {
		p.add("", box{lines: []string{"nobody here holds a right"}})
	}
	for _, h := range holdings {
		p.add("by "+h.Principal, box{lines: []string{h.Principal}})
	}
	for _, h := range holdings {
		action := actionBox(h.Action, plan.Demands(h.Action))
		a := arrow{from: p.index["by "+h.Principal], to: p.add("do "+h.Action, action), lines: append([]string{string(h.Right)}, h.Limits...)}
		a.alarm = slices.ContainsFunc(plan.Leaks, func(l topology.Leak) bool {
			return l.Principal == h.Principal && l.Right == h.Right && l.Action == h.Action
		})
		if a.alarm {
			a.lines[0] += " (leak)"
		}
		p.join(a)
	}
	return p
}

func actionBox(action string, evidence []string) box {
	b := box{lines: []string{action}, strong: true}
	if action == topology.Everything {
		b.lines = []string{"Remit itself"}
	} else if len(evidence) > 0 {
		b.lines = append(b.lines, "evidence: "+strings.Join(evidence, ", "))
	}
	return b
}
