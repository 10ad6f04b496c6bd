package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type workflow struct {
	Jobs map[string]struct {
		Steps []struct {
			Run string
			Env map[string]string
		}
	}
}

func TestTheExamplesWorkflowsRunWithTheTokensThatTheyName(t *testing.T) {
	sh, _ := teamsShell(t)
	data := dataFolder(filepath.Join(sh.dir, defaultData))
	addr, err := data.addr()
	sh.must(err)
	tokens, err := data.tokens()
	sh.must(err)
	for team, action := range map[string]string{"billing": "billing.refund", "payroll": "payroll.pay"} {
		secrets := map[string]string{
			"${{ secrets.REMIT_PLAN_TOKEN }}":  tokens[team+"-ci"],
			"${{ secrets.REMIT_APPLY_TOKEN }}": tokens[team+"-deploy"],
		}
		var w workflow
		sh.must(yaml.Unmarshal([]byte(sh.read(team+"/.github/workflows/remit.yml")), &w))
		runner := sh.with("REMIT_ADDR="+addr, "RUNNER_TEMP="+sh.dir, "GITHUB_SHA=0123abc")
		runner.dir = filepath.Join(sh.dir, team)
		for _, job := range []string{"test", "plan", "apply"} {
			for _, step := range w.Jobs[job].Steps {
				if strings.Contains(step.Run, "${{") {
					t.Errorf("%s: an expression could put a stranger's text into the script %q", job, step.Run)
				}
				if strings.HasPrefix(step.Run, "remit ") {
					runner.with("REMIT_TOKEN=" + secrets[step.Env["REMIT_TOKEN"]]).bash(step.Run).exits(0)
				}
			}
		}
		if comment := sh.read("plan.md"); !strings.Contains(comment, action) {
			t.Errorf("the comment does not name %s:\n%s", action, comment)
		}
		runner.with("REMIT_TOKEN="+tokens[team+"-ci"]).run(exitDenied, "apply . --team", team)
	}
	sh.activeHas(map[string]bool{"teams/billing/remit.yaml": true, "teams/payroll/remit.yaml": true})
}
