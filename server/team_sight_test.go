package server_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// teamsTopology is smallTeam under a team's names.
func teamsTopology(name string) tb.Edit {
	prefixed := strings.NewReplacer("asker", name+".asker", "checker", name+".checker", "replier", name+".replier", "note", name+".note", "  team:", "  "+name+".team:")
	return tb.File("team.yaml", prefixed.Replace(smallTeam))
}

// sightBed has the root's own payments beside two teams. The clerk pays for both teams.
func sightBed(t *testing.T) *tb.Bed {
	root := tb.Bundle(t, tb.File("team.yaml", smallTeam), tb.File("teams.yaml", `
teams:
  billing: {secrets: [BILLING_*], addresses: ["http://127.0.0.1:*"]}
  payroll: {secrets: [PAYROLL_*], addresses: ["http://127.0.0.1:*"]}
principals:
  clerk: {kind: agent}
  billing-admin: {kind: human, groups: [billing-approvers]}
  payroll-admin: {kind: human, groups: [payroll-approvers]}
grants:
  clerk: {to: clerk, rights: [propose, execute], teams: [billing, payroll]}
  billing-admins: {to: billing-admin, rights: [administer, freeze, inspect, resolve, approve], teams: [billing]}
  payroll-admins: {to: payroll-admin, rights: [administer, freeze, inspect, resolve, approve], teams: [payroll]}
`))
	parts := map[string]bundle.Files{"": root}
	for _, name := range []string{"billing", "payroll"} {
		parts[name] = tb.Folder(t, name, teamsTopology(name))
	}
	return tb.NewTeams(t, tb.Options{Files: bundle.Join(parts)})
}

func teamsBatch(key string, names ...string) *remitv1.ExecuteBatchRequest {
	request := &remitv1.ExecuteBatchRequest{IdempotencyKey: key}
	for i, name := range names {
		member := tb.TeamPayment(name, fmt.Sprint(key, i), 60000)
		member.IdempotencyKey = ""
		request.Proposals = append(request.Proposals, member)
	}
	return request
}

// side is the things of the root or of one team that the table's requests are aimed at.
type side struct {
	agent, action, grant, prefix string
	payment                      *remitv1.Proposal
	batch                        *remitv1.ExecuteBatchRequest
}

// aim makes the side's things. It gives what turns a request on them, and what no answer may hold.
func (s side) aim(t *testing.T, bed *tb.Bed) (fill *strings.Replacer, secrets []string) {
	run := openRun(bed, s.prefix+"asker", s.prefix+"team", "acme")
	handle := run.do(s.prefix+"asker", "ask", `{"text": "acme"}`)
	lease := claimTask(bed.Replica, s.prefix+"replier", s.prefix+"team", "reply").GetLease()
	in := bed.As(s.agent).Execute(s.payment)
	b := bed.As(s.agent).ProposeBatch(s.batch)
	token := must(bed.As("operator").Authority.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: s.agent})).GetTokenId()
	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Action: s.action, Reason: "acme"}))
	fill = strings.NewReplacer("BATCH", b.GetId(), "WHOLE", b.GetDigest(), "INTENT", in.GetId(), "DIGEST", in.GetDigest(), "TOKEN", token,
		"RUN", run.id, "HANDLE", handle, "LEASE", lease, "payment.send", s.action, "payer", s.agent, "pay-invoices", s.grant, `"team"`, `"`+s.prefix+`team"`)
	return fill, []string{in.GetId(), b.GetId(), run.id, token, s.agent, s.action, s.grant, "acme", "billing", "asker", "replier", "checker", "bank", "127.0.0.1"}
}

