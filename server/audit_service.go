package server

import (
	"context"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

type auditService struct {
	remitv1.UnsafeAuditServiceServer
	*Server
}

func (s auditService) ListReceipts(ctx context.Context, req *remitv1.ListReceiptsRequest) (*remitv1.ListReceiptsResponse, error) {
	size, after, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	page, after, err := s.kernel.Receipts(ctx, caller(ctx), req.GetIntentId(), after, size)
	if err != nil {
		return nil, err
	}
	resp := &remitv1.ListReceiptsResponse{NextPageToken: pageToken(after), Receipts: make([]*remitv1.Receipt, len(page))}
	for i, stored := range page {
		if resp.Receipts[i], err = receiptProto(stored); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func receiptProto(stored ledger.Receipt) (*remitv1.Receipt, error) {
	r, err := receipts.Parse(stored.Body)
	out := &remitv1.Receipt{
		Kind: string(r.Kind), Time: timeProto(r.Time), Sequence: r.Seq, Actor: r.Actor,
		Action: r.Action, Amount: r.Amount, Unit: r.Unit, Outcome: r.Outcome, State: stateProto(intent.State(r.State)),
		Body: string(stored.Body), Detail: string(stored.Detail),
	}
	if r.Chain != receipts.AuthorityChain {
		out.IntentId = r.Chain
	}
	return out, err
}
