package server

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s intentService) ProposeBatch(ctx context.Context, req *remitv1.ProposeBatchRequest) (*remitv1.ProposeBatchResponse, error) {
	b, repeated, err := s.proposeBatch(ctx, req, false)
	if err != nil {
		return nil, err
	}
	// A sequence with a member that is denied stops at once, and its proposer should hear what came of that.
	if b.Stop != nil {
		b = s.replica.Batches.Await(ctx, b, batches.SettleWait)
	}
	out, err := s.answerBatch(ctx, b)
	return &remitv1.ProposeBatchResponse{Batch: out, Repeated: repeated}, err
}

// namedBatchRequest asks for a batch that is to be stored.
type namedBatchRequest interface {
	batchRequest
	GetIdempotencyKey() string
	GetNote() string
}

func (s intentService) proposeBatch(ctx context.Context, req namedBatchRequest, execute bool) (b batch.Batch, repeated bool, err error) {
	request, err := readBatch(req)
	if err != nil {
		return b, false, err
	}
	request.IdempotencyKey = req.GetIdempotencyKey()
	request.Note = req.GetNote()
	return s.replica.Batches.Propose(ctx, caller(ctx), request, execute)
}

func (s intentService) ExecuteBatch(ctx context.Context, req *remitv1.ExecuteBatchRequest) (*remitv1.ExecuteBatchResponse, error) {
	if _, err := readWait(ctx, req.GetWait(), defaultWait); err != nil {
		return nil, err
	}
	b, repeated, err := s.executeBatch(ctx, req)
	if err != nil {
		return nil, err
	}
	// The proposals are stored, and must not stay in memory while the batch runs.
	req.Proposals = nil
	memory.TabOf(ctx).Settle(0)
	wait, _ := readWait(ctx, req.GetWait(), defaultWait) // storing has used some of the caller's time
	out, err := s.answerBatch(ctx, s.replica.Batches.Await(ctx, b, leaveTimeToAnswer(ctx, wait)))
	return &remitv1.ExecuteBatchResponse{Batch: out, Repeated: repeated}, err
}

func (s intentService) executeBatch(ctx context.Context, req *remitv1.ExecuteBatchRequest) (b batch.Batch, repeated bool, err error) {
	switch {
	case req.GetBatchId() == "":
		return s.proposeBatch(ctx, req, true)
	case req.GetProposals() != nil || req.GetIdempotencyKey()+req.GetNote() != "" || req.GetOrder() != 0 || req.GetOnFailure() != 0:
		return b, false, refusal.InvalidField("batch_id", "give it or a batch to propose, not both")
	}
	b, err = s.replica.Batches.Execute(ctx, caller(ctx), req.GetBatchId())
	return b, false, err
}

// leaveTimeToAnswer shortens a wait that would end near the caller's deadline, since a batch's answer takes some reading.
func leaveTimeToAnswer(ctx context.Context, wait time.Duration) time.Duration {
	if deadline, has := ctx.Deadline(); has {
		left := time.Until(deadline)
		return min(wait, left-min(left/3, time.Second))
	}
	return wait
}

// answerBatch gives a batch that a request has changed, with the first page of its members.
func (s *Server) answerBatch(ctx context.Context, b batch.Batch) (*remitv1.Batch, error) {
	report, err := s.replica.Batches.ReportTo(ctx, caller(ctx), b, batches.Page{Size: defaultPageSize})
	if err != nil {
		return nil, err
	}
	return s.batchProto(report)
}

func (s intentService) PreviewBatch(ctx context.Context, req *remitv1.PreviewBatchRequest) (*remitv1.PreviewBatchResponse, error) {
	request, err := readBatch(req)
	if err != nil {
		return nil, err
	}
	request.IdempotencyKey = req.GetIdempotencyKey()
	report, sum, err := s.replica.Batches.Preview(ctx, caller(ctx), request, defaultPageSize)
	if err != nil {
		return nil, err
	}
	if report.Repeated {
		out, err := s.answerBatch(ctx, report.Batch)
		return &remitv1.PreviewBatchResponse{Batch: out, Repeated: true}, err
	}
	out, err := s.batchProto(report)
	if err != nil {
		return nil, err
	}
	out.Id = ""
	out.Digest = ""
	out.Url = ""
	for _, m := range out.GetMembers() {
		m.Id = ""
		m.Digest = ""
		m.Url = ""
		m.BatchId = ""
		m.Reasons = slices.DeleteFunc(m.GetReasons(), func(r *remitv1.Reason) bool { return r.GetCode() == string(intent.WaitsForBatch) })
	}
	return &remitv1.PreviewBatchResponse{Batch: out, Requirements: sumProto(sum).GetRequirements()}, nil
}

func (s intentService) ApproveBatch(ctx context.Context, req *remitv1.ApproveBatchRequest) (*remitv1.ApproveBatchResponse, error) {
	approval := kernel.Approval{Digest: req.GetDigest(), Note: req.GetNote(), Assertion: readAssertion(req.GetAssertion())}
	b, verdict, err := s.replica.Batches.Approve(ctx, caller(ctx), req.GetBatchId(), batches.Approval{Approval: approval, Except: req.GetExcept()})
	if err != nil {
		return nil, err
	}
	out, err := s.answerBatch(ctx, b)
	return &remitv1.ApproveBatchResponse{Batch: out, Approved: int32(verdict.Approved), Rejected: int32(verdict.Rejected), Left: each(verdict.Left, leftProto)}, err
}

