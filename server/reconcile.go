package server

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/reconciling"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s auditService) Reconcile(ctx context.Context, req *remitv1.ReconcileRequest) (*remitv1.ReconcileResponse, error) {
	since, sinceErr := readTime("since", req.GetSince())
	until, untilErr := readTime("until", req.GetUntil())
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return nil, err
	}
	results, err := s.replica.Reconciling.Reconcile(ctx, caller(ctx), req.GetAction(), since, until)
	return &remitv1.ReconcileResponse{Reconciliations: each(results, reconciliationProto)}, err
}

func (s auditService) FinishRestore(ctx context.Context, req *remitv1.FinishRestoreRequest) (*remitv1.FinishRestoreResponse, error) {
	results, err := s.replica.Reconciling.FinishRestore(ctx, caller(ctx), req.GetUnproven())
	return &remitv1.FinishRestoreResponse{Reconciliations: each(results, reconciliationProto)}, err
}

func (s auditService) ListBreaks(ctx context.Context, req *remitv1.ListBreaksRequest) (*remitv1.ListBreaksResponse, error) {
	size, after, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	only := req.GetBreakId()
	if only != 0 {
		size = 1
		after = only - 1
	}
	page, after, err := s.replica.Reconciling.Breaks(ctx, caller(ctx), req.GetIncludeClosed(), after, size)
	if only != 0 {
		page = slices.DeleteFunc(page, func(b ledger.Break) bool { return b.ID != only })
		after = 0
	}
	return &remitv1.ListBreaksResponse{Breaks: each(page, breakProto), NextPageToken: pageToken(after)}, err
}

func (s auditService) CloseBreak(ctx context.Context, req *remitv1.CloseBreakRequest) (*remitv1.CloseBreakResponse, error) {
	closed, recorded, err := s.replica.Reconciling.CloseBreak(ctx, caller(ctx), req.GetBreakId(), req.GetNote())
	return &remitv1.CloseBreakResponse{Break: breakProto(closed), NotRecorded: !recorded}, err
}

func (s auditService) Erase(ctx context.Context, req *remitv1.EraseRequest) (*remitv1.EraseResponse, error) {
	switch {
	case req.GetBreakId() == 0:
		return &remitv1.EraseResponse{}, s.replica.Erasure.Erase(ctx, caller(ctx), req.GetIntentId(), req.GetNote())
	case req.GetIntentId() != "":
		return nil, refusal.InvalidField("break_id", "give either it or intent_id")
	}
	return &remitv1.EraseResponse{}, s.replica.Reconciling.EraseRecord(ctx, caller(ctx), req.GetBreakId(), req.GetNote())
}

func reconciliationProto(r reconciling.Reconciliation) *remitv1.Reconciliation {
	out := &remitv1.Reconciliation{
		Action: r.Action, Since: timeProto(r.Since), Until: timeProto(r.Until),
		Records: int32(r.Records), Intents: int32(r.Intents), InFlight: int32(r.InFlight),
		Disagreements: int32(r.Disagreements), Opened: int32(r.Opened), Recovered: int32(r.Recovered),
	}
	if errors.Is(r.Err, ledger.ErrUnavailable) {
		out.Error = ledger.ErrUnavailable.Error()
	} else if errors.Is(r.Err, ledger.ErrStatement) {
		out.Error = ledger.ErrStatement.Error() + " in the database; the server's log has the cause"
	} else if r.Err != nil {
		out.Error = r.Err.Error()
	}
	return out
}

func breakProto(b ledger.Break) *remitv1.Break {
	out := &remitv1.Break{
		Id: b.ID, Kind: b.Kind, IntentId: b.IntentID, Action: b.Action, Record: b.Record, Message: b.Message,
		OpenedAt: timeProto(b.OpenedAt), ClosedBy: b.ClosedBy, Note: b.Note, BatchId: b.BatchID,
	}
	if r := b.Stray; r != nil {
		out.Stray = &remitv1.StrayRecord{Text: r.Text, Cut: r.Cut, Erased: r.Erased, Amount: r.Amount, Unit: r.Unit, Decimals: r.Decimals, Time: timeProto(r.Time)}
	}
	if b.ClosedAt != nil {
		out.ClosedAt = timeProto(*b.ClosedAt)
	}
	return out
}
