package batch

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Change turns a batch, what happened, and the time into the batch's next version, with its receipts.
// It commits only if the batch still has the version that the change began from.
type Change struct {
	Batch Batch
	Steps []intent.Step
	// Break, unless nil, is opened with the commit.
	Break *Break
	// EraseDetails removes the details of the batch's earlier receipts.
	EraseDetails bool

	now time.Time
	// unrecorded says that something has changed for which there is no receipt.
	unrecorded bool
}

// Break is something that a person must look at. Whoever may see the member may see the break.
type Break struct {
	intent.Break
	Member *intent.Intent
}

// Begin starts a change to a stored batch. It leaves b as it is.
func Begin(b Batch, now time.Time) *Change {
	if now.Before(b.UpdatedAt) {
		now = b.UpdatedAt
	}
	return &Change{Batch: b, now: now}
}

// Propose starts the change that creates a batch, from its members as they have been decided.
func Propose(b Batch, members []*intent.Intent) *Change {
	digest := receipts.NewBatchDigest(b.BatchTerms)
	view := View{First: map[intent.State]*intent.Intent{}}
	b.Parties = slices.Clone(members[0].Parties)
	for _, m := range members {
		digest.Add(m.Digest)
		view.add(m)
		// Whoever delegated only some of the members' authority has no say over the rest.
		b.Parties = slices.DeleteFunc(b.Parties, func(party string) bool { return !slices.Contains(m.Parties, party) })
	}
	b.Digest = digest.String()
	b.ContentHash = receipts.Hash(b.Content)
	c := Begin(b, b.ProposedAt)
	c.addParty(b.Proposer)
	r := &c.record("proposed", &b.Proposer).Receipt
	r.Digest = b.Digest
	r.Detail = b.ContentHash
	r.Terms, _ = json.Marshal(b.BatchTerms) // strings and whole numbers
	c.advanceFully(view, members)
	return c
}

// advanceFully is Advance for a caller who has every member at hand.
func (c *Change) advanceFully(view View, members []*intent.Intent) {
	view.Census = &Census{}
	for _, m := range members {
		view.Census.Add(&c.Batch, m)
	}
	view.Current = members[0]
	c.Advance(view)
}

// Changed reports whether there is something to commit.
func (c *Change) Changed() bool { return c.unrecorded || len(c.Steps) > 0 }

// Now is the time of the change.
func (c *Change) Now() time.Time { return c.now }

// record adds a receipt. by is nil if Remit acts by itself. The pointer is good until the next one is added.
func (c *Change) record(outcome string, by *authority.Actor) *intent.Step {
	c.Batch.UpdatedAt = c.now
	r := receipts.Receipt{Chain: c.Batch.ID, Time: c.now, Kind: receipts.KindBatch, Outcome: outcome}
	if by != nil {
		r.Actor = by.ID
		r.Credential = by.Credential()
	}
	c.Steps = append(c.Steps, intent.Step{Receipt: r})
	return &c.Steps[len(c.Steps)-1]
}

// show says where the batch stands. Only a change of state gets a receipt.
func (c *Change) show(state State, resting bool, reasons ...intent.Reason) {
	b := &c.Batch
	if b.Stop != nil {
		reasons = append(reasons, *b.Stop)
	}
	c.unrecorded = c.unrecorded || b.Resting != resting || !slices.Equal(b.Reasons, reasons)
	b.Resting = resting
	b.Reasons = reasons
	if b.State == state {
		return
	}
	if b.State != "" {
		c.record(strings.ToLower(string(state)), nil)
	}
	b.State = state
	r := &c.Steps[len(c.Steps)-1].Receipt
	r.BatchState = string(state)
	r.Reasons = nil
	for _, reason := range reasons {
		r.Reasons = append(r.Reasons, string(reason.Code))
	}
}

func (c *Change) openBreak(kind string, member *intent.Intent, message string) {
	c.Break = &Break{Break: intent.Break{Kind: kind, Message: message}, Member: member}
	r := &c.Steps[len(c.Steps)-1].Receipt
	r.Breaks = []string{kind}
	r.Link = member.ID
}

func (c *Change) addParty(actor authority.Actor) {
	parties := slices.Concat(c.Batch.Parties, authority.Lineage(actor.ID))
	c.Batch.Parties = slices.Compact(slices.Sorted(slices.Values(parties)))
}

// Due is when to look at the batch again if none of its members changes. Zero means never.
func (b *Batch) Due(now time.Time) time.Time {
	const soonest, latest = 250 * time.Millisecond, time.Minute
	if b.State.Final() {
		return time.Time{}
	}
	return now.Add(min(max(now.Sub(b.UpdatedAt)/4, soonest), latest))
}

// named is a member as people are told of it. They count from 1.
func named(m *intent.Intent) string {
	if m.Batch == nil { // its row is damaged
		return "intent " + m.ID
	}
	return fmt.Sprintf("member %d (%s, %s)", m.Batch.Index+1, m.Action, m.ID)
}
