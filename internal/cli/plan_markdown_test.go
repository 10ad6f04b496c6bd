package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestMarkdownKeepsTextAsText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"@all #12 <b> ![a](b)": "`@all #12 <b> ![a](b)`",
		"a` <b> ``":            "``` a` <b> `` ```",
		`a|b\|c`:               "`" + `a\|b\\\|c` + "`",
		"":                     "",
	} {
		if got := tableCell(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	if got := tableCell("a\n\r# b"); strings.ContainsAny(got, "\r\n") {
		t.Errorf("a line break stays in %q", got)
	}
}

func TestMarkdownFitsIntoAComment(t *testing.T) {
	t.Parallel()
	long := "@all " + strings.Repeat("é|", 500)
	lines := slices.Repeat([]string{long}, 2000)
	difference := &remitv1.Difference{Action: long, Active: &remitv1.Verdict{}, Candidate: &remitv1.Verdict{Reasons: []*remitv1.Reason{{Message: long}}}}
	got := planMarkdown(&remitv1.PlanBundleResponse{Differences: slices.Repeat([]*remitv1.Difference{difference}, 2000), Plan: &remitv1.Plan{
		Active: "a", Candidate: "b", Edits: lines, Rights: make([]*remitv1.RightChange, len(lines)), Warnings: lines,
		Summary: slices.Concat(lines, lines, []string{"replayed 7 decisions"}),
	}}, "billing", true)
	if len(got) > 65_536 || strings.Count(got, "more did not fit") != 4 || !strings.Contains(got, "### Totals\n\n- `replayed 7 decisions`") {
		t.Errorf("%d bytes, with %d cuts", len(got), strings.Count(got, "more did not fit"))
	}
	if outside := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(got, ""); strings.Contains(outside, "@") {
		t.Error("a mention is outside the code spans")
	}
}

func TestPlanAndShadowOfATeam(t *testing.T) {
	sh := newShell(t)
	sh.writeBundle(testbed.Teams(t))
	sh.dev("bundle", "--database-url", testbed.Database(t))
	for name, content := range testbed.Folder(t, "billing", testbed.Replace("amount: 5000000", "amount: 100")) {
		sh.write("own/"+name, string(content))
	}
	sh.run(exitChanges, "plan own --team billing --markdown --exit-code --as billing-ci").
		says("## Remit plan for the team `billing`: there are changes", "- `file remit.yaml changes`", "### Rights", "- `billing.agent keeps")
	sh.run(exitUsage, "plan own --team billing --markdown --json --as billing-ci")
	sh.run(exitOK, "shadow start own --team billing --as billing-ci").says("remit shadow show --team billing")
	sh.run(exitOK, "shadow show --team billing --as billing-ci").says("shadowed by billing-ci")
	sh.run(exitOK, "shadow stop --team billing --as billing-ci")

	for name, content := range testbed.Teams(t) {
		sh.write("next/"+name, string(content))
	}
	sh.write("next/teams/billing/note.rego", "package notes\n")
	sh.run(exitOK, "plan next --as operator").says("No change")
	sh.run(exitOK, "plan next --replace-team billing --as operator").says("file teams/billing/note.rego is added")
}
