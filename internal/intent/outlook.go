package intent

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
)

// Outlook is what would become of a waiting intent if its last approval came now.
type Outlook struct {
	// State is EXECUTING if it would be sent, and is a waiting state if it would be held or nobody has asked for its execution.
	State   State
	Reasons []Reason
	// Needs is what a decision would ask for now. A new bundle or a filling budget may have changed that.
	Needs authority.Needs
}

// Suppose applies a decision as if every seat that it asks for were filled. The change must be dropped:
// it is only good for its guards, and for the outlook that it returns.
func (c *Change) Suppose(d Decision) Outlook {
	needs := authority.NewNeeds(d.Approvals, d.Ruling.BudgetApprovals)
	d.Ruling.Approvers = nil
	for group, count := range needs.Quorum {
		for seat := range count {
			d.Ruling.Approvers = append(d.Ruling.Approvers, authority.Principal{ID: fmt.Sprint(group, " ", seat), Groups: []string{group}, Signed: true})
		}
	}
	d.Token = "supposed"
	d.Turn = TurnCome
	c.Tick()
	c.Decide(d)
	in := &c.Intent
	outlook := Outlook{State: in.State, Reasons: in.Reasons, Needs: in.Needs()}
	if in.State.Waiting() && d.obstacle() != nil {
		outlook.Reasons = []Reason{*d.obstacle()}
	}
	outlook.Reasons = slices.DeleteFunc(slices.Clone(outlook.Reasons), func(r Reason) bool { return r.Code == ApprovalRequired })
	return outlook
}
