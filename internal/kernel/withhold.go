package kernel

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// withheld stands for a resource that only the target could name.
const withheld = "(withheld)"

// withholdFacts keeps what the target said from a proposer whom the grants deny. Only one who holds a
// grant over the resource learns the amount, since that is then what stands in the way.
func (t *turn) withholdFacts(p *draft, proposer authority.Principal, d *intent.Decision) {
	t.content = p.asked
	bare := t.in
	bare.Amount, bare.Unit, bare.BusinessKeys = nil, "", nil
	if bare.Resources == nil || t.k.may(proposer, authority.Propose, &bare) {
		return
	}
	if t.def.ResourceUsesFacts() {
		bare.Resources = []string{withheld}
	}
	t.in = bare
	d.Ruling.Denied = ask(t.k, func(g *authority.Graph, now time.Time) []authority.Reason {
		return g.WhyNot(proposer, authority.Propose, bare.Request, now)
	})
}
