package server

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

type exchangeService struct {
	remitv1.UnsafeExchangeServiceServer
	*Server
}

func (s exchangeService) OpenRun(ctx context.Context, req *remitv1.OpenRunRequest) (*remitv1.OpenRunResponse, error) {
	opening := run.Opening{Topology: req.GetTopology(), Subject: req.GetSubject()}
	opening.Without = each(req.GetWithout(), func(e *remitv1.Edge) run.Edge { return run.Edge{From: e.GetFromTask(), To: e.GetToTask()} })
	id, err := s.replica.Runs.Open(ctx, caller(ctx), opening, req.GetIdempotencyKey())
	return &remitv1.OpenRunResponse{Run: id}, err
}

func (s exchangeService) Send(ctx context.Context, req *remitv1.SendRequest) (*remitv1.SendResponse, error) {
	send := s.sendItems
	if len(req.GetEnvelopes()) > 0 {
		send = s.sendEnvelopes
	}
	sent, err := send(ctx, req)
	if err != nil {
		return nil, err
	}
	return &remitv1.SendResponse{Messages: each(sent.Messages, messageProto), Skipped: each(sent.Skipped, skipProto)}, nil
}

func (s exchangeService) sendItems(ctx context.Context, req *remitv1.SendRequest) (*run.Sending, error) {
	request := run.Request{Task: req.GetTask(), Basis: req.GetBasis(), Key: req.GetIdempotencyKey(), Turn: req.GetTurn()}
	bodies := map[string][]byte{}
	for _, it := range req.GetItems() {
		item := run.Item{
			To: it.GetTo(), Slot: it.GetSlot(), Outcome: run.Outcome(it.GetOutcome()), BodySize: len(it.GetBody()), Estimate: it.GetEstimate(),
			Cost: run.Cost{TokensIn: it.GetCost().GetTokensIn(), TokensOut: it.GetCost().GetTokensOut(), Model: it.GetCost().GetModel()},
		}
		if it.GetSummary() != nil {
			item.Summary, item.Unreadable = exchange.ReadSummary(readStruct(it.GetSummary()))
		}
		if item.BodySize > 0 {
			item.Body = receipts.Hash(it.GetBody())
			bodies[item.Body] = it.GetBody()
		}
		request.Items = append(request.Items, item)
	}
	return s.replica.Runs.Send(ctx, caller(ctx), req.GetRun(), req.GetLease(), request, bodies)
}

func (s exchangeService) sendEnvelopes(ctx context.Context, req *remitv1.SendRequest) (*run.Sending, error) {
	if len(req.GetItems()) > 0 || req.GetBasis() != "" || req.GetIdempotencyKey() != "" {
		return nil, refusal.InvalidField("envelopes", "they take the place of items, basis and idempotency_key; leave those out")
	}
	if req.GetLease() != "" {
		return nil, refusal.InvalidField("lease", "it cannot go with envelopes; send items, or leave it out")
	}
	envelopes := make([]exchange.Envelope, len(req.GetEnvelopes()))
	for i, fields := range req.GetEnvelopes() {
		var err error
		envelopes[i], err = exchange.ReadEnvelope(readStruct(fields))
		if err != nil {
			return nil, refusal.InvalidField(fmt.Sprintf("envelopes.%d", i), "%v", err)
		}
	}
	return s.replica.Runs.SendEnvelopes(ctx, caller(ctx), req.GetRun(), req.GetTask(), envelopes)
}

func (s exchangeService) Receive(ctx context.Context, req *remitv1.ReceiveRequest) (*remitv1.ReceiveResponse, error) {
	wait, err := readWait(ctx, req.GetWait(), 0)
	if err != nil {
		return nil, err
	}
	mail, err := s.replica.Runs.Receive(ctx, caller(ctx), req.GetRun(), int(req.GetAfter()), wait)
	resp := &remitv1.ReceiveResponse{Next: int32(mail.Next), State: runStateProto(mail.State)}
	if req.GetEnvelopes() {
		resp.Envelopes = each(mail.Deliveries, envelopeProto)
	} else {
		resp.Messages = each(mail.Deliveries, func(d run.Delivery) *remitv1.Message { return messageProto(d.Message) })
	}
	return resp, err
}

func (s exchangeService) Gather(ctx context.Context, req *remitv1.GatherRequest) (*remitv1.GatherResponse, error) {
	wait, err := readWait(ctx, req.GetWait(), 0)
	if err != nil {
		return nil, err
	}
	g, err := s.replica.Runs.Gather(ctx, caller(ctx), req.GetRun(), run.Place{Task: req.GetTask(), Slot: req.GetSlot()}, wait)
	return gatherProto(g), err
}

func (s exchangeService) GetArtefact(ctx context.Context, req *remitv1.GetArtefactRequest) (*remitv1.GetArtefactResponse, error) {
	a, err := s.replica.Runs.Artefact(ctx, caller(ctx), req.GetHandle())
	if err != nil {
		return nil, err
	}
	resp := &remitv1.GetArtefactResponse{Author: a.By, Inputs: a.Inputs, Superseded: a.Superseded, Body: a.Content}
	if a.Message != nil {
		resp.Message = messageProto(a.Message)
		resp.Summary = resp.GetMessage().GetSummary()
		resp.Basis = a.Basis
		resp.Digest = a.Digest
	}
	return resp, nil
}

func (s exchangeService) ActivateRoute(ctx context.Context, req *remitv1.ActivateRouteRequest) (*remitv1.ActivateRouteResponse, error) {
	return &remitv1.ActivateRouteResponse{Run: req.GetRun()}, s.replica.Runs.ActivateRoute(ctx, caller(ctx), req.GetRun(), req.GetRoute(), req.GetReason())
}

func (s exchangeService) CancelRun(ctx context.Context, req *remitv1.CancelRunRequest) (*remitv1.CancelRunResponse, error) {
	state, err := s.replica.Runs.Cancel(ctx, caller(ctx), req.GetRun(), req.GetReason())
	return &remitv1.CancelRunResponse{State: runStateProto(state)}, err
}

func (s exchangeService) GetRun(ctx context.Context, req *remitv1.GetRunRequest) (resp *remitv1.GetRunResponse, err error) {
	err = s.replica.Runs.Read(ctx, caller(ctx), req.GetRun(), func(h *exchange.Held, intents []string) {
		resp = runProto(h, caller(ctx).ID)
		resp.Intents = intents
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// readWait reads how long a call may wait, and leaves room to answer before the caller's deadline.
func readWait(ctx context.Context, asked *durationpb.Duration, wait time.Duration) (time.Duration, error) {
	if asked != nil {
		wait = asked.AsDuration()
		if wait < 0 || wait > maxWait {
			return 0, refusal.InvalidField("wait", "it must be between zero and %s", maxWait)
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		wait = min(wait, left-min(left/5, replyMargin))
	}
	return wait, nil
}
