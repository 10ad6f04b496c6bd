package bundle_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
)

func checked(t *testing.T, files bundle.Files, earlier ...*bundle.Bundle) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Check(files, earlier...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func judged(t *testing.T, b *bundle.Bundle, name, to string) string {
	t.Helper()
	instance, err := b.Actions[name].Bind(fmt.Appendf(nil, `{"invoice": "1", "to": %q, "cents": 600000}`, to), "in_a", time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	derived, _ := instance.Derive(t.Context())
	verdict, err := instance.Decide(t.Context(), action.Circumstances{Derived: derived})
	return fmt.Sprint(verdict.Allow, verdict.Deny, verdict.Approvals, err)
}

func TestTheRootLeavesATeamItsNames(t *testing.T) {
	t.Parallel()
	if warnings := checked(t, tb.Teams(t)).Warnings; len(warnings) > 0 {
		t.Errorf("a sound bundle has warnings:\n%s", warnings)
	}
	const theirs = "belong to the team billing"
	for yaml, want := range map[string]string{
		"principals: {billing.bot: {kind: agent}}":                                                 theirs,
		"principals: {Billing.bot: {kind: agent}}":                                                 theirs,
		"principals: {bot: {kind: agent, groups: [billing.clerks]}}":                               theirs,
		"principals: {bot: {kind: agent, aliases: [billing.agent]}}":                               theirs,
		"targets: {billing.bank: {http: {url: 'https://bank.example.com'}}}":                       theirs,
		"grants: {more: {to: billing.agent, rights: [administer]}}":                                theirs,
		"grants: {more: {to: 'group:billing.clerks', rights: [administer]}}":                       theirs,
		"issuers: {a: {url: 'https://a.example.com', audience: a, kind: human, prefix: billing.}}": theirs,
		"grants: {more: {to: guard, rights: [plan], teams: [biling]}}":                             `did you mean "billing"`,
		"grants: {more: {to: guard, rights: [administer], teams: []}}":                             "it is empty",
		"grants: {more: {to: guard, rights: [inspect], teams: billing, actions: payroll.*}}":       "only the actions of billing",
		"teams: {remit: {}}":                    "is not remit",
		"teams: {a.b: {}}":                      "a team's name",
		"teams: {big: {limits: {size: 99MiB}}}": "at most 16MiB",
	} {
		if _, err := bundle.Check(tb.Teams(t, tb.File("more.yaml", yaml))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", yaml, err)
		}
	}
	for yaml, want := range map[string]string{
		"teams: {billing-eu: {secrets: BILLING_EU_*}}":     "may read some of the same secrets",
		"targets: {own: {http: {url: '${BILLING_OURS}'}}}": "may read ${BILLING_OURS} too",
		// The root loads whatever the teams declare.
		"grants: {more: {to: guard, rights: [inspect], actions: billing.gone, resources: x}}": "",
	} {
		if got := checked(t, tb.Teams(t, tb.File("more.yaml", yaml))).Warnings.Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s warns %q", yaml, got)
		}
	}
}

func TestAFolderCalledTeamsIsOrdinaryWithoutTheSection(t *testing.T) {
	t.Parallel()
	files := tb.Bundle(t, tb.File("teams/billing/more.yaml", "principals: {bot: {kind: agent}}"))
	if b := checked(t, files); b.Teams != nil || b.Principals["bot"].Kind != authority.Agent {
		t.Errorf("got the teams %v and the principals %v", b.Teams, b.Principals)
	}
	files["more.yaml"] = []byte("teams:\n")
	if _, err := bundle.Check(files); err == nil || !strings.Contains(err.Error(), "declares no team billing") {
		t.Errorf("with the section, it gives %v", err)
	}
}

func TestEachTeamsFolderIsReadAsABundleOfItsOwn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	want := tb.Teams(t, tb.File("teams/notes.yaml", "principals: {bot: {kind: agent}}"))
	maps.Copy(want, bundle.Files{"teams/billing/data/list.json": []byte("[]"), "teams/billing/.manifest": []byte("{}"), "teams/billing/tests/a.json": []byte("1")})
	written := maps.Clone(want)
	maps.Copy(written, bundle.Files{"teams/billing/.root/root.yaml": []byte("teams: {}"), "teams/billing/package.json": []byte("{}"), "teams/docs/README.md": nil})
	for name, content := range written {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, content, 0o600) != nil {
			t.Fatal("writing", name)
		}
	}
	got, err := bundle.Read(dir)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	checked(t, got)
}

func TestANewGuardrailBindsFoldersThatAreNotCompiledAgain(t *testing.T) {
	t.Parallel()
	before := checked(t, tb.Teams(t))
	rule := "package remit\n\ndeny contains $\"not {input.team}\" if input.action == \"billing.pay\"\n"
	after := checked(t, tb.Teams(t, tb.File("more.rego", rule)), before)
	if len(after.Warnings) > 0 {
		t.Error(after.Warnings)
	}
	if got := judged(t, after, "billing.pay", "acme"); !strings.HasPrefix(got, "false [not billing]") {
		t.Errorf("billing gets %s", got)
	}
	if !strings.HasPrefix(judged(t, before, "billing.pay", "acme"), "true") || !strings.HasPrefix(judged(t, after, "payroll.pay", "acme"), "true") {
		t.Error("the rule reached the earlier bundle, or payroll")
	}
	failing := checked(t, tb.Teams(t, tb.File("more.rego", "package remit\n\ndeny contains \"a\" if to_number(input.params.to) > 1\n")), before)
	if got := judged(t, failing, "billing.pay", "acme"); !strings.HasPrefix(got, "false") || !strings.Contains(got, "the root's package remit") {
		t.Errorf("a guardrail that fails gives %s", got)
	}
}

