package topology

import "slices"

// Bill is what one way to organise the same tasks costs at worst.
type Bill struct {
	Design string `json:"design"`
	Edges  int    `json:"edges"`
	// Unmanaged counts the dependencies that nothing enforces.
	Unmanaged int `json:"unmanaged_dependencies"`
	// Leaked counts the rights that an owner's work runs with beyond its claim.
	Leaked   int   `json:"leaked_rights"`
	Messages int   `json:"worst_case_messages"`
	Bytes    int64 `json:"worst_case_bytes"`
	// LongestPath counts the tasks that must be done one after another.
	LongestPath int `json:"longest_path"`
	// Correlated counts the pairs of contestants that share a source or can hear each other.
	Correlated int `json:"correlated_contestants"`
	Redone     int `json:"tasks_redone_after_one_failure"`
}

// bill prices this design against one worker, who does everything in one context with every
// owner's rights, and a full mesh, in which each result goes to every other owner under no contract.
func (p *Plan) bill() []Bill {
	owners := p.Owners()
	design := Bill{Design: "this design", Edges: len(p.Edges), Leaked: len(p.Leaks), LongestPath: p.longestPath(), Redone: p.mostRedone()}
	single := Bill{Design: "one worker", Leaked: p.pooledRights(owners)}
	mesh := Bill{Design: "full mesh", Edges: len(owners) * (len(owners) - 1), Unmanaged: len(p.Links), Leaked: design.Leaked, LongestPath: design.LongestPath}
	for _, f := range p.Findings {
		if slices.Contains([]string{"unbounded_allocation", "unbounded_revision", "unmanaged_contention", "no_partial_policy"}, f.Code) {
			design.Unmanaged++
		}
	}
	for _, e := range p.Edges {

		design.carry(e.Messages*len(e.To), p.Artefacts[e.Artefact])
	}
	turns := p.turns()
	for _, l := range p.Links {
		if l.Kind == Revision || l.Kind == Allocation {
			mesh.carry(p.mostMessages(l, turns)*(len(owners)-1), p.Artefacts[l.Artefact])
		}
		if l.Kind == Contest {
			single.Unmanaged++
		}
	}
	for _, n := range p.Nodes {
		mesh.carry(p.mostResults(n, turns)*(len(owners)-1), p.Artefacts[n.Makes])
		contestants := n.Contestants()
		pairs, _ := correlated(contestants)
		design.Correlated += pairs
		single.Correlated += len(contestants) * (len(contestants) - 1) / 2
		single.LongestPath += n.Slots()
	}
	single.Redone = single.LongestPath
	mesh.Redone = single.LongestPath
	mesh.Correlated = single.Correlated
	return []Bill{design, single, mesh}
}

func (b *Bill) carry(messages int, artefact Artefact) {
	b.Messages += messages
	b.Bytes += int64(messages) * int64(artefact.MaxBytes+artefact.MaxBody)
}

// Depths gives, for each task, the length of the longest chain of tasks before it.
func (p *Plan) Depths() []int {
	depths := make([]int, len(p.Nodes))
	for i, n := range p.Nodes {
		for _, l := range n.In {
			depths[i] = max(depths[i], depths[l.From.Index]+1)
		}
	}
	return depths
}

func (p *Plan) longestPath() int { return slices.Max(p.Depths()) + 1 }

// mostRedone is one task, whose inputs are kept, unless a revision can undo more: its target and
// all that is built on that, short of the output, after which there are no revisions.
func (p *Plan) mostRedone() int {
	most := 1
	for _, l := range p.Links {
		if l.Kind != Revision {
			continue
		}
		redone := 1
		for _, n := range p.Nodes {
			if n.Follows(l.To) && n != p.Output {
				redone += n.Slots()
			}
		}
		most = max(most, redone)
	}
	return most
}

// pooledRights counts the leaks if each owner's work ran with the rights of all owners.
func (p *Plan) pooledRights(owners []string) int {
	pool := map[claim]bool{}
	for _, h := range p.holdings {
		if _, owns := slices.BinarySearch(owners, h.Principal); owns {
			pool[claim{right: h.Right, action: h.Action}] = true
		}
	}
	leaked := 0
	for _, owner := range owners {
		for right := range pool {
			held := Holding{Principal: owner, Right: right.right, Action: right.action}
			if !slices.ContainsFunc(p.effects, func(cl claim) bool { return cl.covers(held) }) {
				leaked++
			}
		}
	}
	return leaked
}
