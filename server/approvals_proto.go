package server

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// addApprovals adds what an intent needs and what it has. While it waits, that is as a decision would count now.
func (s *Server) addApprovals(out *remitv1.Intent, in *intent.Intent) {
	out.Requirements = each(in.Needs().Requirements(), requirementProto)
	out.Approvals = each(in.Approvals, func(a intent.Approval) *remitv1.Approval {
		given := &remitv1.Approval{Approver: a.By.ID, Time: timeProto(a.At), Passkey: a.By.Passkey}
		if a.Uncounted {
			given.Void = reasonProto(intent.Because(intent.NotCounted, "it had lapsed or was held when the call was sent, which rested on the others"))
		}
		return given
	})
	if !in.State.Waiting() || len(in.Approvals) == 0 {
		return
	}
	tally := s.replica.Authority.Tally(in)
	for _, r := range out.GetRequirements() {
		r.Filled = int32(tally.Filled[r.GetGroup()])
	}
	for i, a := range out.GetApprovals() {
		a.Void = obstacleProto(tally.Void[i])
	}
	for i, r := range out.GetReasons() {
		if r.GetCode() == string(intent.ApprovalRequired) {
			out.Reasons[i] = reasonProto(tally.Reason())
		}
	}
}

func requirementProto(r authority.Requirement) *remitv1.Requirement {
	out := &remitv1.Requirement{Group: r.Group, Count: int32(r.Count), Reason: r.Reason, Signed: r.Signed}
	if r.Fallback.Group != "" {
		out.Fallback = &remitv1.Fallback{Group: r.Fallback.Group, After: durationpb.New(r.Fallback.After)}
	}
	return out
}