func TestEveryRPCKeepsAnotherTeamsAdministratorOut(t *testing.T) {
	t.Parallel()
	bed := sightBed(t)
	var fills []*strings.Replacer
	var secrets []string
	for _, s := range []side{
		{"payer", "payment.send", "pay-invoices", "", tb.Payment("a", 60000), tb.Payments("job", 60000)},
		{"billing.agent", "billing.pay", "billing.pays", "billing.", tb.TeamPayment("billing", "a", 60000), teamsBatch("job", "billing")},
	} {
		fill, its := s.aim(t, bed)
		fills = append(fills, fill)
		secrets = append(secrets, its...)
	}
	// A stream of receipts answers only once there is one of the caller's own, and this is the last.
	must(bed.As("payroll-admin").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Action: "payroll.*"}))
	for _, m := range served(t, bed.Replica) {
		name := strings.TrimPrefix(fullName(m), "/remit.v1.")
		for _, fill := range fills {
			request := fill.Replace(accessTable[name].request)
			code, answer := overGRPC(t, bed.Replica, bed.Token("payroll-admin"), m, request)
			if want := accessTable[name].otherTeam; code != want {
				t.Errorf("%s %s: got %v, want %v: %s", name, request, code, want, answer)
			}
			for word := range strings.SplitSeq(request, `"`) {
				if len(word) > 3 {
					answer = strings.ReplaceAll(answer, word, "")
				}
			}
			answer = strings.NewReplacer("payroll.asker", "", "payroll.replier", "", "payroll.checker", "", "payroll.bank", "").Replace(answer)
			for _, secret := range secrets {
				if strings.Contains(answer, secret) {
					t.Errorf("%s %s gives away %q: %s", name, request, secret, answer)
				}
			}
		}
	}
	bed.Paid(0, 0)
}

