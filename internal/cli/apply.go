package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const approvedChangeHelp = "If the active bundle asks that others approve changes, it makes an intent that shows the plan, and\nexits with 4. The change is made as soon as they agree."

// applyFlags are those of apply and rollback.
type applyFlags struct {
	changeFlags
	ifActive, note string
}

func (f *applyFlags) addTo(teamUsage string, cmd *cobra.Command) *cobra.Command {
	f.changeFlags.addTo(cmd, teamUsage)
	cmd.Flags().StringVar(&f.ifActive, "if-active", "", "only while the active bundle has this `digest`, or differs only in other teams' folders")
	cmd.Flags().StringVar(&f.note, "note", "", "say why, for approvers and beside the receipt")
	return cmd
}

func applyCommand() *cobra.Command {
	var f applyFlags
	return f.addTo(teamFolderUsage, remote(&cobra.Command{
		Use:   "apply DIR",
		Short: "Make a bundle the active one",
		Long: "Apply checks a folder's bundle and sends it to the server. Once it exits with 0, no replica begins an\nattempt under the older bundle.\n\n" +
			"With --team, it changes only that team's folder. Without it, the teams keep their folders.\n\n" + approvedChangeHelp,
		Example: "  remit apply ./bundle\n  remit apply ./bundle --if-active DIGEST\n  remit apply . --team billing",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "if-active"); err != nil {
			return err
		}
		change, err := s.readChange(args[0], f.changeFlags)
		if err != nil {
			return err
		}
		return s.apply(ctx, change, f)
	}))
}

func (s *session) apply(ctx context.Context, change bundle.Change, f applyFlags) error {
	applied, err := s.Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{
		Files: change.Files, Team: change.Team, ReplaceTeams: change.Replace, IfActive: f.ifActive, Note: f.note,
	})
	if err != nil {
		return err
	}
	proposed := applied.GetIntent()
	s.show(applied, func() {
		switch s.warn(applied.GetWarnings()); {
		case proposed == nil:
			s.applied(change, applied)
			return
		case change.Team != "":
			s.linef("The folder of %s stays as it is unless others approve this:", change.Team)
		default:
			s.linef("Bundle %s stays active unless others approve this:", short(applied.GetPrevious()))
		}
		s.full(proposed)
	})
	return untilApproved(proposed)
}

// applied says what became of the parts that were not sent, since they count in the digest too.
func (p *printer) applied(change bundle.Change, applied *remitv1.ApplyBundleResponse) {
	changed := applied.GetDigest() != applied.GetPrevious()
	if change.Team != "" && !changed {
		p.linef("Nothing changed: this folder of %s is already active, in bundle %s.", change.Team, applied.GetDigest())
		return
	}
	p.activated(applied.GetDigest(), applied.GetPrevious())
	switch {
	case change.Team != "":
		p.linef("Only the folder of %s changed.", change.Team)
	case len(change.Replace) > 0:
		p.replaced(change)
	case applied.GetDigest() != change.Files.Digest():
		p.linef("The teams keep their active folders.")
	}
}

func (p *printer) replaced(change bundle.Change) {
	sent := change.Files.Split()
	if slices.Contains(change.Replace, bundle.AllTeams) {
		teams := slices.Sorted(maps.Keys(sent))[1:]
		p.linef("Teams that have a folder now: %s.", cmp.Or(commas(teams), "none"))
		return
	}
	for _, team := range change.Replace {
		if sent[team] == nil {
			p.linef("The team %s has no folder now.", team)
		} else {
			p.linef("The team %s has the folder %s now.", team, bundle.Folder(team))
		}
	}
	p.linef("The other teams keep their active folders.")
}

// untilApproved ends a command with the exit code of the intent that its change waits on, if there is one.
func untilApproved(in *client.Intent) error {
	if in == nil || client.Outcome(in) == nil {
		return nil
	}
	return exit{code: exitCode(client.Outcome(in))}
}

func (p *printer) activated(digest, previous string) {
	if digest == previous {
		p.linef("Bundle %s is already active.", digest)
	} else {
		p.linef("Bundle %s is active%s.", digest, optional(previous, ", in place of %s"))
	}
}
