package isolation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var noon = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)

// observations are what the root and payroll decide, send, read and see under one bundle, by a label for each.
type observations map[string]string

func (o observations) note(label string, values ...any) {
	o[label] = string(must(json.Marshal(values)))
}

func theirs[T any](b *bundle.Bundle, all map[string]T) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return b.TeamOf(name) == "billing" })
}

func observe(t *testing.T, b *bundle.Bundle) observations {
	o := observations{}
	graph := authority.NewGraph().WithBundle(b.Declared())
	for _, name := range theirs(b, b.Targets) {
		o.note("target "+name, b.Targets[name].Declaration(), b.Targets[name].Rate)
	}
	for _, name := range theirs(b, b.Topologies) {
		o.note("topology "+name, b.Topologies[name].Edges, b.Topologies[name].OpenedBy)
	}
	for _, hook := range b.Hooks {
		if hook.Team != "billing" {
			o.note("hook "+hook.Name, hook, b.Notify[hook.Name])
		}
	}
	o.note("files", b.Part(""), b.Part("payroll"), must(b.Expose("payroll")), b.Parts.Pin("payroll"), b.Warnings.Within("payroll"), b.Units, b.Issuers)
	for _, name := range theirs(b, b.Actions) {
		o.decisions(t, b, graph, b.Actions[name])
	}
	for _, id := range theirs(b, b.Principals) {
		p := b.Principals[id]
		oversight := graph.Oversight(p, noon)
		for _, team := range []string{"", "payroll"} {
			o.note("oversight of "+team+" by "+id, p, oversight.Administers[team], oversight.Plans[team], oversight.Inspects[team],
				graph.MayFreeze(p, authority.Scope{Action: authority.AllOfTeam(team)}, noon))
		}
		o.note("changes by "+id, graph.ApprovesBundle(p, "a", noon))
		if b.TeamOf(id) == "payroll" {
			o.note("grants that "+id+" sees", graph.Survey(p, authority.GrantFilter{}, b.ActionTargets(), 100, noon))
		}
	}
	o.note("payroll's grants", graph.Overview(authority.GrantFilter{Action: "payroll.*"}, b.ActionTargets(), noon))
	return o
}

func (o observations) decisions(t *testing.T, b *bundle.Bundle, graph *authority.Graph, a *action.Action) {
	params := []string{`{"invoice": "1"}`}
	if a.Name == "payroll.pay" {
		params = []string{`{"invoice": "1", "to": "acme", "cents": 100}`, `{"invoice": "1", "to": "mallory", "cents": 100}`, `{"invoice": "1", "to": "acme", "cents": 600000}`}
	}
	for _, text := range params {
		instance := must(a.Bind([]byte(text), "in_a", noon))
		if a.HasFacts() {
			must(0, instance.SetFacts([]byte(`{"open": true}`)))
		}
		derived := must(instance.Derive(t.Context()))
		verdict := must(instance.Decide(t.Context(), action.Circumstances{Derived: derived, Now: noon}))
		o.note(a.Name+text, derived, must(instance.Render(t.Context())), verdict, a.Schema)
		request := authority.Request{Action: a.Name, Target: a.Target, Resources: derived.Resources, Amount: derived.Amount, Unit: derived.Unit}
		// Everyone approves, billing's principals too, and none of those may count.
		var everyone []authority.Actor
		for _, id := range slices.Sorted(maps.Keys(b.Principals)) {
			everyone = append(everyone, authority.Actor{ID: id})
			for _, right := range authority.Rights {
				if right != authority.Administer && graph.May(b.Principals[id], right, request, noon) {
					o.note(fmt.Sprint(id, " may ", right, " ", a.Name, text), true)
				}
			}
		}
		for _, id := range theirs(b, b.Principals) {
			ruling := graph.Decide(authority.Question{Request: request, Proposer: authority.Actor{ID: id}, Executor: &authority.Actor{ID: id}, Approvers: everyone}, noon)
			ruling.Uncounted = nil
			o.note(id+" asks "+a.Name+text, ruling, graph.ClosestGrants(b.Principals[id], authority.Propose, request, noon))
		}
	}
}

func TestP14NoFolderChangesWhatOthersDecideSendReadOrSee(t *testing.T) {
	t.Parallel()
	base := must(check(t, filesOf(full())))
	want := observe(t, base)
	loaded, refused := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		files, _, err := base.Compose(bundle.Change{Team: "billing", Files: folder(r)})
		var b *bundle.Bundle
		if err == nil {
			// A replica that has just started compiles every part, and one that is running takes some over.
			b, err = bundle.Check(files, oneOf(r, []*bundle.Bundle{base}, []*bundle.Bundle{base}, nil)...)
		}
		if why, ok := errors.AsType[*bundle.Refusal](err); ok {
			refused++
			for _, problem := range why.Errors {
				if problem.File != "" && !strings.HasPrefix(problem.File, "teams/billing/") {
					r.Fatalf("billing's folder broke %s", problem)
				}
			}
			return
		}
		loaded++
		if diff := cmp.Diff(want, observe(t, must(b, err))); diff != "" {
			r.Fatal(diff)
		}
		for name, target := range b.Targets {
			if b.TeamOf(name) == "billing" && (target.Bounds == nil || target.Bounds.AllowsSecret("PAYROLL_TOKEN")) {
				r.Fatalf("%s may read payroll's token", name)
			}
		}
	})
	if loaded < refused/2 || refused == 0 {
		t.Errorf("%d folders loaded and %d were refused, which tries too little of one kind", loaded, refused)
	}
}

// The same through a server: payroll's agent and auditor get the same answers, and its payments reach the bank.
func TestP14NoAppliedFolderChangesAnotherTeamsAnswers(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{Files: bundle.Join(others(t))})
	ctx, admin, agent, auditor := t.Context(), bed.As("billing-admin"), bed.As("payroll.agent"), bed.As("payroll-auditor")
	waiting := agent.Propose(tb.TeamPayment("payroll", "waiting", 60_000))
	answers := func() []proto.Message {
		files := must(auditor.Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Team: "payroll"}))
		files.Digest = "" // the bundle has one, for all teams
		return []proto.Message{
			files, agent.Get(waiting.GetId()),
			must(agent.Intents.ListActions(ctx, &remitv1.ListActionsRequest{})),
			must(auditor.Authority.ListGrants(ctx, &remitv1.ListGrantsRequest{})),
			must(auditor.Authority.ListBundles(ctx, &remitv1.ListBundlesRequest{Team: "payroll"})),
			must(auditor.Intents.ListIntents(ctx, &remitv1.ListIntentsRequest{})),
		}
	}
	want := answers()
	applied := 0
	for seed := range 20 {
		files := rapid.Custom(folder).Example(seed)
		if _, err := admin.Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{Team: "billing", Files: files}); err == nil {
			applied++
		}
		for i, got := range answers() {
			if !proto.Equal(got, want[i]) {
				t.Fatalf("folder %d turned\n%v\ninto\n%v", seed, want[i], got)
			}
		}
	}
	if applied < 5 {
		t.Errorf("only %d folders were applied", applied)
	}
	bed.As("payroll-approver").Approve(waiting)
	tb.Is(t, agent.ExecuteID(waiting.GetId(), tb.Patience), remitv1.State_STATE_SUCCEEDED)
	bed.Paid(1, 1)
	bed.Verify()
}