func TestATeamOverseesItsOwnWork(t *testing.T) {
	t.Parallel()
	bed := sightBed(t)
	ctx := t.Context()
	admin := bed.As("billing-admin")
	chains := map[string][]string{}
	for _, name := range []string{"billing", "payroll"} {
		run := openRun(bed, name+".asker", name+".team", "acme")
		run.do(name+".asker", "ask", `{"text": "acme"}`)
		paid := bed.As(name + ".agent").Execute(tb.TeamPayment(name, "a", 100))
		chains[name] = []string{paid.GetId(), bed.As(name + ".agent").ProposeBatch(teamsBatch("job", name)).GetId(), run.id}
	}
	bed.As("payer").Execute(tb.Payment("a", 100))

	t.Run("a mixed batch shows only its members", func(t *testing.T) {
		mixed := must(bed.As("clerk").Intents.ProposeBatch(ctx, &remitv1.ProposeBatchRequest{
			IdempotencyKey: "mixed", Note: "also payroll", Proposals: teamsBatch("mixed", "billing", "payroll", "payroll").GetProposals(),
		})).GetBatch()
		reviews := remitv1.NewReviewServiceClient(admin)
		review := must(reviews.ReviewBatch(ctx, &remitv1.ReviewBatchRequest{BatchId: mixed.GetId()}))
		if b := review.GetBatch(); b.GetSize() != 1 || b.GetHidden() != 0 || len(review.GetLeft()) != 0 || strings.Contains(protojson.Format(review), "payroll") {
			t.Errorf("its review: %v", review)
		}
		for _, b := range must(reviews.ListInbox(ctx, &remitv1.ListInboxRequest{})).GetBatches() {
			if b.GetSize() != 1 || b.GetNote() != "" {
				t.Errorf("in the inbox: %v", b)
			}
		}
		_, err := admin.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: mixed.GetId()})
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	})
	t.Run("receipts and exports", func(t *testing.T) {
		export := must(tb.Export(ctx, admin.Audit, &remitv1.ExportRequest{Team: "billing"}))
		for source, text := range map[string]string{
			"the team's export":  string(export),
			"the visible export": string(must(tb.Export(ctx, admin.Audit, &remitv1.ExportRequest{Visible: true}))),
			"the root's export":  string(must(tb.Export(ctx, bed.As("auditor").Audit, &remitv1.ExportRequest{Team: "billing"}))),
			"the receipts":       protojson.Format(must(admin.Audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{PageSize: 500}))),
		} {
			for _, id := range chains["billing"] {
				if !strings.Contains(text, id) {
					t.Errorf("%s lacks %s", source, id)
				}
			}
			for _, secret := range append([]string{"payroll", "payment.send", "remit.yaml"}, chains["payroll"]...) {
				if strings.Contains(text, secret) {
					t.Errorf("%s holds %s", source, secret)
				}
			}
		}
		must(audit.Verify(ctx, bytes.NewReader(export), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true}))
		_, err := tb.Export(ctx, admin.Audit, &remitv1.ExportRequest{Team: "payroll"})
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	})
	t.Run("outcomes", func(t *testing.T) {
		counted := must(remitv1.NewReviewServiceClient(admin).CountOutcomes(ctx, &remitv1.CountOutcomesRequest{
			Since: timestamppb.New(time.Now().Add(-time.Hour)), Step: durationpb.New(2 * time.Hour), Periods: 1,
		}))
		var total int64
		for _, c := range counted.GetCounts() {
			total += c.GetIntents()
		}
		if total != 3 {
			t.Errorf("billing has 3 intents: %v", counted)
		}
	})
	t.Run("runs and erasure", func(t *testing.T) {
		run := chains["billing"][2]
		listed := must(remitv1.NewReviewServiceClient(admin).ListRuns(ctx, &remitv1.ListRunsRequest{}))
		if len(listed.GetRuns()) != 1 || !strings.Contains(protojson.Format(listed), run) || len(admin.Receipts(run)) == 0 {
			t.Errorf("its runs: %v", listed)
		}
		must(admin.Exchange.CancelRun(ctx, &remitv1.CancelRunRequest{Run: run}))
		must(admin.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: run}))
		must(admin.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: chains["billing"][0]}))
	})
	t.Run("only its own apply changes its agent's list", func(t *testing.T) {
		version := func() string {
			return must(bed.As("billing.agent").Intents.ListActions(ctx, &remitv1.ListActionsRequest{})).GetVersion()
		}
		before := version()
		bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", teamsTopology("payroll"), tb.Replace("minimum: 1", "minimum: 2")))
		if version() != before {
			t.Error("payroll's apply changed it")
		}
		admin.ApplyTeam("billing", tb.Folder(t, "billing", teamsTopology("billing"), tb.Replace("minimum: 1", "minimum: 2")))
		if version() == before {
			t.Error("its own apply did not change it")
		}
		other := bed.Start()
		pinned := must(other.As("payroll-admin").Exchange.GetRun(ctx, &remitv1.GetRunRequest{Run: chains["payroll"][2]}))
		if first := must(bed.As("payroll-admin").Exchange.GetRun(ctx, &remitv1.GetRunRequest{Run: chains["payroll"][2]})); pinned.GetBundle() != first.GetBundle() {
			t.Error("a replica that loaded the run later gives it another bundle")
		}
	})
}

