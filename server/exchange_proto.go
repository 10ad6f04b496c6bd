package server

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func messageProto(m *run.Message) *remitv1.Message {
	out := &remitv1.Message{
		Handle: m.Handle, Role: string(m.Role), Task: m.From.Task, Slot: m.From.Slot, To: m.To.Task, ToSlot: m.To.Slot,
		Author: m.Author, Time: timeProto(m.At), Round: int32(m.Round), Outcome: string(m.Outcome),
		Artefact: m.Artefact, Summary: structProto(m.Summary), BodyBytes: int32(m.BodySize), Digest: m.Digest,
		Basis: m.Basis, Incomplete: m.Incomplete, Oldest: timeProto(m.Oldest),
	}
	if m.Cost != (run.Cost{}) {
		out.Cost = &remitv1.Cost{TokensIn: m.Cost.TokensIn, TokensOut: m.Cost.TokensOut, Model: m.Cost.Model}
	}
	return out
}

func envelopeProto(d run.Delivery) *structpb.Struct {
	texts, objects := exchange.EnvelopeOf(d)
	fields := map[string]*structpb.Value{}
	for name, text := range texts {
		fields[name] = structpb.NewStringValue(text)
	}
	for name, object := range objects {
		fields[name] = jsonProto(object)
	}
	return &structpb.Struct{Fields: fields}
}

func skipProto(s run.Skip) *remitv1.Skipped {
	return &remitv1.Skipped{Task: s.Task, Slot: s.Slot, Index: int32(s.Index), Reason: s.Reason}
}

func gapProto(g run.Gap) *remitv1.Gap {
	return &remitv1.Gap{Task: g.Task, Slot: g.Slot, Reason: string(g.Why)}
}

var gatherStates = map[run.TaskState]remitv1.GatherState{
	run.Waiting: remitv1.GatherState_GATHER_STATE_WAITING, run.Ready: remitv1.GatherState_GATHER_STATE_READY,
	run.Blocked: remitv1.GatherState_GATHER_STATE_FAILED, run.Dormant: remitv1.GatherState_GATHER_STATE_DORMANT,
	run.Unused: remitv1.GatherState_GATHER_STATE_UNUSED,
}

func gatherProto(g run.Gathered) *remitv1.GatherResponse {
	out := &remitv1.GatherResponse{
		Schema: flattened(g.Schema, schemaProto), Deadline: timeProto(g.Deadline), Brief: briefProto(g.Brief),
		Allowances: each(g.Allowances, func(a run.Allowance) *remitv1.Allowance {
			return &remitv1.Allowance{Task: a.Task, Slots: int32(a.Slots), Waves: int32(a.Waves), Schema: flattened(a.Schema, schemaProto)}
		}),
		State: gatherStates[g.State], Handle: g.Handle, Slot: g.Slot, Incomplete: g.Incomplete,
		Inputs: each(g.Messages, messageProto), Merged: listProto(g.Merged),
		Missing: each(g.Missing, gapProto), Skipped: each(g.Skipped, skipProto),
		Dropped: each(g.Dropped, func(d run.Drop) *remitv1.Dropped {
			return &remitv1.Dropped{Task: d.Task, Slot: d.Slot, Index: int32(d.Index), Reason: d.Reason}
		}),
	}
	if g.Effect != "" {
		out.Effect = &remitv1.Effect{Action: g.Effect, IdempotencyKey: g.EffectKey}
	}
	return out
}

func runStateProto(s run.State) remitv1.RunState {
	return remitv1.RunState(remitv1.RunState_value["RUN_STATE_"+string(s)])
}

func runProto(h *exchange.Held, viewer string) *remitv1.GetRunResponse {
	v := h.View(h.Now)
	out := &remitv1.GetRunResponse{
		Run: h.ID, Topology: h.Topology, Subject: h.Subject, Bundle: h.Bundle, OpenedAt: timeProto(h.OpenedAt),
		State: runStateProto(v.State), Bound: v.Bound, Reason: v.Why, Messages: int32(h.Messages()), Cost: costProto(h.Spends()),
		Refusals: each(h.Refusals(), func(e run.Event) *remitv1.Refusal {
			return &remitv1.Refusal{Code: string(e.Refused.Code), Principal: e.By, Task: e.Refused.Task, Time: timeProto(e.At)}
		}),
	}
	out.Without = each(h.Without, func(e run.Edge) *remitv1.Edge { return &remitv1.Edge{FromTask: e.From, ToTask: e.To} })
	if v.State == run.StateOpen {
		out.Deadline = timeProto(h.Deadline())
	}
	for _, name := range slices.Sorted(maps.Keys(v.Subgraphs)) {
		subgraph := v.Subgraphs[name]
		out.Subgraphs = append(out.Subgraphs, &remitv1.SubgraphStatus{Name: name, Deadline: timeProto(subgraph.Deadline), Bound: subgraph.Bound})
	}
	for i, statuses := range v.Tasks {
		for _, s := range statuses {
			task := &remitv1.TaskStatus{
				Task: s.Task, Slot: s.Slot, State: string(s.State), Owners: h.Plan.Nodes[i].Owners,
				Round: int32(s.Round), Try: int32(s.Try), Deadline: timeProto(s.Deadline), Missing: each(s.Missing, gapProto),
				Waves: int32(s.Waves), Effect: h.Plan.Nodes[i].Effect,
			}
			if s.Result != nil && h.MayRead(viewer, s.Result.Handle) {
				task.Handle = s.Result.Handle
			}
			out.Tasks = append(out.Tasks, task)
		}
	}
	for _, route := range slices.Sorted(maps.Keys(h.Plan.Routes)) {
		e, awake := h.Woken(route)
		out.Routes = append(out.Routes, &remitv1.RouteStatus{Route: route, Awake: awake, WokenBy: e.By, Time: timeProto(e.At)})
	}
	return out
}

func costProto(spends []run.Spend) *remitv1.RunCost {
	total := &remitv1.RunCost{ByTask: map[string]*remitv1.Cost{}, ByPrincipal: map[string]*remitv1.Cost{}, ByModel: map[string]*remitv1.Cost{}}
	for _, s := range spends {
		add := func(sums map[string]*remitv1.Cost, key string) {
			sums[key] = &remitv1.Cost{TokensIn: sums[key].GetTokensIn() + s.TokensIn, TokensOut: sums[key].GetTokensOut() + s.TokensOut}
		}
		add(total.ByTask, s.Task)
		add(total.ByPrincipal, s.Principal)
		add(total.ByModel, s.Model)
		total.TokensIn += s.TokensIn
		total.TokensOut += s.TokensOut
	}
	return total
}
