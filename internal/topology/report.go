package topology

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/money"
)

// Report is all that the compiler can say about a topology. Its lists are never null.
type Report struct {
	Topology     string       `json:"topology"`
	Sketch       bool         `json:"sketch,omitempty"`
	Tasks        []string     `json:"tasks"`
	Owners       []string     `json:"owners"`
	Dependencies []Dependency `json:"dependencies"`
	Edges        []Edge       `json:"edges"`
	Leakage      []Leak       `json:"leakage"`
	BlastRadius  []Blast      `json:"blast_radius"`
	Ablation     []Ablation   `json:"ablation"`
	Bill         []Bill       `json:"bill"`
	Errors       []Finding    `json:"errors"`
	Warnings     []Finding    `json:"warnings"`
	Missing      []Finding    `json:"missing,omitempty"`
}

// Dependency is a link of the task graph: To needs From.
type Dependency struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Kind     Kind   `json:"kind"`
	Optional bool   `json:"optional,omitempty"`
	Via      string `json:"via,omitempty"`
}

// Report works out the reports that a run does not need.
func (p *Plan) Report() Report {
	r := Report{
		Topology: p.Name, Sketch: p.Sketch, Tasks: []string{}, Owners: filled(p.Owners()), Dependencies: []Dependency{},
		Edges: filled(p.Edges), Leakage: filled(p.Leaks), BlastRadius: []Blast{}, Ablation: []Ablation{}, Bill: []Bill{},
		Errors: p.findings(Error), Warnings: p.findings(Warning), Missing: p.findings(Missing),
	}
	for _, n := range p.Nodes {
		r.Tasks = append(r.Tasks, n.Name)
	}
	for _, l := range p.Links {
		r.Dependencies = append(r.Dependencies, Dependency{l.From.Name, l.To.Name, l.Kind, l.Optional, l.Via})
	}
	// Owners are assigned only once the task graph is sound.
	if len(r.Owners) > 0 {
		r.BlastRadius = p.blastRadius()
		r.Bill = p.bill()
		for _, e := range p.Edges {
			r.Ablation = append(r.Ablation, Ablation{e.FromTask, e.ToTask, filled(p.lostWithout(e.link))})
		}
	}
	return r
}

func (p *Plan) findings(severity Severity) []Finding {
	return slices.DeleteFunc(append([]Finding{}, p.Findings...), func(f Finding) bool { return f.Severity != severity })
}

func filled[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Authority lists the rights that participants hold, and those that anyone holds over the topology's actions.
func (p *Plan) Authority() []Holding {
	return slices.DeleteFunc(slices.Clone(p.holdings), func(h Holding) bool { return !p.Bears(h) })
}

// Demands lists the tasks that an action demands as evidence.
func (p *Plan) Demands(action string) []string {
	var tasks []string
	for n, actions := range p.cited {
		if slices.Contains(actions, action) {
			tasks = append(tasks, n.Name)
		}
	}
	return sorted(tasks)
}

// DescribeLimits puts a grant's caps and budgets in words.
func DescribeLimits(g authority.Grant, units money.Units) []string {
	var limits []string
	for _, unit := range keys(g.MaxAmount) {
		limits = append(limits, units.Format(g.MaxAmount[unit], unit)+" each")
	}
	for _, b := range g.Budgets {
		text := units.Format(b.Limit, b.Unit) + " "
		if b.Unit == "" {
			text = fmt.Sprintf("%d intents ", b.Limit)
		}
		switch {
		case b.Rolling > 0:
			text += "in any " + Duration(b.Rolling).String()
		case b.Per == authority.Total:
			text += "in total"
		default:
			text += "per " + string(b.Per)
		}
		if b.Each != "" {
			text += " for each " + string(b.Each)
		}
		if b.Over != nil {
			text += " without approval"
		}
		limits = append(limits, text)
	}
	return limits
}
