package intent

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Change turns an intent, what happened, and the time into the intent's next version, with its
// receipts and the guards under which it may commit. Its methods are the events.
type Change struct {
	// Intent is the next version. Its Version is still that of the one that it replaces.
	Intent Intent
	// Steps become the next receipts of the intent's chain.
	Steps []Step
	// Breaks are opened with the commit.
	Breaks []Break
	Guards
	// Send is the attempt that may go out once this change's commit has been acknowledged.
	Send *Attempt
	// Along, unless nil, is a change to another intent. The two commit together or not at all.
	Along *Change

	rules Rules
	now   time.Time
	// sendAt is when an attempt's timeout would begin.
	sendAt time.Time
	// offered says that its batch has offered the intent its turn.
	offered bool
}

// Guards are what the ledger checks and does in the change's transaction. It always checks, too, that
// the intent still has the version that the change began from.
type Guards struct {
	// CheckAuthority demands that authority has not narrowed since the decision read it.
	CheckAuthority bool
	// CommitBefore, unless zero, must still lie ahead on the database's clock.
	CommitBefore time.Time
	// CheckKeys demands that no other intent holds one of the business keys.
	CheckKeys bool
	// MustFit lists charges for which the budgets must have room.
	MustFit []authority.Charge
	// Cites, if set, demands that no evidence from that run has ceased to count since the decision read it.
	Cites *Cites
	// Relies must be unchanged.
	Relies Reliance

	// Reserve takes the intent's charges from their budgets. With CheckKeys it also claims the business keys.
	Reserve bool
	// Release gives back the charges and the business keys.
	Release bool
	// FreeKeys gives back these business keys, and no charge.
	FreeKeys []string
	// ExtraCharges lists those of the intent's charges that are taken now, on top of an earlier reservation.
	ExtraCharges []authority.Charge
	// ShareKeys claims the business keys even if others hold them. After a restore, several intents may
	// have acted under one key.
	ShareKeys bool
	// EraseDetails removes the details of the intent's earlier receipts.
	EraseDetails bool
	// PutAside, unless nil, is kept for the intent's caller for a while.
	PutAside *Aside
}

// Aside is a reply that the intent's result does not hold.
type Aside struct {
	// Body is the reply of success, or for a read that has failed the target's words.
	Body []byte
	// Once says that it is removed as soon as the caller has had it.
	Once bool
}

// Cites names the evidence that a decision read, and how many events its run had by then.
type Cites struct {
	Run        string
	EventsSeen int64
	Handles    []string
}

// Step is a receipt that has yet to be chained, and what goes into its detail.
type Step struct {
	Receipt receipts.Receipt
	Notes   Notes
}

// Notes are the data of a receipt's detail.
type Notes struct {
	Note    string          `json:"note,omitempty"`
	Message string          `json:"message,omitempty"`
	Reasons []Reason        `json:"reasons,omitempty"`
	Reply   json.RawMessage `json:"reply,omitempty"`
	Record  json.RawMessage `json:"record,omitempty"`
	// ApprovalReasons says, by group, why a decision asks for approvals.
	ApprovalReasons map[string]string `json:"approval_reasons,omitempty"`
	Seen
}

// Empty reports whether there is nothing to keep.
func (n Notes) Empty() bool {
	return n.Note == "" && n.Message == "" && len(n.Reasons)+len(n.Reply)+len(n.Record)+len(n.ApprovalReasons)+len(n.Facts)+len(n.Evidence) == 0
}

// Break is a disagreement between Remit and a target that a person must look at.
type Break struct {
	Kind    string
	Message string
}

// The kinds of break that an intent's own recovery finds.
const (
	BreakContradiction = "contradiction"
	BreakDouble        = "double"
)

