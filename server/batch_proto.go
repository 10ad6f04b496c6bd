package server

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// batchRequest holds a batch's proposals.
type batchRequest interface {
	GetProposals() []*remitv1.Proposal
	GetOrder() remitv1.Order
	GetOnFailure() remitv1.OnFailure
}

var (
	orders = map[remitv1.Order]string{
		remitv1.Order_ORDER_UNSPECIFIED: receipts.OrderParallel,
		remitv1.Order_ORDER_PARALLEL:    receipts.OrderParallel,
		remitv1.Order_ORDER_SEQUENCE:    receipts.OrderSequence,
	}
	onFailures = map[remitv1.OnFailure]string{
		remitv1.OnFailure_ON_FAILURE_UNSPECIFIED: receipts.OnFailureStop,
		remitv1.OnFailure_ON_FAILURE_STOP:        receipts.OnFailureStop,
		remitv1.OnFailure_ON_FAILURE_UNDO:        receipts.OnFailureUndo,
	}
)

func readBatch(req batchRequest) (r batches.Request, err error) {
	r.Order = orders[req.GetOrder()]
	r.OnFailure = onFailures[req.GetOnFailure()]
	switch {
	case r.Order == "":
		return r, refusal.InvalidField("order", "%v is not an order", req.GetOrder())
	case r.OnFailure == "":
		return r, refusal.InvalidField("on_failure", "it must be ON_FAILURE_STOP or ON_FAILURE_UNDO")
	}
	for _, p := range req.GetProposals() {
		proposal, err := readProposal(p)
		if err != nil {
			return r, err
		}
		r.Proposals = append(r.Proposals, proposal)
	}
	return r, nil
}

func readMemberPage(req paged) (page batches.Page, err error) {
	page.Size, page.From, err = readPage[int](req)
	if err == nil && (page.From < 0 || page.From > batch.MaxSize) {
		err = refusal.InvalidField("page_token", "it is not one that this method returned")
	}
	return page, err
}

func (s *Server) batchProto(r batches.Report) (*remitv1.Batch, error) {
	out := &remitv1.Batch{
		Id: r.ID, State: remitv1.BatchState(remitv1.BatchState_value["BATCH_STATE_"+string(r.State)]), Digest: r.Digest,
		Totals: totalsByUnit(r.Totals, r.Units), NextPageToken: pageToken(r.Next), Size: int32(r.Size),
		Order: orderProto(r.Order), OnFailure: remitv1.OnFailure(remitv1.OnFailure_value["ON_FAILURE_"+strings.ToUpper(r.OnFailure)]),
		Reasons: each(r.Reasons, reasonProto), Note: batches.Note(&r.Batch), Proposer: r.Proposer.ID, Url: s.pageURL("/batches/" + r.ID),
		ProposedAt: timeProto(r.ProposedAt), UpdatedAt: timeProto(r.UpdatedAt),
		Hidden: int32(r.Hidden), Undone: int32(r.Undone), UndoId: r.Undo, Paused: r.Paused, Resting: r.Resting && !r.State.Final(), Erased: r.ReceiptsAtErasure > 0,
	}
	if r.Executor != nil {
		out.Executor = r.Executor.ID
	}
	for state, n := range r.Counts {
		out.Counts = append(out.Counts, &remitv1.StateCount{State: stateProto(state), Count: int32(n)})
	}
	slices.SortFunc(out.GetCounts(), func(a, b *remitv1.StateCount) int { return int(a.GetState() - b.GetState()) })
	for _, m := range r.Members {
		member, err := s.intentProto(m)
		if err != nil {
			return nil, err
		}
		out.Members = append(out.Members, member)
	}
	return out, nil
}

func orderProto(order string) remitv1.Order {
	return remitv1.Order(remitv1.Order_value["ORDER_"+strings.ToUpper(order)])
}

func totalsByUnit(totals map[string]int64, units money.Units) []*remitv1.BatchTotal {
	return each(slices.Sorted(maps.Keys(totals)), func(unit string) *remitv1.BatchTotal {
		return &remitv1.BatchTotal{Unit: unit, Amount: totals[unit], Decimals: units.Stated(unit)}
	})
}

// sumProto is nil for a sum of no members.
func sumProto(sum batch.Sum) *remitv1.MemberSum {
	if sum.Members == 0 {
		return nil
	}
	out := &remitv1.MemberSum{
		Count: int32(sum.Members), Totals: totalsByUnit(sum.Totals, sum.Units), ByAction: map[string]int32{},
		Requirements: each(sum.Needs.Requirements(), requirementProto), Deadline: timeProto(sum.Deadline),
	}
	for name, n := range sum.ByAction {
		out.ByAction[name] = int32(n)
	}
	filled := sum.Filled()
	for _, r := range out.GetRequirements() {
		r.Filled = int32(filled[r.GetGroup()])
	}
	return out
}

func leftProto(left batches.Left) *remitv1.LeftMembers {
	return &remitv1.LeftMembers{Reason: reasonProto(left.Reason), Count: int32(left.Members), IntentIds: left.IDs}
}

func waitingProto(w batches.Waiting) *remitv1.WaitingBatch {
	return &remitv1.WaitingBatch{
		Id: w.ID, Size: int32(w.Size), Order: orderProto(w.Order), Note: batches.Note(&w.Batch), Proposer: w.Proposer.ID,
		ProposedAt: timeProto(w.ProposedAt), Awaiting: sumProto(w.Sum),
	}
}
