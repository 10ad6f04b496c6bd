package server

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/claims"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s exchangeService) ClaimTask(ctx context.Context, req *remitv1.ClaimTaskRequest) (*remitv1.ClaimTaskResponse, error) {
	wait, waitErr := readWait(ctx, req.GetWait(), 0)
	lease, leaseErr := readSpan("lease", req.GetLease())
	if err := errors.Join(waitErr, leaseErr); err != nil {
		return nil, err
	}
	c, err := s.replica.Claims.Claim(ctx, caller(ctx), claims.Request{Topology: req.GetTopology(), Task: req.GetTask(), Wait: wait, Lease: lease})
	if c == nil {
		return &remitv1.ClaimTaskResponse{}, err
	}
	return &remitv1.ClaimTaskResponse{
		Run: c.Run, Topology: c.Topology, Subject: c.Subject, Task: c.Task, Slot: c.Slot,
		Inputs: gatherProto(c.Inputs), Lease: c.Lease, LeasedUntil: timeProto(c.LeasedUntil),
	}, nil
}

func (s exchangeService) ExtendLease(ctx context.Context, req *remitv1.ExtendLeaseRequest) (*remitv1.ExtendLeaseResponse, error) {
	length, err := readSpan("duration", req.GetDuration())
	switch {
	case err != nil:
		return nil, err
	case req.GetRelease() && length > 0:
		return nil, refusal.InvalidField("duration", "a release has none; leave it out")
	case req.GetRelease():
		return &remitv1.ExtendLeaseResponse{}, s.replica.Claims.Release(ctx, caller(ctx), req.GetLease())
	}
	until, err := s.replica.Claims.Extend(ctx, caller(ctx), req.GetLease(), length)
	return &remitv1.ExtendLeaseResponse{LeasedUntil: timeProto(until)}, err
}

func (s exchangeService) ListTasks(ctx context.Context, req *remitv1.ListTasksRequest) (*remitv1.ListTasksResponse, error) {
	size, after, err := readPage[ledger.TaskCursor](req)
	if err != nil {
		return nil, err
	}
	page, next, err := s.replica.Claims.List(ctx, caller(ctx), claims.Listing{Topology: req.GetTopology(), Task: req.GetTask(), After: after, Size: size})
	return &remitv1.ListTasksResponse{Tasks: each(page, readyTaskProto), NextPageToken: pageToken(next)}, err
}

func readyTaskProto(t claims.Task) *remitv1.ReadyTask {
	return &remitv1.ReadyTask{
		Run: t.Run, Topology: t.Topology, Subject: t.Subject, Task: t.Task, Slot: t.Slot,
		ReadySince: timeProto(t.ReadySince), Deadline: timeProto(t.Deadline), LeasedBy: t.LeasedBy, LeasedUntil: timeProto(t.LeasedUntil),
	}
}
