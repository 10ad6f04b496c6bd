package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (p *printer) gathered(g *remitv1.GatherResponse) {
	merged := ""
	incomplete := ""
	if g.GetMerged() != nil {
		merged = valueText(structpb.NewListValue(g.GetMerged()))
	}
	if g.GetIncomplete() {
		incomplete = "what is built on this counts as evidence only where an action allows that"
	}
	p.fields([][]string{
		{"State", strings.TrimPrefix(g.GetState().String(), "GATHER_STATE_")},
		{"Basis", g.GetHandle()},
		{"Slot", g.GetSlot()},
		{"Until", stamp(g.GetDeadline())},
		{"Effect", optional(g.GetEffect().GetAction(), "execute %s") + optional(g.GetEffect().GetIdempotencyKey(), " with --key %s")},
		{"May hand out", joined(g.GetAllowances(), allowanceText)},
		{"Missing", joined(g.GetMissing(), gapText)},
		{"Skipped", joined(g.GetSkipped(), skippedText)},
		{"Incomplete", incomplete},
		{"Merged", merged},
		{"Dropped", joined(g.GetDropped(), func(d *remitv1.Dropped) string {
			return fmt.Sprintf("item %d of %s (%s)", d.GetIndex(), placeText(d.GetTask(), d.GetSlot()), d.GetReason())
		})},
	})
	if len(g.GetInputs()) > 0 {
		p.linef("")
		p.messages(g.GetInputs())
	}
}

func placeText(task, slot string) string { return task + optional(slot, "[%s]") }

func gapText(g *remitv1.Gap) string {
	return fmt.Sprintf("%s (%s)", placeText(g.GetTask(), g.GetSlot()), g.GetReason())
}

func skippedText(s *remitv1.Skipped) string {
	return fmt.Sprintf("%s (%s)", placeText(s.GetTask(), s.GetSlot()), s.GetReason())
}

func (p *printer) messages(list []*remitv1.Message) {
	rows := [][]string{{"HANDLE", "FROM", "AUTHOR", "WHAT", "SUMMARY"}}
	for _, m := range list {
		what := m.GetRole() + optional(placeText(m.GetTo(), m.GetToSlot()), " for %s")
		if m.GetOutcome() != "done" {
			what = m.GetOutcome()
		}
		rows = append(rows, []string{m.GetHandle(), placeText(m.GetTask(), m.GetSlot()), m.GetAuthor(), what, summaryText(m.GetSummary())})
	}
	if len(list) > 0 {
		p.table(rows)
	}
}

func summaryText(summary *structpb.Struct) string { return valueText(structpb.NewStructValue(summary)) }

func runStateName(state remitv1.RunState) string {
	return strings.TrimPrefix(state.String(), "RUN_STATE_")
}

func (p *printer) artefact(a *remitv1.GetArtefactResponse) {
	m := a.GetMessage()
	rows := [][]string{
		{"From", placeText(m.GetTask(), m.GetSlot())}, {"Author", a.GetAuthor()}, {"Time", stamp(m.GetTime())}, {"Outcome", m.GetOutcome()},
		{"Summary", summaryText(a.GetSummary())}, {"Digest", a.GetDigest()}, {"Basis", a.GetBasis()}, {"Oldest input", stamp(m.GetOldest())},
	}
	for _, input := range a.GetInputs() {
		rows = append(rows, []string{"Built on", input})
	}
	if len(a.GetBody()) > 0 {
		rows = append(rows, []string{"Body", fmt.Sprintf("%d bytes", len(a.GetBody()))})
	}
	if m.GetIncomplete() {
		rows = append(rows, []string{"Incomplete", "some input was missing"})
	}
	if a.GetSuperseded() {
		rows = append(rows, []string{"Superseded", "it no longer counts"})
	}
	p.fields(rows)
}

func (p *printer) standingOfRun(r *remitv1.GetRunResponse) {
	cost := r.GetCost()
	rows := [][]string{
		{"Run", r.GetRun()}, {"State", runStateName(r.GetState()) + optional(r.GetReason(), ": %s")},
		{"Topology", r.GetTopology()}, {"Subject", r.GetSubject()}, {"Opened", stamp(r.GetOpenedAt())}, {"Messages", fmt.Sprint(r.GetMessages())},
		{"Tokens", fmt.Sprintf("%d in, %d out, as claimed", cost.GetTokensIn(), cost.GetTokensOut())},
		{"By task", costsText(cost.GetByTask())}, {"By principal", costsText(cost.GetByPrincipal())}, {"By model", costsText(cost.GetByModel())},
		{"Intents", commas(r.GetIntents())},
	}
	for _, edge := range r.GetWithout() {
		rows = append(rows, []string{"Without", edge.GetFromTask() + " > " + edge.GetToTask() + ", so it gives no evidence"})
	}
	for _, subgraph := range r.GetSubgraphs() {
		end := cmp.Or(optional(subgraph.GetBound(), ", halted at its limit on %s"), optional(stamp(subgraph.GetDeadline()), ", until %s"))
		rows = append(rows, []string{"Subgraph", subgraph.GetName() + end})
	}
	for _, route := range r.GetRoutes() {
		rows = append(rows, []string{"Route", route.GetRoute() + cmp.Or(optional(route.GetWokenBy(), ", woken by %s"), ", dormant")})
	}
	for _, refusal := range r.GetRefusals() {
		rows = append(rows, []string{"Refused", refusal.GetPrincipal() + optional(refusal.GetTask(), " as %s") + ": " + refusal.GetCode()})
	}
	p.fields(rows)
	p.linef("")
	rows = [][]string{{"TASK", "OWNER", "STATE", "ROUND", "UNTIL", "MISSING"}}
	for _, t := range r.GetTasks() {
		rows = append(rows, []string{placeText(t.GetTask(), t.GetSlot()), some(t.GetOwners()), t.GetState(),
			fmt.Sprint(max(t.GetRound(), 1)), stamp(t.GetDeadline()), joined(t.GetMissing(), gapText)})
	}
	p.table(rows)
}

func costsText(costs map[string]*remitv1.Cost) string {
	return joined(slices.Sorted(maps.Keys(costs)), func(name string) string {
		return fmt.Sprintf("%s %d", cmp.Or(name, "unnamed"), costs[name].GetTokensIn()+costs[name].GetTokensOut())
	})
}

func allowanceText(a *remitv1.Allowance) string {
	if a.GetWaves() > 0 {
		return fmt.Sprintf("%d of %s, in up to %d waves", a.GetSlots(), a.GetTask(), a.GetWaves())
	}
	return fmt.Sprintf("%d of %s", a.GetSlots(), a.GetTask())
}