func (s intentService) RejectBatch(ctx context.Context, req *remitv1.RejectBatchRequest) (*remitv1.RejectBatchResponse, error) {
	rejection := intent.Rejection{Note: req.GetNote(), Revise: req.GetRevise()}
	b, verdict, err := s.replica.Batches.Reject(ctx, caller(ctx), req.GetBatchId(), req.GetDigest(), rejection)
	if err != nil {
		return nil, err
	}
	out, err := s.answerBatch(ctx, b)
	return &remitv1.RejectBatchResponse{Batch: out, Rejected: int32(verdict.Rejected), Left: each(verdict.Left, leftProto)}, err
}

func (s intentService) CancelBatch(ctx context.Context, req *remitv1.CancelBatchRequest) (*remitv1.CancelBatchResponse, error) {
	b, err := s.replica.Batches.Cancel(ctx, caller(ctx), req.GetBatchId(), req.GetNote())
	if err != nil {
		return nil, err
	}
	out, err := s.answerBatch(ctx, b)
	return &remitv1.CancelBatchResponse{Batch: out}, err
}

var resumptions = map[remitv1.Resumption]batch.Choice{
	remitv1.Resumption_RESUMPTION_GO_ON: batch.GoOn,
	remitv1.Resumption_RESUMPTION_UNDO:  batch.UndoAll,
	remitv1.Resumption_RESUMPTION_STOP:  batch.LeaveAll,
}

func (s intentService) ResumeBatch(ctx context.Context, req *remitv1.ResumeBatchRequest) (*remitv1.ResumeBatchResponse, error) {
	choice, known := resumptions[req.GetResumption()]
	if !known {
		return nil, refusal.InvalidField("resumption", "it must be RESUMPTION_GO_ON, RESUMPTION_UNDO or RESUMPTION_STOP")
	}
	b, err := s.replica.Batches.Resume(ctx, caller(ctx), req.GetBatchId(), choice, req.GetNote())
	if err != nil {
		return nil, err
	}
	out, err := s.answerBatch(ctx, s.replica.Batches.Await(ctx, b, batches.SettleWait))
	return &remitv1.ResumeBatchResponse{Batch: out}, err
}

func (s intentService) GetBatch(ctx context.Context, req *remitv1.GetBatchRequest) (*remitv1.GetBatchResponse, error) {
	page, err := readMemberPage(req)
	if err != nil {
		return nil, err
	}
	page.States, err = readStates(req.GetStates())
	if err != nil {
		return nil, err
	}
	wait, err := readWait(ctx, req.GetWait(), 0)
	if err != nil {
		return nil, err
	}
	report, err := s.replica.Batches.Get(ctx, caller(ctx), req.GetBatchId(), page, leaveTimeToAnswer(ctx, wait))
	if err != nil {
		return nil, err
	}
	out, err := s.batchProto(report)
	return &remitv1.GetBatchResponse{Batch: out}, err
}

func (s reviewService) ReviewBatch(ctx context.Context, req *remitv1.ReviewBatchRequest) (*remitv1.ReviewBatchResponse, error) {
	page, err := readMemberPage(req)
	if err != nil {
		return nil, err
	}
	r, err := s.replica.Batches.Review(ctx, caller(ctx), req.GetBatchId(), req.GetExcept())
	if err != nil {
		return nil, err
	}
	report, err := s.replica.Batches.Report(ctx, r.Seen, page)
	if err != nil {
		return nil, err
	}
	resp := &remitv1.ReviewBatchResponse{
		UndoActions: r.Undos, Awaiting: sumProto(r.Awaiting), Approves: sumProto(r.Approves), Left: each(r.Left, leftProto),
		Approved: r.Approved, MoreUnusual: int32(r.MoreUnusual),
	}
	if r.Challenge != nil {
		resp.Signing = &remitv1.Signing{Challenge: r.Challenge, Passkeys: each(r.Who.SigningKeys(), passkeyProto)}
	}
	if err := s.addSurvey(ctx, resp, &r); err != nil {
		return nil, err
	}
	resp.Batch, err = s.batchProto(report)
	return resp, err
}

func (s reviewService) addSurvey(ctx context.Context, resp *remitv1.ReviewBatchResponse, r *batches.Review) error {
	for _, u := range r.Unusual {
		member, err := s.intentProto(u.Intent)
		if err != nil {
			return err
		}
		resp.Unusual = append(resp.Unusual, &remitv1.UnusualMember{Intent: member, Why: each(u.Why, reasonProto)})
	}
	impacts, err := s.replica.Intents.Impacts(ctx, r.Charges)
	if err != nil {
		return err
	}
	resp.Budgets = each(impacts, s.impactProto)
	resp.Largest, err = s.intentProtos(ctx, r.Largest)
	return err
}
