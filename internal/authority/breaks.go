package authority

import "time"

// MaySeeBreak reports whether p may see a break that concerns this request.
func (g *Graph) MaySeeBreak(p Principal, req Request, now time.Time) bool {
	return g.AdministersTeam(p, g.TeamOf(req), now) || g.InspectsTeam(p, g.TeamOf(req), now) ||
		g.May(p, Inspect, req, now) || g.May(p, Resolve, req, now)
}