func TestATeamFreezesItsOwnAndThawsOnlyItsOwnFreezes(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	ctx := t.Context()
	freeze := func(by string, request *remitv1.FreezeRequest) error {
		_, err := bed.As(by).Authority.Freeze(ctx, request)
		return err
	}
	admin := bed.As("billing-admin").Authority
	for _, own := range []*remitv1.FreezeRequest{{Action: "billing.*"}, {Target: "billing.bank"}, {Principal: "billing.agent"}} {
		must(admin.Freeze(ctx, own))
		if held := bed.As("billing.agent").Execute(tb.TeamPayment("billing", own.String(), 100)); !tb.Has(held, "FROZEN") {
			t.Errorf("under %v: %v", own, held)
		}
		must(admin.Thaw(ctx, &remitv1.ThawRequest{Action: own.GetAction(), Target: own.GetTarget(), Principal: own.GetPrincipal()}))
	}
	for _, others := range []*remitv1.FreezeRequest{
		{}, {Action: "*"}, {Action: "payroll.*"}, {Target: "payroll.bank"}, {Principal: "payroll.agent"}, {Principal: "guard"},
		{Action: "billing.*", Target: "payroll.bank"}, {Action: "billing.*", Principal: "payroll.agent"},
	} {
		tb.Refused(t, freeze("billing-admin", others), codes.PermissionDenied, "NO_GRANT")
	}

	operator := bed.As("operator").Authority
	must(admin.Freeze(ctx, &remitv1.FreezeRequest{Action: "billing.*"}))
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{Action: "billing.*"}))
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{Target: "billing.bank"}))
	must(admin.Freeze(ctx, &remitv1.FreezeRequest{Target: "billing.bank"}))
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{}))
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{Principal: "payroll-approver"}))
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{Action: "payroll.*"}))
	later := bed.Start().As("billing-admin").Authority
	for _, request := range []*remitv1.ThawRequest{{Action: "billing.*"}, {Target: "billing.bank"}} {
		_, err := later.Thaw(ctx, request)
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	}
	listed := must(admin.ListFreezes(ctx, &remitv1.ListFreezesRequest{}))
	history := must(admin.ListFreezeHistory(ctx, &remitv1.ListFreezeHistoryRequest{}))
	shown := protojson.Format(listed) + protojson.Format(history)
	if len(listed.GetPreviews()) != 3 || len(history.GetEvents()) != 11 || strings.Contains(shown, "payroll") || strings.Contains(shown, "mayThaw") {
		t.Errorf("billing is shown: %s", shown)
	}

	const share = 50
	must(operator.Thaw(ctx, &remitv1.ThawRequest{Action: "billing.*"}))
	for i := 1; i <= share; i++ {
		must(admin.Freeze(ctx, &remitv1.FreezeRequest{Action: "billing.p" + strings.Repeat("*", i)}))
	}
	tb.Refused(t, freeze("billing-admin", &remitv1.FreezeRequest{Action: "billing.pay"}), codes.FailedPrecondition, "WRONG_STATE")
	must(admin.Freeze(ctx, &remitv1.FreezeRequest{Action: "billing.*"}))
	must(bed.As("payroll-admin").Authority.Freeze(ctx, &remitv1.FreezeRequest{Target: "payroll.bank"}))
}

func TestATeamsTopologyNamesNothingOfAnother(t *testing.T) {
	t.Parallel()
	issuer := tb.File("issuer.yaml", "issuers: {corp: {url: 'https://login.example.com', audience: remit}}")
	load := func(old, replacement string) error {
		own := tb.Folder(t, "billing", teamsTopology("billing"))
		own["team.yaml"] = bytes.Replace(own["team.yaml"], []byte(old), []byte(replacement), 1)
		_, err := bundle.Load(bundle.Join(map[string]bundle.Files{"": tb.Root(t, issuer), "billing": own, "payroll": tb.Folder(t, "payroll", teamsTopology("payroll"))}))
		return err
	}
	if err := load("", ""); err != nil {
		t.Fatal(err)
	}
	for _, edit := range [][2]string{
		{"by: billing.checker", "by: payroll.checker"},
		{"opened_by: billing.asker", "opened_by: payroll.asker"},
		{"doubt: {by: billing.replier", "doubt: {by: payroll.replier"},
		{"by: billing.checker", "by: 'group:payroll.staff'"},
		{"checker, makes: billing.note", "checker, makes: payroll.note"},
		{"by: billing.checker, makes: billing.note", "uses: payroll.team"},
		{"by: billing.checker, makes: billing.note", "by: billing.checker, effect: payroll.pay"},
	} {
		if load(edit[0], edit[1]) == nil {
			t.Errorf("it loads with %s", edit[1])
		}
	}
}
