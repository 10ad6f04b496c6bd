package kernel

import (
	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// withheld stands for a resource that only the target could name.
const withheld = "(withheld)"

// withholdFacts keeps what the target said from a proposer whom the grants deny. Only one who holds a
// grant over the resource learns the amount, since that is then what stands in the way.
func (t *turn) withholdFacts(p *draft, proposer access.Caller, d *intent.Decision) {
	t.content = p.asked
	bare := t.in
	bare.Amount = nil
	bare.Unit = ""
	bare.Units = nil
	bare.BusinessKeys = nil
	if bare.Resources == nil || proposer.May(authority.Propose, bare.Request) {
		return
	}
	if t.def.ResourceUsesFacts() {
		bare.Resources = []string{withheld}
	}
	t.in = bare
	d.Ruling.Denied = proposer.WhyNot(authority.Propose, bare.Request)
}
