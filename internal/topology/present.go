package topology

import (
	"slices"

	"github.com/remit/remit/internal/authority"
)

// These judge any holding, be it from the plan's own bundle or from the present authority.

// Bears reports whether a holding belongs in the plan's picture of authority. A sub-agent goes by its root.
func (p *Plan) Bears(h Holding) bool {
	return p.TakesPart(authority.Root(h.Principal)) || p.concerns(h.Action) || len(p.Demands(h.Action)) > 0
}

// Unclaimed reports whether a holding is a leak. A sub-agent goes by its root.
func (p *Plan) Unclaimed(h Holding) bool {
	h.Principal = authority.Root(h.Principal)
	return !p.claims(h) && (p.TakesPart(h.Principal) || p.namedFor(h.Principal, h.Action))
}

func (p *Plan) claims(h Holding) bool {
	return slices.ContainsFunc(p.effects, func(cl claim) bool { return cl.covers(h) })
}
