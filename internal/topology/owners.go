package topology

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/authority"
)

// checkOwners is the second pass.
func (c *compiler) checkOwners() {
	c.assignOwners()
	c.checkArtefacts()
	turns := c.turns()
	c.deriveEdges(turns)
	for _, n := range c.Nodes {
		c.checkContest(n)
		c.checkMerge(n)
	}
	c.readClaims()
	c.holdings = c.readGrants()
	c.checkLeaks()
	for _, n := range c.Nodes {
		c.checkEffect(n, turns)
	}
	for _, name := range keys(c.world.Actions) {
		c.checkEvidence(name)
		c.checkRecovery(name)
	}
	c.checkChain()
	c.checkAblation()
}

func membersOf(principals []authority.Principal) map[string][]string {
	members := map[string][]string{}
	for _, p := range principals {
		members[p.ID] = []string{p.ID}
		for _, group := range p.Groups {
			members[authority.GroupPrefix+group] = append(members[authority.GroupPrefix+group], p.ID)
		}
	}
	return members
}

// resolve turns principals and groups into the principals that the bundle declares.
func (c *compiler) resolve(n *Node, key string, names []string) []string {
	var principals []string
	for _, name := range names {
		if c.members[name] == nil {
			c.fail("unknown_principal", n, "%s names %q, who is not among the principals; %s", key, name, hint(c, name, c.members, "declare them"))
		}
		principals = append(principals, c.members[name]...)
	}
	return sorted(principals)
}

func (c *compiler) assignOwners() {
	if len(c.declared.OpenedBy) == 0 {
		c.fail("no_opener", nil, "nobody may open a run; name a principal in opened_by")
	}
	c.OpenedBy = c.resolve(nil, "opened_by", c.declared.OpenedBy)
	for _, n := range c.Nodes {
		if len(n.By) == 0 {
			c.fail("no_owner", n, "has no owner; name a principal in by")
		}
		n.Owners = c.resolve(n, "by", n.By)
	}
	participants := append(c.Owners(), c.OpenedBy...)
	for _, name := range keys(c.Routes) {
		route := c.Routes[name]
		route.By = c.resolve(nil, "route "+name, route.By)
		c.Routes[name] = route
		participants = append(participants, route.By...)
	}
	c.participants = sorted(participants)
}

func (c *compiler) checkArtefacts() {
	check := func(n *Node, key, name string) {
		if _, ok := c.Artefacts[name]; !ok {
			c.fail("unknown_artefact", n, "%s %q, which is not an artefact; %s", key, name, hint(c, name, c.Artefacts, "declare it under artefacts"))
		}
	}
	for _, n := range c.Nodes {
		if n.Makes == "" {
			c.fail("no_artefact", n, "makes nothing; name an artefact in makes")
		} else {
			check(n, "makes", n.Makes)
		}
	}
	for _, l := range c.Links {
		if l.Carries != "" {
			check(l.To, "its need on "+l.From.Name+" carries", l.Carries)
		}
	}
}

// deriveEdges makes an edge of every dependency that is not one owner's own business.
func (c *compiler) deriveEdges(turns []int) {
	for _, l := range c.Links {
		if l.Kind == Contention || len(l.From.Owners) == 1 && slices.Equal(l.From.Owners, l.To.Owners) {
			continue
		}
		artefact := c.Artefacts[l.Artefact]
		c.Edges = append(c.Edges, Edge{
			From: l.From.Owners, To: l.To.Owners, FromTask: l.From.Name, ToTask: l.To.Name, Kind: l.Kind,
			Artefact: l.Artefact, MaxBytes: artefact.MaxBytes, MaxBody: artefact.MaxBody,
			Messages: c.mostMessages(l, turns),
			Deadline: c.mostTime(l.From),
			Dormant:  l.Dormant(), Routes: sorted(slices.Concat(l.From.Routes, l.To.Routes)),
			link: l,
		})
	}
}

// mostTime is the longest that one try of a task can take.
func (p *Plan) mostTime(n *Node) Duration {
	most := cmp.Or(n.Within, p.Limits.Time)
	for _, name := range n.Inside {
		most = min(most, cmp.Or(p.Subgraphs[name].Time, most))
	}
	return most
}

// turns counts how often each task can be started: once, and again for each revision of it or of
// anything upstream, and for each route that can add to those inputs after they were gathered.
func (p *Plan) turns() []int {
	restarts := map[*Node]int{}
	for _, l := range p.Links {
		byHand := func(route string) bool { return len(p.Routes[route].By) > 0 }
		if l.Kind == Revision {
			restarts[l.To] += l.Rounds * l.To.Slots()
		} else if l.Forward() && !wakesWith(l.From, l.To) && slices.ContainsFunc(l.From.Routes, byHand) {
			restarts[l.To]++
		}
	}
	turns := make([]int, len(p.Nodes))
	for i, n := range p.Nodes {
		turns[i] = 1
		for start, count := range restarts {
			if start == n || n.Follows(start) {
				turns[i] += count
			}
		}
	}
	return turns
}

func (p *Plan) mostMessages(l *Link, turns []int) int {
	switch l.Kind {
	case Revision:
		return min(l.Rounds*l.To.Slots(), p.Limits.Messages)
	case Allocation:
		return min(l.To.Slots()*turns[l.From.Index], p.Limits.Messages)
	default:
		return p.mostResults(l.From, turns)
	}
}

// mostResults counts the reports of failed tries too.
func (p *Plan) mostResults(n *Node, turns []int) int {
	return min(n.Slots()*turns[n.Index]*(1+n.Retries()), p.Limits.Messages)
}

// checkChain warns of a team that buys nothing with its hand-offs.
func (c *compiler) checkChain() {
	owners := c.Owners()
	branches := slices.ContainsFunc(c.Nodes, func(n *Node) bool {
		return len(n.In) > 1 || len(n.Out) > 1 || len(n.Owners) > 1 || n.Dormant() || len(n.Inside) > 0
	})
	plain := !slices.ContainsFunc(c.Links, func(l *Link) bool { return l.Kind != Precedence })
	holds := slices.ContainsFunc(c.holdings, func(h Holding) bool { return slices.Contains(owners, h.Principal) })
	if len(owners) > 1 && !branches && plain && !holds && len(c.cited) == 0 && !c.Broken() {
		c.warn("one_worker", nil, "this is a plain chain in which no owner holds a right; test one worker with functions against it")
	}
}
