package server

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// approvalsProto gives what an intent needs and what it has. While it waits, that is as a decision would count now.
func (s *Server) approvalsProto(in *intent.Intent) ([]*remitv1.Requirement, []*remitv1.Approval) {
	requirements := each(in.Needs().Requirements(), requirementProto)
	approvals := each(in.Approvals, func(a intent.Approval) *remitv1.Approval {
		return &remitv1.Approval{Approver: a.By.ID, Time: timeProto(a.At)}
	})
	if !in.State.Waiting() || len(approvals) == 0 {
		return requirements, approvals
	}
	tally := s.replica.Authority.Tally(in)
	for _, r := range requirements {
		r.Filled = int32(tally.Filled[r.GetGroup()])
	}
	for i, a := range approvals {
		a.Void = obstacleProto(tally.Void[i])
	}
	return requirements, approvals
}

func requirementProto(r authority.Requirement) *remitv1.Requirement {
	out := &remitv1.Requirement{Group: r.Group, Count: int32(r.Count), Reason: r.Reason}
	if r.Fallback.Group != "" {
		out.Fallback = &remitv1.Fallback{Group: r.Fallback.Group, After: durationpb.New(r.Fallback.After)}
	}
	return out
}
