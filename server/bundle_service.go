package server

import (
	"context"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/filediff"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/planning"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// changeRequest is one that carries a bundle, or a team's folder.
type changeRequest interface {
	GetFiles() map[string][]byte
	GetTeam() string
	GetReplaceTeams() []string
}

func readChange(req changeRequest) bundle.Change {
	return bundle.Change{Team: req.GetTeam(), Files: req.GetFiles(), Replace: req.GetReplaceTeams()}
}

func (s authorityService) ApplyBundle(ctx context.Context, req *remitv1.ApplyBundleRequest) (*remitv1.ApplyBundleResponse, error) {
	applied, err := s.replica.Access.ApplyBundle(ctx, caller(ctx), readChange(req), req.GetIfActive(), req.GetNote())
	resp := &remitv1.ApplyBundleResponse{Digest: applied.Digest, Previous: applied.Previous, Warnings: each(applied.Warnings, bundle.Problem.String)}
	if err == nil && applied.Intent != nil {
		resp.Intent, err = s.intentProto(*applied.Intent)
	}
	return resp, err
}

func (s authorityService) GetBundle(ctx context.Context, req *remitv1.GetBundleRequest) (*remitv1.GetBundleResponse, error) {
	stored, err := s.replica.Access.Bundle(ctx, caller(ctx), req.GetDigest(), req.GetTeam())
	return &remitv1.GetBundleResponse{Digest: stored.Digest, Files: stored.Files, Active: stored.Active, Root: stored.Root}, err
}

func (s authorityService) ListBundles(ctx context.Context, req *remitv1.ListBundlesRequest) (*remitv1.ListBundlesResponse, error) {
	size, below, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	page, next, err := s.replica.Access.Activations(ctx, caller(ctx), req.GetTeam(), req.GetRootOnly(), below, size)
	return &remitv1.ListBundlesResponse{NextPageToken: pageToken(next), Activations: each(page, func(a ledger.Activation) *remitv1.Activation {
		return &remitv1.Activation{Digest: a.Digest, Time: timeProto(a.Time), AppliedBy: a.Actor, IntentId: a.IntentID, Previous: a.Previous}
	})}, err
}

func (s authorityService) DiffBundles(ctx context.Context, req *remitv1.DiffBundlesRequest) (*remitv1.DiffBundlesResponse, error) {
	stored, base, err := s.replica.Access.BundleAndBase(ctx, caller(ctx), req.GetDigest(), req.GetBase(), req.GetTeam())
	if err != nil {
		return nil, err
	}
	changes := filediff.Compare(base.Files, stored.Files, filediff.Limits{FileBytes: memory.MiB, DiffBytes: 512 * memory.KiB})
	return &remitv1.DiffBundlesResponse{Digest: stored.Digest, Base: base.Digest, BaseActive: base.Active, Files: each(changes, func(c filediff.Change) *remitv1.FileChange {
		return &remitv1.FileChange{Path: c.Path, Change: c.Kind, Diff: strings.ToValidUTF8(c.Hunks, "\uFFFD"), Omitted: c.Omitted}
	})}, nil
}

func (s authorityService) PlanBundle(req *remitv1.PlanBundleRequest, stream remitv1.AuthorityService_PlanBundleServer) error {
	since, err := readTime("since", req.GetSince())
	if err != nil {
		return err
	}
	ctx := stream.Context()
	p, err := s.replica.Planning.PlanBundle(ctx, caller(ctx), readChange(req), since, func(step planning.PlanStep) error {
		return stream.Send(&remitv1.PlanBundleResponse{Done: step.Done, Total: step.Total, Differences: each(step.Differences, differenceProto)})
	})
	if err != nil {
		return err
	}
	return stream.Send(&remitv1.PlanBundleResponse{Plan: &remitv1.Plan{
		Active: p.Active, Candidate: p.Candidate, Warnings: each(p.Warnings, bundle.Problem.String),
		Edits: p.Edits, Omitted: int32(p.Omitted), Replay: replayProto(p.Coverage, p.Totals), OpenIntents: p.Open, Summary: p.Lines(),
		Rights: each(p.Rights, func(c plan.RightChange) *remitv1.RightChange {
			return &remitv1.RightChange{Principal: c.Principal, Rights: rightsProto(c.Rights), Grant: c.Grant, Before: c.Before.String(), After: c.After.String()}
		}),
	}})
}

func (s authorityService) StartShadow(ctx context.Context, req *remitv1.StartShadowRequest) (*remitv1.StartShadowResponse, error) {
	c, err := s.replica.Planning.StartShadow(ctx, caller(ctx), readChange(req))
	if err != nil {
		return nil, err
	}
	return &remitv1.StartShadowResponse{Digest: c.Bundle.Digest, Warnings: each(c.Warnings, bundle.Problem.String)}, nil
}

func (s authorityService) StopShadow(ctx context.Context, req *remitv1.StopShadowRequest) (*remitv1.StopShadowResponse, error) {
	digest, err := s.replica.Planning.StopShadow(ctx, caller(ctx), req.GetTeam())
	return &remitv1.StopShadowResponse{Digest: digest}, err
}

func (s authorityService) GetShadow(ctx context.Context, req *remitv1.GetShadowRequest) (*remitv1.GetShadowResponse, error) {
	size, below, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	shadow, page, next, err := s.replica.Planning.Shadow(ctx, caller(ctx), req.GetTeam(), below, size)
	return &remitv1.GetShadowResponse{Differences: each(page, differenceProto), NextPageToken: pageToken(next), Shadow: &remitv1.Shadow{
		Digest: shadow.Digest, StartedBy: shadow.StartedBy, StartedAt: timeProto(shadow.StartedAt), CaughtUp: shadow.CaughtUp,
		Trouble: shadow.Trouble, Replay: replayProto(shadow.Coverage, shadow.Totals), Summary: shadowSummary(shadow),
	}}, err
}

func shadowSummary(s planning.Shadow) []string {
	lines := plan.Outcomes(s.StartedAt, s.Coverage, s.Totals)
	if s.Full {
		lines = append(lines, "older differences have been dropped, and are not in these totals")
	}
	switch {
	case s.Trouble != "":
		return append(lines, "it has stopped: "+s.Trouble)
	case s.Behind > 0:
		return append(lines, fmt.Sprintf("receipts that it has yet to look at: %d", s.Behind))
	case s.Team != "" && !s.CaughtUp:
		return append(lines, "it has not yet looked at the latest receipts")
	}
	return lines
}

func replayProto(coverage plan.Coverage, totals plan.Totals) *remitv1.Replay {
	skipped := map[string]int64{}
	for gap, n := range coverage.Skipped {
		skipped[string(gap)] = n
	}
	return &remitv1.Replay{Replayed: coverage.Replayed, Skipped: skipped, Totals: each(totals, func(t plan.Total) *remitv1.Total {
		return &remitv1.Total{Effect: string(t.Effect), Intents: t.Intents, Amount: t.Amount, Unit: t.Unit, Decimals: t.Units.Stated(t.Unit)}
	})}
}

func differenceProto(d plan.Difference) *remitv1.Difference {
	return &remitv1.Difference{
		IntentId: d.IntentID, Action: d.Action, Proposer: d.Proposer, ProposedAt: timeProto(d.ProposedAt), State: stateProto(d.State),
		Effect: string(d.Effect), Active: verdictProto(d.Active), Candidate: verdictProto(d.Candidate), Open: d.Open,
	}
}

func verdictProto(v plan.Verdict) *remitv1.Verdict {
	return &remitv1.Verdict{
		Outcome: string(v.Outcome), Requirements: each(v.Requirements(), requirementProto),
		Reasons: each(v.Reasons, reasonProto), Amount: v.Amount, Unit: v.Unit, Decimals: v.Units.Stated(v.Unit),
	}
}
