package server

import (
	"context"
	"errors"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/exports"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/witness"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

type auditService struct {
	remitv1.UnsafeAuditServiceServer
	*Server
}

func (s auditService) ListReceipts(ctx context.Context, req *remitv1.ListReceiptsRequest) (*remitv1.ListReceiptsResponse, error) {
	size, from, pageErr := readPage[int64](req)
	states, statesErr := readStates(req.GetStates())
	since, sinceErr := readTime("since", req.GetSince())
	until, untilErr := readTime("until", req.GetUntil())
	if err := errors.Join(pageErr, statesErr, sinceErr, untilErr); err != nil {
		return nil, err
	}
	page, from, err := s.replica.Log.List(ctx, caller(ctx), ledger.ReceiptFilter{
		Chain: req.GetIntentId(), Since: since, Until: until, States: states,
		Kinds: each(req.GetKinds(), func(kind string) receipts.Kind { return receipts.Kind(kind) }),
		Actor: req.GetPrincipal(), Approver: req.GetApprover(), Action: req.GetAction(), Resource: req.GetResource(),
		MinAmount: req.MinAmount, MaxAmount: req.MaxAmount, Unit: req.GetUnit(),
	}, from, size)
	if err != nil {
		return nil, err
	}
	resp := &remitv1.ListReceiptsResponse{NextPageToken: pageToken(from), Receipts: make([]*remitv1.Receipt, len(page))}
	for i, stored := range page {
		resp.Receipts[i], err = receiptProto(stored)
		if err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func (s auditService) WatchReceipts(req *remitv1.WatchReceiptsRequest, stream remitv1.AuditService_WatchReceiptsServer) error {
	ctx := stream.Context()
	return s.replica.Log.Watch(ctx, caller(ctx), req.FromPosition, func(stored query.Receipt) error {
		r, err := receiptProto(stored)
		if err != nil {
			return err
		}
		return stream.Send(&remitv1.WatchReceiptsResponse{Receipt: r})
	})
}

func (s auditService) GetCheckpoint(ctx context.Context, req *remitv1.GetCheckpointRequest) (_ *remitv1.GetCheckpointResponse, err error) {
	var c witness.Cosigned
	if req.GetWitnessed() {
		c, err = s.replica.Exports.Checkpoint(ctx, caller(ctx))
	} else {
		c.Signed, err = s.replica.Log.Checkpoint(ctx, caller(ctx))
	}
	return &remitv1.GetCheckpointResponse{Checkpoint: c.Note, Origin: c.Origin, Size: c.Size, Root: c.Root[:], Witnesses: each(c.Answers, cosigningProto)}, err
}

func cosigningProto(a witness.Answer) *remitv1.Cosigning {
	out := &remitv1.Cosigning{Witness: a.Witness}
	if a.Problem != nil {
		out.Problem = a.Problem.Error()
	}
	return out
}

func (s auditService) GetProof(ctx context.Context, req *remitv1.GetProofRequest) (_ *remitv1.GetProofResponse, err error) {
	var proof []tlog.Hash
	switch claim := req.GetClaim().(type) {
	case *remitv1.GetProofRequest_Position:
		proof, err = s.replica.Log.ProveInclusion(ctx, caller(ctx), claim.Position, req.GetSize())
	case *remitv1.GetProofRequest_EarlierSize:
		proof, err = s.replica.Log.ProveConsistency(ctx, caller(ctx), claim.EarlierSize, req.GetSize())
	default:
		err = refusal.InvalidField("position", "give a position or an earlier_size")
	}
	return &remitv1.GetProofResponse{Hashes: each(proof, func(h tlog.Hash) []byte { return h[:] })}, err
}

func (s auditService) Export(req *remitv1.ExportRequest, stream remitv1.AuditService_ExportServer) error {
	since, sinceErr := readTime("since", req.GetSince())
	until, untilErr := readTime("until", req.GetUntil())
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return err
	}
	ctx := stream.Context()
	r := exports.Request{
		Intents: withFirst(req.GetIntentId(), req.GetIntentIds()), Earlier: withFirst(req.GetEarlierSize(), req.GetEarlierSizes()),
		Since: since, Until: until, Visible: req.GetVisible(), Team: req.GetTeam(),
		Withhold: each(req.GetWithhold(), func(part string) receipts.Part { return receipts.Part(part) }),
	}
	return s.replica.Exports.Export(ctx, caller(ctx), r, func(c exports.Chunk) error {
		return stream.Send(&remitv1.ExportResponse{
			Data: c.Data, Done: c.Done, Total: c.Total,
			Withheld: each(c.Withheld, func(part receipts.Part) string { return string(part) }), Witnesses: each(c.Witnesses, cosigningProto),
		})
	})
}

// withFirst joins a field for one value to the list that was added beside it.
func withFirst[T comparable](first T, rest []T) []T {
	var unset T
	if first == unset {
		return rest
	}
	return append([]T{first}, rest...)
}

func (s auditService) Acknowledge(ctx context.Context, req *remitv1.AcknowledgeRequest) (*remitv1.AcknowledgeResponse, error) {
	return &remitv1.AcknowledgeResponse{}, s.replica.Reconciling.Acknowledge(ctx, caller(ctx), req.GetFindings(), req.GetNote())
}

func receiptProto(stored query.Receipt) (*remitv1.Receipt, error) {
	r, err := receipts.Parse(stored.Body)
	out := &remitv1.Receipt{
		Kind: string(r.Kind), Time: timeProto(r.Time), Chain: r.Chain, Sequence: r.Seq, Actor: r.Actor,
		Action: r.Action, Amount: r.Amount, Unit: r.Unit, Outcome: r.Outcome, State: stateProto(intent.State(r.State)),
		Decimals: stored.Units.Stated(r.Unit), Body: string(stored.Body), Detail: string(stored.Detail),
	}
	if r.Chain != receipts.AuthorityChain && r.Kind != receipts.KindExchange {
		out.IntentId = r.Chain
	}
	if stored.Position != ledger.NoPosition {
		out.Position = &stored.Position
	}
	return out, err
}
