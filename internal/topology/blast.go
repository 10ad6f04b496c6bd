package topology

import (
	"math/big"
	"slices"

	"github.com/remit/remit/internal/authority"
)

// Blast is what one principal could do if it were compromised, before policy.
type Blast struct {
	Principal string `json:"principal"`
	// Reads lists the tasks whose artefacts it sees, and Sways those whose results it can change.
	Reads []string `json:"reads"`
	Sways []string `json:"sways"`
	// Evidence lists what it can sway of an action's evidence, as action:slot.
	Evidence []string  `json:"evidence"`
	Causes   []Holding `json:"causes"`
}

func (p *Plan) blastRadius() []Blast {
	principals := p.Participants()
	for _, h := range p.Authority() {
		principals = append(principals, h.Principal)
	}
	var blasts []Blast
	for _, principal := range sorted(principals) {
		blasts = append(blasts, p.blast(principal))
	}
	return blasts
}

func (p *Plan) blast(principal string) Blast {
	b := Blast{Principal: principal, Reads: []string{}, Sways: []string{}, Evidence: []string{}, Causes: []Holding{}}
	for _, h := range p.holdings {
		if h.Principal == principal {
			b.Causes = append(b.Causes, h)
		}
	}
	reads := p.reads(principal, b.Causes)
	swayed := p.sways(principal)
	for _, n := range p.Nodes {
		if reads.Bit(n.Index) == 1 {
			b.Reads = append(b.Reads, n.Name)
		}
		if swayed[n.Index] {
			b.Sways = append(b.Sways, n.Name)
			for _, action := range p.cited[n] {
				b.Evidence = append(b.Evidence, action+":"+n.Name)
			}
		}
	}
	return b
}

// reads covers a principal's own work, its edges, and the evidence, with its ancestry, of what it may approve or inspect.
func (p *Plan) reads(principal string, holds []Holding) *big.Int {
	reads := new(big.Int)
	for _, n := range p.Nodes {
		reviews := func(h Holding) bool {
			return (h.Right == authority.Approve || h.Right == authority.Inspect) && slices.Contains(p.cited[n], h.Action)
		}
		if slices.ContainsFunc(holds, reviews) {
			reads.Or(reads, &n.upstream).SetBit(reads, n.Index, 1)
		}
		if n.OwnedBy(principal) {
			reads.SetBit(reads, n.Index, 1)
		}
	}
	for _, l := range p.Links {
		if l.Kind != Contention && l.To.OwnedBy(principal) {
			reads.SetBit(reads, l.From.Index, 1)
		}
	}
	return reads
}

// sways marks the tasks that a principal does or wakes, and all that hear from those.
// That includes back edges, because a swayed task may be led to ask for a revision.
func (p *Plan) sways(principal string) []bool {
	swayed := make([]bool, len(p.Nodes))
	var queue []*Node
	for _, n := range p.Nodes {
		wakes := func(route string) bool { return slices.Contains(p.Routes[route].By, principal) }
		if n.OwnedBy(principal) || slices.ContainsFunc(n.Routes, wakes) {
			queue = append(queue, n)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; !swayed[n.Index] {
			swayed[n.Index] = true
			for _, l := range n.Out {
				queue = append(queue, l.To)
			}
			for _, l := range n.Revises {
				queue = append(queue, l.To)
			}
		}
	}
	return swayed
}
