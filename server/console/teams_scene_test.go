package console_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

// teamsScene is an installation whose two teams each have something on every page.
type teamsScene struct {
	*tb.Bed
	billing, payroll *teamThings
	// rootChange waits, and was proposed before either team's change took effect.
	rootChange *remitv1.Intent
}

type teamThings struct {
	name                             string
	paid, denied, waiting, escalated *remitv1.Intent
	// applied is a change that took effect, and change a later one that waits.
	applied, change *remitv1.Intent
	batch           *remitv1.Batch
	run             string
}

// paths are the pages of the team's own things.
func (o *teamThings) paths() []string {
	return []string{
		pathOf(o.paid), pathOf(o.denied), pathOf(o.waiting), pathOf(o.escalated), pathOf(o.applied), pathOf(o.change),
		batchPath(o.batch), "/runs/" + o.run,
	}
}

// marks are what would give the team away.
func (o *teamThings) marks() []string {
	marks := []string{o.name, strings.ToUpper(o.name)}
	for _, path := range o.paths() {
		marks = append(marks, path[strings.LastIndex(path, "/")+1:])
	}
	return marks
}

const teamTopology = `
principals:
  TEAM.writer: {kind: agent}
artefacts:
  TEAM.memo: {schema: {type: object}}
topologies:
  TEAM.review:
    opened_by: TEAM.writer
    output: write
    tasks:
      write: {by: TEAM.writer, makes: TEAM.memo}
`

func teamFolder(t *testing.T, team, remark string) bundle.Files {
	return tb.Folder(t, team,
		tb.File("review.yaml", strings.ReplaceAll(teamTopology, "TEAM", team)),
		tb.File("note.rego", "package notes\n\n# "+team+" "+remark+"\n"),
		tb.Replace("    readback:\n", `    inventory:
      path: /payments?since={since}&until={until}
      records: '[p | some p in response.body.payments; p.from == "`+team+`"]'
      id: record.id
      intent: record.reference
      amount: record.cents
    readback:
`))
}

func newTeamsScene(t *testing.T) *teamsScene {
	rule := tb.File("changes.yaml", "changes: {approvals: [{group: security, count: 1}]}")
	s := &teamsScene{billing: &teamThings{name: "billing"}, payroll: &teamThings{name: "payroll"}}
	s.Bed = tb.NewTeams(t, tb.Options{
		Files: bundle.Join(map[string]bundle.Files{
			"": tb.Root(t, rule), "billing": teamFolder(t, "billing", "at first"), "payroll": teamFolder(t, "payroll", "at first"),
		}),
		Configure: func(c *server.Config) { c.LocalURL = true },
	})
	s.rootChange = s.As("operator").ApplyTeam("", tb.Root(t, rule, tb.File("note.rego", "package notes\n\n# from the root\n"))).GetIntent()
	// Payroll's change takes effect last, so billing's waits on a bundle that is no longer active.
	for _, o := range []*teamThings{s.billing, s.payroll} {
		s.fill(t, o)
	}
	must(s.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{}))
	for _, team := range []string{"billing", "payroll"} {
		must(s.As(team+"-admin").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Action: team + ".pay", Reason: team + " looks into it"}))
	}
	return s
}

func (s *teamsScene) fill(t *testing.T, o *teamThings) {
	agent := s.As(o.name + ".agent")
	admin := s.As(o.name + "-admin")
	pay := func(invoice string, cents int64) *remitv1.Proposal {
		return tb.TeamPayment(o.name, o.name+"-"+invoice, cents)
	}
	o.paid = tb.Is(t, agent.Execute(pay("paid", 4200)), remitv1.State_STATE_SUCCEEDED)
	o.denied = tb.Is(t, agent.Start(pay("denied", 6_000_000)), remitv1.State_STATE_DENIED)
	o.waiting = agent.Start(pay("waiting", 60_000))

	lost := pay("lost", 31_000)
	o.escalated = agent.Propose(lost)
	s.Bank.Book(bank.Payment{Reference: o.escalated.GetId(), Invoice: o.name + "-lost", From: o.name, To: "acme", Cents: 31_000})
	s.Bank.Fail(bank.LoseReply)
	agent.Start(lost)
	agent.Await(o.escalated.GetId(), remitv1.State_STATE_ESCALATED)
	s.Bank.Book(bank.Payment{Reference: o.name + " by hand", From: o.name, To: "someone", Cents: 500})

	member := pay("member", 70_000)
	member.IdempotencyKey = ""
	o.batch = agent.StartBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "batch", Proposals: []*remitv1.Proposal{member}})
	o.run = must(s.As(o.name+".writer").Exchange.OpenRun(t.Context(), &remitv1.OpenRunRequest{Topology: o.name + ".review", Subject: o.name + " claim", IdempotencyKey: "run"})).GetRun()

	o.applied = admin.ApplyTeam(o.name, teamFolder(t, o.name, "as applied")).GetIntent()
	s.As("guard").Approve(o.applied)
	admin.Await(o.applied.GetId(), remitv1.State_STATE_SUCCEEDED)
	o.change = admin.ApplyTeam(o.name, teamFolder(t, o.name, "as proposed")).GetIntent()
}