func TestACopyOfWhatTheRootExposesDecidesAsTheRootDoesAndHoldsNoMore(t *testing.T) {
	t.Parallel()
	whole := checked(t, tb.Teams(t,
		tb.File(".manifest", `{"rego_version": 0}`),
		tb.File("old.rego", "package remit\n\ndeny[m] { data.helpers.risky(input.params.to); m := \"risky\" }\n"),
		tb.File("helpers.rego", "package helpers\n\nrisky(to) { data.lists.risky[_] == to }\n\nother := data.more.value\n"),
		tb.File("more.rego", "package more\n\nvalue := 1\n"),
		tb.File("private.rego", "package private\n\nallow := data.lists.hidden == 1\n"),
		tb.File("lists/data.json", `{"risky": ["shady"], "hidden": "confidential"}`),
		tb.File("more.yaml", `
units: {points: {decimals: 3}}
issuers: {sso: {url: "https://sso.example.com", audience: remit, kind: human, groups: groups, client_id: confidential}}
targets: {confidential: {http: {url: "https://confidential.example.com"}}}
grants:
  shared:
    to: stranger
    rights: [propose, execute, plan]
    teams: [billing, payroll]
    purposes: [invoices]
    max_amount: {EUR: 9007199254740991}
    expires: 2999-01-31T17:00:00+01:00
    depth: 0
    budgets: [{unit: EUR, amount: 0, rolling: 90m, each: principal, over: {group: security, count: 1}}, {count: 2, per: day, zone: Europe/Berlin}]`)))
	exposed, err := whole.Expose("billing")
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range exposed {
		for _, hidden := range []string{"confidential", "private", "payroll.", "PAYROLL", "payroll-admins"} {
			if strings.Contains(name+string(content), hidden) {
				t.Errorf("%s shows %s:\n%s", name, hidden, content)
			}
		}
	}
	alone, err := bundle.CheckTeam(exposed, "billing", tb.Folder(t, "billing"))
	if err != nil {
		t.Fatal(err)
	}
	for _, to := range []string{"acme", "mallory", "shady"} {
		if got, want := judged(t, alone, "billing.pay", to), judged(t, whole, "billing.pay", to); got != want || (to == "acme") != strings.HasPrefix(got, "true") {
			t.Errorf("a payment to %s gives %s, and on the server %s", to, got, want)
		}
	}
	shared := func(b *bundle.Bundle) authority.Grant {
		return b.Grants[slices.IndexFunc(b.Grants, func(g authority.Grant) bool { return g.Name == "shared" })]
	}
	want := shared(whole)
	want.Teams, want.Actions = []string{"billing"}, []string{"billing.*"}
	if diff := cmp.Diff(want, shared(alone)) + cmp.Diff(whole.Units, alone.Units) + cmp.Diff(whole.Teams["billing"], alone.Teams["billing"]); diff != "" {
		t.Error(diff)
	}
	_, err = bundle.CheckTeam(exposed, "billing", tb.Folder(t, "billing", tb.Replace("BILLING_TOKEN", "PAYROLL_TOKEN")))
	if err == nil || !strings.HasPrefix(err.Error(), "remit.yaml:8: ") {
		t.Errorf("another team's secret gives %v", err)
	}
}

func TestAnIssuerCannotSignInUnderATeamsName(t *testing.T) {
	t.Parallel()
	b := checked(t, tb.Teams(t, tb.File("sso.yaml", "issuers: {sso: {url: 'https://sso.example.com', audience: remit, kind: agent}}")))
	graph := authority.NewGraph().WithBundle(b.Declared())
	for id, counts := range map[string]bool{"billing.agent": false, "billing.later": false, "billing.desk@example.com": true, "billing": true} {
		if _, gone := graph.Principal(authority.Actor{ID: id, Claim: &authority.Claim{Issuer: b.Issuers[0].ID()}}, time.Time{}); (gone == nil) != counts {
			t.Errorf("%s: %v", id, gone)
		}
	}
}

func TestANewGuardrailThatNobodyCouldSatisfyIsReportedForEachTeam(t *testing.T) {
	t.Parallel()
	before := checked(t, tb.Teams(t))
	rule := "package remit\n\napprovals contains {\"group\": \"billing-approvers\", \"count\": 1} if input.amount > 5\n"
	got := checked(t, tb.Teams(t, tb.File("more.rego", rule)), before).WarningsSince(before).Error()
	if !strings.HasPrefix(got, "teams/payroll/: under the root's more.rego:3") || strings.Contains(got, "teams/billing") {
		t.Errorf("it warns %q", got)
	}
}
