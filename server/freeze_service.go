package server

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/freezes"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s authorityService) Freeze(ctx context.Context, req *remitv1.FreezeRequest) (*remitv1.FreezeResponse, error) {
	scope := authority.Scope{Principal: req.GetPrincipal(), Action: req.GetAction(), Target: req.GetTarget()}
	did, err := s.replica.Access.Freeze(ctx, caller(ctx), scope, req.GetReason())
	return &remitv1.FreezeResponse{Freezes: each(did.InForce, freezeProto), AlreadyFrozen: did.Already, NotRecorded: !did.Recorded}, err
}

func (s authorityService) Thaw(ctx context.Context, req *remitv1.ThawRequest) (*remitv1.ThawResponse, error) {
	scope := authority.Scope{Principal: req.GetPrincipal(), Action: req.GetAction(), Target: req.GetTarget()}
	inForce, err := s.replica.Access.Thaw(ctx, caller(ctx), scope, req.GetIfVersion(), req.GetReason())
	return &remitv1.ThawResponse{Freezes: each(inForce, freezeProto)}, err
}

func (s authorityService) ListFreezes(ctx context.Context, _ *remitv1.ListFreezesRequest) (*remitv1.ListFreezesResponse, error) {
	previews, incomplete, err := s.replica.Freezes.Previews(ctx, caller(ctx))
	return &remitv1.ListFreezesResponse{Incomplete: incomplete, Previews: each(previews, func(p freezes.Preview) *remitv1.ThawPreview {
		return &remitv1.ThawPreview{
			Freeze: freezeProto(p.FreezeOrder), MayThaw: p.MayThaw,
			Released: heldProto(p.Released), StillHeld: heldProto(p.StillHeld), NotSent: heldProto(p.NotSent),
		}
	})}, err
}

func (s authorityService) ListFreezeHistory(ctx context.Context, req *remitv1.ListFreezeHistoryRequest) (*remitv1.ListFreezeHistoryResponse, error) {
	size, below, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	events, next, err := s.replica.Freezes.History(ctx, caller(ctx), below, size)
	return &remitv1.ListFreezeHistoryResponse{Events: each(events, freezeEventProto), NextPageToken: pageToken(next)}, err
}

func freezeProto(f authority.FreezeOrder) *remitv1.Freeze {
	return &remitv1.Freeze{
		Principal: f.Principal, Action: f.Action, Target: f.Target, Reason: f.Reason, FrozenBy: f.By, FrozenAt: timeProto(f.At), Version: f.Version(),
		Repeats: each(f.Repeats, func(r authority.Repeat) *remitv1.FreezeEvent {
			return freezeEventProto(freezes.Event{Scope: f.Scope, By: r.By, At: r.At, Reason: r.Reason})
		}),
	}
}

func freezeEventProto(e freezes.Event) *remitv1.FreezeEvent {
	return &remitv1.FreezeEvent{Principal: e.Principal, Action: e.Action, Target: e.Target, Thawed: e.Thawed, Actor: e.By, Time: timeProto(e.At), Reason: e.Reason}
}

func heldProto(c freezes.Count) *remitv1.HeldIntents {
	return &remitv1.HeldIntents{Count: int32(c.Intents), Unseen: int32(c.Unseen), FirstIds: c.FirstIDs, Totals: each(c.Totals, func(t freezes.Total) *remitv1.HeldTotal {
		return &remitv1.HeldTotal{Amount: t.Amount, Unit: t.Unit, Decimals: t.Decimals}
	})}
}
