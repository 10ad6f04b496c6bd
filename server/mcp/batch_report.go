package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// batchReport holds the fields that only the report on a batch has.
type batchReport struct {
	BatchID    string           `json:"batch_id,omitempty"`
	ProposedAt time.Time        `json:"proposed_at,omitzero"`
	Totals     []string         `json:"totals_asked_for,omitempty"`
	Counts     map[string]int32 `json:"counts,omitempty"`
	// Standing holds the members whose effect happened and has not been undone, and Others the rest.
	Standing []memberReport `json:"standing,omitempty"`
	Others   []memberReport `json:"others,omitempty"`
	// Unlisted counts the members that are in neither list.
	Unlisted int `json:"unlisted,omitempty"`
}

type memberReport struct {
	// Index is the member's place in the call, from 0.
	Index       int32    `json:"index"`
	IntentID    string   `json:"intent_id"`
	State       string   `json:"state"`
	Summary     string   `json:"summary"`
	Reasons     []reason `json:"reasons,omitempty"`
	DuplicateOf string   `json:"duplicate_of,omitempty"`
	UndoneBy    string   `json:"undone_by,omitempty"`
	TargetSaid  string   `json:"target_said,omitempty"`
}

const (
	followTheBatch = " Do not propose it or any of its members again. Call remit_wait with this batch_id as the intent_id."
	batchNotKnown  = "Outcome not known yet: it is under way, and more may have happened than is listed under standing." + followTheBatch
)

var batchAdvice = map[remitv1.BatchState]string{
	remitv1.BatchState_BATCH_STATE_DONE:              "Done: every member happened. Do not repeat it.",
	remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL: "Not done yet: it is waiting for approval by people. Tell the user so." + followTheBatch,
	remitv1.BatchState_BATCH_STATE_APPROVED:          "Not done yet: it is approved and waits for someone to have it carried out." + followTheBatch,
	remitv1.BatchState_BATCH_STATE_UNDOING:           "It has stopped, and is undoing what it did. What is under standing is not undone yet; do not undo it yourself." + followTheBatch,
	remitv1.BatchState_BATCH_STATE_UNDONE: "It did not go through. Each member that had happened has been undone, so nothing of it stands. " +
		"Tell the user why. Only if it is still wanted and the cause is gone, ask again under a new idempotency key.",
	remitv1.BatchState_BATCH_STATE_PARTIAL: "Only partly done. The members under standing happened and stay in effect, so never ask for them again. " +
		"Those under others did not happen through this batch, or were undone. Tell the user both, and do not look for a way round a denial or a rejection.",
	remitv1.BatchState_BATCH_STATE_NOTHING_DONE: "This batch did nothing, and never will. Tell the user the reasons under others, and do not look for a way round a denial or a rejection.",
}

// unsureStates are those of a member that may or may not have happened.
var unsureStates = []remitv1.State{remitv1.State_STATE_EXECUTING, remitv1.State_STATE_UNKNOWN, remitv1.State_STATE_ESCALATED}

func (c call) reportOnBatch(ctx context.Context, b *remitv1.Batch) report {
	r := report{
		Next:    batchNext(b),
		State:   strings.TrimPrefix(b.GetState().String(), "BATCH_STATE_"),
		Reasons: reasonsOf(b.GetReasons()),
		URL:     b.GetUrl(),
		isError: client.BatchFinal(b) && client.BatchOutcome(b) != nil,
	}
	r.BatchID = b.GetId()
	if b.GetProposedAt() != nil {
		r.ProposedAt = b.GetProposedAt().AsTime()
	}
	r.Counts = map[string]int32{}
	for _, count := range b.GetCounts() {
		r.Counts[stateName(count.GetState())] = count.GetCount()
	}
	for _, total := range b.GetTotals() {
		r.Totals = append(r.Totals, client.FormatAmount(&total.Amount, total.GetUnit(), total.Decimals))
	}
	members := c.membersToList(ctx, b)
	for _, m := range members {
		if m.GetState() == remitv1.State_STATE_SUCCEEDED && m.GetUndoneBy() == "" {
			r.Standing = append(r.Standing, reportOnMember(m))
		} else {
			r.Others = append(r.Others, reportOnMember(m))
		}
	}
	r.Unlisted = int(b.GetSize()) - len(members)
	if r.Unlisted > 0 {
		r.Next += fmt.Sprintf(" %d members are not listed; counts says what became of them.", r.Unlisted)
	}
	return r
}

func batchNext(b *remitv1.Batch) string {
	if b.GetPaused() {
		return "Outcome not known yet: Remit was restored from a backup, and a person has to say how this batch goes on. Tell the user so." + followTheBatch
	}
	next := cmp.Or(batchAdvice[b.GetState()], batchNotKnown)
	if client.CountMembers(b, unsureStates...) > 0 {
		next += " A member that is EXECUTING, UNKNOWN or ESCALATED may have happened."
	}
	if client.CountMembers(b, remitv1.State_STATE_DUPLICATE) > 0 {
		next += " An earlier intent covers the work of a member that is DUPLICATE, so that effect may exist; remit_wait tells you of its duplicate_of."
	}
	if slices.ContainsFunc(b.GetMembers(), client.AsksRevision) {
		next += " An approver asks for changes: make those that the reasons give, and send only the members that did not happen, under a new idempotency key."
	}
	if b.GetState() == remitv1.BatchState_BATCH_STATE_DONE && slices.ContainsFunc(b.GetMembers(), func(m *remitv1.Intent) bool { return m.GetUndoneBy() != "" }) {
		next += " The members under others have been undone since."
	}
	if b.GetState() == remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL {
		next += approversUse(b.GetId(), b.GetUrl())
	}
	return next
}

// membersToList keeps a report short. Of a batch with more than one page, it gives a page of the members
// that succeeded and a page of the others, so that neither kind can crowd out the other.
func (c call) membersToList(ctx context.Context, b *remitv1.Batch) []*remitv1.Intent {
	if b.GetNextPageToken() == "" {
		return b.GetMembers()
	}
	var others []remitv1.State
	for _, count := range b.GetCounts() {
		if count.GetState() != remitv1.State_STATE_SUCCEEDED {
			others = append(others, count.GetState())
		}
	}
	if others == nil {
		return b.GetMembers()
	}
	var members []*remitv1.Intent
	// In this order, a member that succeeds between the two reads is not listed twice.
	for _, states := range [][]remitv1.State{{remitv1.State_STATE_SUCCEEDED}, others} {
		resp, err := c.intents.GetBatch(ctx, &remitv1.GetBatchRequest{BatchId: b.GetId(), States: states})
		if err != nil {
			return b.GetMembers() // the first page is still true
		}
		members = append(members, resp.GetBatch().GetMembers()...)
	}
	return members
}

func reportOnMember(m *remitv1.Intent) memberReport {
	return memberReport{
		Index: m.GetBatchIndex(), IntentID: m.GetId(), State: stateName(m.GetState()), Summary: cmp.Or(m.GetSummary(), m.GetAction()),
		Reasons: reasonsOf(m.GetReasons()), DuplicateOf: m.GetDuplicateOf(), UndoneBy: m.GetUndoneBy(), TargetSaid: m.GetTargetSaid(),
	}
}
