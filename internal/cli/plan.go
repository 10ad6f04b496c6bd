package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/plan"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The exit codes of plan --exit-code.
const (
	exitChanges = 8
	exitGaps    = 9
)

func planCommand() *cobra.Command {
	var since moment
	var limit uint
	var exitCode, markdown bool
	var candidate changeFlags
	cmd := remote(&cobra.Command{
		Use:   "plan DIR",
		Short: "Show what a bundle would change, on real history",
		Long: `Plan compares the bundle in a folder with the active one: who gains or loses which right, which open
intents it affects, and which recorded intents it would have decided otherwise. It changes nothing and
calls no target. With --team the folder is that team's, and the plan covers only that team.

With --exit-code it exits with 8 if a right, an outcome, an issuer, an alias, a unit, a team or the changes
rule changes, and with 9 if none does but some decisions could not be replayed.`,
		Example: "  remit plan ./bundle --since 30d --as operator\n  remit plan ./bundle --exit-code --json > plan.json\n  remit plan . --team billing --markdown > comment.md",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		change, err := s.readChange(args[0], candidate)
		if err != nil {
			return err
		}
		req := &remitv1.PlanBundleRequest{Files: change.Files, Since: since.at, Team: candidate.team, ReplaceTeams: candidate.replace}
		whole, cut, err := s.plan(ctx, req, limit)
		if err != nil {
			return err
		}
		if markdown {
			s.write(planMarkdown(whole, candidate.team, cut))
		} else {
			s.show(whole, func() { s.showPlan(whole.GetPlan(), whole.GetDifferences(), cut) })
		}
		if code := planExitCode(whole.GetPlan()); exitCode && code != exitOK {
			return exit{code: code}
		}
		return nil
	})
	cmd.Flags().Var(&since, "since", "replay only the decisions from this time on; earlier spending still counts")
	cmd.Flags().UintVar(&limit, "limit", 0, "list at most this `number` of intents; the totals cover all")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 8 or 9 unless nothing changes")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown for a comment on a pull request")
	cmd.MarkFlagsMutuallyExclusive("markdown", "json")
	candidate.addTo(cmd, teamFolderUsage)
	return cmd
}

// plan gathers the stream into one message, and says whether the limit cut its differences short.
func (s *session) plan(ctx context.Context, req *remitv1.PlanBundleRequest, limit uint) (whole *remitv1.PlanBundleResponse, cut bool, err error) {
	stream, err := s.Authority.PlanBundle(ctx, req)
	if err != nil {
		return nil, false, err
	}
	const permille = 1000
	bar := newBar(s.cmd.ErrOrStderr(), "Replaying", permille)
	defer func() { _ = bar.Finish() }()
	for whole = new(remitv1.PlanBundleResponse); whole.Plan == nil; {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			err = errors.New("the server ended the plan before it was complete")
		}
		if err != nil {
			return nil, false, err
		}
		if part.GetTotal() > 0 {
			_ = bar.Set64(permille * part.GetDone() / part.GetTotal())
		}
		whole.Plan = part.GetPlan()
		whole.Differences = append(whole.Differences, part.GetDifferences()...)
		if limit > 0 && uint(len(whole.Differences)) > limit {
			whole.Differences = whole.Differences[:limit]
			cut = true
		}
	}
	return whole, cut, nil
}

func planExitCode(p *remitv1.Plan) int {
	switch {
	case p.GetActive() == p.GetCandidate():
		return exitOK
	case len(p.GetRights()) > 0 || len(p.GetReplay().GetTotals()) > 0 || p.GetOpenIntents() > 0 || slices.ContainsFunc(p.GetEdits(), plan.Guards):
		return exitChanges
	case len(p.GetReplay().GetSkipped()) > 0:
		return exitGaps
	}
	return exitOK
}

func (s *session) showPlan(p *remitv1.Plan, differences []*remitv1.Difference, cut bool) {
	s.warn(p.GetWarnings())
	past := pastDifferences(differences)
	s.differences("Intents that it would have decided otherwise:", differences[:past])
	s.differences("Open intents that it would affect now:", differences[past:])
	if cut {
		s.linef("There are more; raise --limit, or set it to 0 for all.")
	}
	if p.GetActive() == p.GetCandidate() {
		s.summary("No change: bundle "+short(p.GetActive())+" is the active one.", p.GetSummary())
		return
	}
	s.summary("Bundle "+short(p.GetCandidate())+" in place of "+short(p.GetActive())+":", p.GetSummary())
	s.linef("")
	s.linef("To apply it only in place of that bundle, give `remit apply` --if-active %s", p.GetActive())
}

// pastDifferences counts those of history, which come before the open intents.
func pastDifferences(differences []*remitv1.Difference) int {
	if first := slices.IndexFunc(differences, (*remitv1.Difference).GetOpen); first >= 0 {
		return first
	}
	return len(differences)
}

func (p *printer) summary(title string, lines []string) {
	p.linef("%s", title)
	for _, line := range lines {
		p.linef("  %s", line)
	}
}

func (p *printer) differences(title string, differences []*remitv1.Difference) {
	if len(differences) == 0 {
		return
	}
	p.linef("%s", title)
	list(p, differences, "", []string{"INTENT", "PROPOSED", "ACTION", "STATE", "ACTIVE", "CANDIDATE", "WHY"}, differenceRow)
	p.linef("")
}

func differenceRow(d *remitv1.Difference) []string {
	active := d.GetActive()
	candidate := d.GetCandidate()
	why := joined(candidate.GetReasons(), func(r *remitv1.Reason) string { return r.GetCode() + optional(r.GetMessage(), ": %s") })
	if why == "" {
		why = optional(joined(active.GetReasons(), (*remitv1.Reason).GetCode), "no longer %s")
	}
	return []string{d.GetIntentId(), stamp(d.GetProposedAt()), d.GetAction(), stateName(d.GetState()), verdictText(active), verdictText(candidate), why}
}

func verdictText(v *remitv1.Verdict) string {
	quorum := joined(v.GetRequirements(), requirementText)
	text := v.GetOutcome()
	switch {
	case text == "approval_required":
		text = "needs " + quorum
	case quorum != "":
		text = "approved by " + quorum
	}
	return text + optional(client.FormatAmount(v.Amount, v.GetUnit(), v.Decimals), " (%s)")
}

func (s *session) warn(warnings []string) {
	for _, warning := range warnings {
		s.aside().linef("warning: %s", warning)
	}
}
