package authority

// WhyNamedByFreeze finds a freeze that names a principal, whatever actions or target it is narrowed to.
func (g *Graph) WhyNamedByFreeze(p Principal) *Reason {
	for _, f := range g.freezes {
		if f.Principal != "" && g.reachesParty(f.Principal, Lineage(p.ID)) {
			return f.why()
		}
	}
	return nil
}