// Begin starts a change to a stored intent. It leaves in as it is.
func Begin(in Intent, rules Rules, now time.Time) *Change {
	in.Attempts = slices.Clone(in.Attempts)
	in.Approvals = slices.Clone(in.Approvals)
	if now.Before(in.UpdatedAt) {
		now = in.UpdatedAt
	}
	return &Change{Intent: in, rules: rules, now: now, sendAt: now}
}

// Propose starts the change that creates an intent. Decide must follow.
func Propose(in Intent, rules Rules) *Change {
	in.Digest = receipts.Hash(in.Content)
	c := Begin(in, rules, in.ProposedAt)
	c.Steps = make([]Step, 0, 3) // most go on to a decision and an attempt
	r := &c.record(receipts.KindIntent, "proposed", in.Proposer.ID).Receipt
	r.Resources = in.Resources
	r.Purpose = in.Purpose
	r.Link = in.Compensates
	r.Member = in.Batch.Told()
	r.Detail = in.Digest
	r.Credential = in.Proposer.Credential()
	r.Claim = (*receipts.Claim)(in.Proposer.Claim)
	return c
}

// Now is the time of the change.
func (c *Change) Now() time.Time { return c.now }

// record adds a receipt. The pointer is good until the next one is added.
func (c *Change) record(kind receipts.Kind, outcome, actor string) *Step {
	in := &c.Intent
	in.UpdatedAt = c.now
	c.Steps = append(c.Steps, Step{Receipt: receipts.Receipt{
		Chain: in.ID, Time: c.now, Kind: kind, Outcome: outcome, Actor: actor,
		Action: in.Action, Amount: in.Amount, Unit: in.Unit,
	}})
	step := &c.Steps[len(c.Steps)-1]
	if in.Batch != nil {
		step.Receipt.Batch = in.Batch.ID
	}
	return step
}

// NameCredential says how an actor signed in, on those of the change's receipts that are that actor's.
func (c *Change) NameCredential(id string, by authority.Actor) {
	for i := range c.Steps {
		if r := &c.Steps[i].Receipt; r.Actor == id && r.Credential == "" {
			r.Credential = by.Credential()
		}
	}
}

// move changes the state and writes it on the latest receipt. Each receipt shows at most one move,
// so a second gets a receipt of its own.
func (c *Change) move(to State, reasons ...Reason) {
	in := &c.Intent
	if in.State != to && !in.State.leadsTo(to) {
		panic(fmt.Sprintf("intent %s: no edge from %q to %q", in.ID, in.State, to))
	}
	if in.State == to {
		in.Reasons = reasons
		return
	}
	if len(c.Steps) == 0 || c.Steps[len(c.Steps)-1].Receipt.State != "" {
		c.record(receipts.KindDecision, "concluded", "")
	}
	if to.Final() && in.recordsConflict() && c.Steps[len(c.Steps)-1].Receipt.RestsOn != string(ByPerson) {
		c.openBreak(BreakContradiction, "the intent became %s by itself, although a readback had found records that conflict", to)
	}
	if to == Succeeded {
		in.TargetSaid = ""
	}
	in.State = to
	c.Steps[len(c.Steps)-1].Receipt.State = string(to)
	c.explain(reasons...)
	if to.Final() {
		in.Deadline = time.Time{}
		in.HoldReason = nil
		in.RetryAt = time.Time{}
		in.LastReadbackEmpty = false
		in.Polls = 0
		in.Poll = ""
		c.Release = to == Failed && (in.ChargedGrants != nil || in.ResumeState != "" || in.Recovered)
	}
}

// explain gives the intent and its latest receipt these reasons.
func (c *Change) explain(reasons ...Reason) {
	step := &c.Steps[len(c.Steps)-1]
	c.Intent.Reasons = reasons
	step.Notes.Reasons = reasons
	step.Receipt.Reasons = nil
	for _, r := range reasons {
		step.Receipt.Reasons = append(step.Receipt.Reasons, string(r.Code))
	}
}

func (c *Change) passed(t time.Time) bool { return !c.now.Before(t) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
