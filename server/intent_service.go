package server

import (
	"context"
	"time"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type intentService struct {
	remitv1.UnsafeIntentServiceServer
	*Server
}

// answer converts what a method of the kernel returned.
func (s *Server) answer(in intent.Intent, err error) (*remitv1.Intent, error) {
	if err != nil {
		return nil, err
	}
	return s.intentProto(in)
}

func (s intentService) Propose(ctx context.Context, req *remitv1.ProposeRequest) (*remitv1.ProposeResponse, error) {
	proposal, err := readProposal(req.GetProposal())
	if err != nil {
		return nil, err
	}
	began := time.Now()
	in, err := s.replica.Kernel.Propose(ctx, caller(ctx), proposal)
	s.markUndone(ctx, &in, began)
	out, err := s.answer(in, err)
	return &remitv1.ProposeResponse{Intent: out}, err
}

// markUndone looks for an undo that an intent's own row does not know of. It spares that query an intent
// which has taken effect since the request began, and its failure does not keep an outcome from a caller.
func (s *Server) markUndone(ctx context.Context, in *intent.Intent, began time.Time) {
	if in.EffectAt.Before(s.replica.Undos.Ledger.Now().Add(-time.Since(began))) {
		_ = s.replica.Undos.Mark(ctx, in)
	}
}

const (
	defaultWait = 30 * time.Second
	maxWait     = 10 * time.Minute
	// replyMargin is kept back from a caller's deadline, so that it gets the intent instead of a timeout.
	replyMargin = 100 * time.Millisecond
)

func (s intentService) Execute(ctx context.Context, req *remitv1.ExecuteRequest) (*remitv1.ExecuteResponse, error) {
	wait, err := readWait(ctx, req.GetWait(), defaultWait)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	in, err := s.execute(ctx, req, wait)
	if err != nil {
		return nil, err
	}
	s.markUndone(ctx, &in, began)
	// The outcome matters more than a reply that cannot be had now. That stays for the next call.
	_, _ = s.addReply(ctx, &in)
	out, err := s.replyProto(in, req.GetToolResult())
	return &remitv1.ExecuteResponse{Intent: out}, err
}

func (s intentService) execute(ctx context.Context, req *remitv1.ExecuteRequest, wait time.Duration) (intent.Intent, error) {
	if req.GetIntentId() != "" {
		return s.replica.Kernel.Execute(ctx, caller(ctx), req.GetIntentId(), wait)
	}
	proposal, err := readProposal(req.GetProposal())
	if err != nil {
		return intent.Intent{}, refusal.InvalidField("proposal", "give a proposal or an intent_id")
	}
	return s.replica.Kernel.ProposeAndExecute(ctx, caller(ctx), proposal, wait)
}

func (s intentService) Approve(ctx context.Context, req *remitv1.ApproveRequest) (*remitv1.ApproveResponse, error) {
	approval := kernel.Approval{Digest: req.GetDigest(), Note: req.GetNote(), Assertion: readAssertion(req.GetAssertion())}
	in, added, err := s.replica.Kernel.Approve(ctx, caller(ctx), req.GetIntentId(), approval)
	out, err := s.answer(in, err)
	return &remitv1.ApproveResponse{Intent: out, NotRecorded: !added}, err
}

func (s intentService) Reject(ctx context.Context, req *remitv1.RejectRequest) (*remitv1.RejectResponse, error) {
	rejection := intent.Rejection{Note: req.GetNote(), Revise: req.GetRevise()}
	in, stands, err := s.replica.Kernel.Reject(ctx, caller(ctx), req.GetIntentId(), req.GetDigest(), rejection)
	out, err := s.answer(in, err)
	return &remitv1.RejectResponse{Intent: out, NotRecorded: !stands}, err
}

func (s intentService) Cancel(ctx context.Context, req *remitv1.CancelRequest) (*remitv1.CancelResponse, error) {
	in, err := s.answer(s.replica.Kernel.Cancel(ctx, caller(ctx), req.GetIntentId(), req.GetNote()))
	return &remitv1.CancelResponse{Intent: in}, err
}

func (s intentService) Resolve(ctx context.Context, req *remitv1.ResolveRequest) (*remitv1.ResolveResponse, error) {
	applied := req.GetOutcome() == remitv1.Outcome_OUTCOME_APPLIED
	if !applied && req.GetOutcome() != remitv1.Outcome_OUTCOME_NOT_APPLIED {
		return nil, refusal.InvalidField("outcome", "it must be OUTCOME_APPLIED or OUTCOME_NOT_APPLIED")
	}
	in, err := s.answer(s.replica.Kernel.Resolve(ctx, caller(ctx), req.GetIntentId(), int(req.GetAttempts()), applied, req.GetNote()))
	return &remitv1.ResolveResponse{Intent: in}, err
}

func (s intentService) Compensate(ctx context.Context, req *remitv1.CompensateRequest) (*remitv1.CompensateResponse, error) {
	proposal := kernel.Proposal{IdempotencyKey: req.GetIdempotencyKey(), Purpose: req.GetPurpose(), Note: req.GetNote()}
	in, err := s.answer(s.replica.Kernel.Compensate(ctx, caller(ctx), req.GetIntentId(), proposal))
	return &remitv1.CompensateResponse{Intent: in}, err
}
