package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// maxCitingPage is small, because each intent is loaded whole.
const maxCitingPage = 100

func (s reviewService) ReviewRun(ctx context.Context, req *remitv1.ReviewRunRequest) (*remitv1.ReviewRunResponse, error) {
	size, after, err := readPage[string](req)
	if err != nil {
		return nil, err
	}
	mayCancel, state, err := s.replica.Runs.MayCancel(ctx, caller(ctx), req.GetRun())
	if err != nil {
		return nil, err
	}
	var resp *remitv1.ReviewRunResponse
	var citing []string
	err = s.replica.Runs.Read(ctx, caller(ctx), req.GetRun(), func(h *exchange.Held, intents []string) {
		resp = reviewedRunProto(h)
		citing = intents
	})
	if refused := refusal.Of(err); mayCancel && refused != nil && refused.Code == refusal.RunNotFound {
		return &remitv1.ReviewRunResponse{State: runStateProto(state), MayCancel: true}, nil
	}
	if err != nil {
		return nil, err
	}
	who, err := s.replica.Authority.Identify(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	page, err := s.replica.Intents.Named(ctx, who, citing, after, min(size, maxCitingPage))
	if err != nil {
		return nil, err
	}
	resp.MayCancel = mayCancel
	resp.NextPageToken = pageToken(page.Next)
	resp.HiddenIntents = int32(page.Hidden)
	resp.Intents, err = s.intentProtos(ctx, page.Intents)
	return resp, err
}

func reviewedRunProto(h *exchange.Held) *remitv1.ReviewRunResponse {
	resp := &remitv1.ReviewRunResponse{
		State: runStateProto(h.View(h.Now).State), Limits: runLimitsProto(h.Plan.Limits), Subgraphs: map[string]*remitv1.RunLimits{},
	}
	for name, subgraph := range h.Plan.Subgraphs {
		resp.Subgraphs[name] = runLimitsProto(subgraph.Limits)
	}
	return resp
}

func runLimitsProto(l topology.Limits) *remitv1.RunLimits {
	limits := &remitv1.RunLimits{Messages: int64(l.Messages), Tokens: l.Tokens}
	if l.Time > 0 {
		limits.Time = durationpb.New(time.Duration(l.Time))
	}
	return limits
}

func (s reviewService) ReviewTask(ctx context.Context, req *remitv1.ReviewTaskRequest) (*remitv1.ReviewTaskResponse, error) {
	place := run.Place{Task: req.GetTask(), Slot: req.GetSlot()}
	a, err := s.replica.Runs.Assignment(ctx, caller(ctx), req.GetRun(), place, req.GetIdempotencyKey())
	if err != nil {
		return nil, err
	}
	resp := &remitv1.ReviewTaskResponse{
		Topology: a.Topology, Subject: a.Subject, RunState: runStateProto(a.RunState), RunReason: a.Why,
		Turn: a.Turn, CallerSentLast: a.SentLast, ResultNeeded: a.ResultNeeded,
		Status: &remitv1.TaskStatus{
			Task: a.Task, Slot: a.Slot, State: string(a.State), Round: int32(a.Round), Try: int32(a.Try), Waves: int32(a.Waves),
			Deadline: timeProto(a.Deadline), Missing: each(a.Missing, gapProto),
		},
		Revisable: each(a.Revisable, revisableProto),
		SlotOwners: each(a.HandsOut, func(n *topology.Node) *remitv1.SlotOwners {
			return &remitv1.SlotOwners{Task: n.Name, Owners: n.Owners}
		}),
	}
	if a.Admitted != nil {
		resp.Admitted = &remitv1.SendResponse{Messages: each(a.Admitted.Messages, messageProto), Skipped: each(a.Admitted.Skipped, skipProto)}
	}
	return resp, nil
}
