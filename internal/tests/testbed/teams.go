package testbed

import (
	"embed"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

//go:embed teams
var teamFiles embed.FS

func teamFile(name, team string) []byte {
	content, _ := teamFiles.ReadFile("teams/" + name) // it is embedded
	return []byte(strings.NewReplacer("TEAM", team, "SECRETS", strings.ToUpper(team)).Replace(string(content)))
}

func edited(t testing.TB, files bundle.Files, edits []Edit) bundle.Files {
	t.Helper()
	for _, edit := range edits {
		edit(t, files)
	}
	return files
}

// Root gives the root's files of an installation with the teams billing and payroll.
func Root(t testing.TB, edits ...Edit) bundle.Files {
	t.Helper()
	files := bundle.Files{"remit.yaml": teamFile("root.yaml", ""), "guardrails.rego": teamFile("root.rego", ""), "data/sanctioned.json": []byte(`["mallory"]`)}
	return edited(t, files, edits)
}

// Folder gives a team's folder, in which TEAM.agent may TEAM.pay through TEAM.bank.
func Folder(t testing.TB, team string, edits ...Edit) bundle.Files {
	t.Helper()
	return edited(t, bundle.Files{"remit.yaml": teamFile("team.yaml", team), "payments.rego": teamFile("team.rego", team)}, edits)
}

// Teams gives the whole bundle. The edits are for the root.
func Teams(t testing.TB, edits ...Edit) bundle.Files {
	t.Helper()
	return bundle.Join(map[string]bundle.Files{"": Root(t, edits...), "billing": Folder(t, "billing"), "payroll": Folder(t, "payroll")})
}

// NewTeams starts one replica that serves Teams. Both teams pay through the bed's bank.
func NewTeams(t testing.TB, options Options, edits ...Edit) *Bed {
	t.Helper()
	if options.Files == nil {
		options.Files = Teams(t, edits...)
	}
	b := New(t, options)
	url, _ := b.lookup("BANK_URL")
	for _, prefix := range []string{"BILLING", "PAYROLL"} {
		b.Env.Store(prefix+"_URL", url)
		b.Env.Store(prefix+"_TOKEN", BankToken)
	}
	return b
}

// TeamPayment proposes a team's payment, under its invoice as key.
func TeamPayment(team, invoice string, cents int64) *remitv1.Proposal {
	params := &structpb.Struct{Fields: map[string]*structpb.Value{
		"invoice": structpb.NewStringValue(invoice), "to": structpb.NewStringValue("acme"), "cents": structpb.NewNumberValue(float64(cents)),
	}}
	return &remitv1.Proposal{Action: team + ".pay", Params: params, IdempotencyKey: invoice}
}

// ApplyTeam applies a team's folder.
func (c *Caller) ApplyTeam(team string, files bundle.Files) *remitv1.ApplyBundleResponse {
	c.bed.t.Helper()
	resp, err := c.Authority.ApplyBundle(c.bed.t.Context(), &remitv1.ApplyBundleRequest{Team: team, Files: files})
	if err != nil {
		c.bed.t.Fatalf("applying the folder of %s: %v", team, err)
	}
	return resp
}
