package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/draw"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type reviewService struct {
	remitv1.UnsafeReviewServiceServer
	*Server
}

func (s reviewService) CountOutcomes(ctx context.Context, req *remitv1.CountOutcomesRequest) (*remitv1.CountOutcomesResponse, error) {
	since, sinceErr := readTime("since", req.GetSince())
	step, stepErr := readSpan("step", req.GetStep())
	if err := errors.Join(sinceErr, stepErr); err != nil {
		return nil, err
	}
	found, err := s.replica.Intents.Outcomes(ctx, caller(ctx), query.OutcomeQuery{
		Since: since, Step: step, Periods: int(req.GetPeriods()), Action: req.GetAction(), Proposer: req.GetProposer(), ByAgent: req.GetByAgent(),
	})
	return &remitv1.CountOutcomesResponse{
		Counts: each(found.Counts, outcomeCountProto),
		Agents: each(found.Agents, func(a query.AgentOutcomes) *remitv1.AgentOutcomes {
			return &remitv1.AgentOutcomes{Proposer: a.Proposer, Counts: each(a.Counts, outcomeCountProto)}
		}),
		Unattributed: found.Unattributed,
	}, err
}

func outcomeCountProto(c query.OutcomeCount) *remitv1.OutcomeCount {
	return &remitv1.OutcomeCount{Period: int32(c.Period), State: stateProto(c.State), Intents: c.Intents}
}

func (s reviewService) ListRuns(ctx context.Context, req *remitv1.ListRunsRequest) (*remitv1.ListRunsResponse, error) {
	size, before, err := readPage[int64](req)
	if err != nil {
		return nil, err
	}
	state, err := readRunState(req.GetState())
	if err != nil {
		return nil, err
	}
	filter := runs.Filter{Topology: req.GetTopology(), Subject: req.GetSubject(), State: state}
	page, before, err := s.replica.Runs.List(ctx, caller(ctx), filter, before, size)
	return &remitv1.ListRunsResponse{NextPageToken: pageToken(before), Runs: each(page, func(r runs.Summary) *remitv1.RunSummary {
		return &remitv1.RunSummary{
			Run: r.ID, Topology: r.Topology, Subject: r.Subject, State: runStateProto(r.State), OpenedAt: timeProto(r.OpenedAt), Messages: int32(r.Messages),
		}
	})}, err
}

// readRunState gives the empty state if none is named.
func readRunState(state remitv1.RunState) (run.State, error) {
	name, known := strings.CutPrefix(state.String(), "RUN_STATE_")
	switch {
	case !known:
		return "", refusal.InvalidField("state", "there is no such state of a run")
	case state == remitv1.RunState_RUN_STATE_UNSPECIFIED:
		return "", nil
	}
	return run.State(name), nil
}

func (s reviewService) DrawRun(ctx context.Context, req *remitv1.DrawRunRequest) (*remitv1.DrawRunResponse, error) {
	who, err := s.replica.Authority.Identify(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	var plan *topology.Plan // a compiled plan never changes, so it is drawn after the run is let go
	states := map[string][]string{}
	err = s.replica.Runs.Read(ctx, caller(ctx), req.GetRun(), func(h *exchange.Held, _ []string) {
		plan = h.Plan
		for _, status := range slices.Concat(h.View(h.Now).Tasks...) {
			states[status.Task] = append(states[status.Task], string(status.State))
		}
	})
	if err != nil {
		return nil, err
	}
	pictures := draw.Run(plan, states)
	if who.SeesEverything() {
		// The run keeps its plan, but every decision goes by the present authority.
		survey, err := who.Survey(authority.GrantFilter{}, draw.MaxGrants)
		if err != nil {
			return nil, err
		}
		active := s.replica.Authority.Bundle()
		pictures = append(pictures, draw.RunAuthority(plan, survey, slices.Sorted(maps.Keys(active.Actions)), active.Units))
	}
	return &remitv1.DrawRunResponse{Pictures: each(pictures, func(p draw.Picture) *remitv1.Picture {
		return &remitv1.Picture{Title: p.Title, Svg: p.SVG}
	})}, nil
}
