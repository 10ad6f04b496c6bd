package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const approvedChangeHelp = "If the active bundle asks that others approve changes, it makes an intent that shows the plan, and\nexits with 4. The change is made as soon as they agree."

// applyFlags are those of apply and rollback.
type applyFlags struct{ ifActive, note string }

func (f *applyFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.ifActive, "if-active", "", "only while the active bundle has this `digest`")
	cmd.Flags().StringVar(&f.note, "note", "", "say why, for approvers and beside the receipt")
	return cmd
}

func applyCommand() *cobra.Command {
	var f applyFlags
	return f.addTo(remote(&cobra.Command{
		Use:     "apply DIR",
		Short:   "Make a bundle the active one",
		Long:    "Apply checks a folder's bundle and sends it to the server. Once it exits with 0, no replica begins an\nattempt under the older bundle.\n\n" + approvedChangeHelp,
		Example: "  remit apply ./bundle\n  remit apply ./bundle --if-active DIGEST",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "if-active"); err != nil {
			return err
		}
		b, err := loadFolder(args[0])
		if err != nil {
			return err
		}
		return s.apply(ctx, &remitv1.ApplyBundleRequest{Files: b.Files, IfActive: f.ifActive, Note: f.note})
	}))
}

func rollbackCommand() *cobra.Command {
	var f applyFlags
	return f.addTo(remote(&cobra.Command{
		Use:   "rollback [DIGEST]",
		Short: "Make the previous bundle, or an earlier one, active again",
		Long: "Rollback applies the bundle that was active before this one, so a second rollback undoes the first.\n" +
			"To go further back, name a digest from `remit bundle list`. Spending and revocations stay.\n\n" + approvedChangeHelp,
		Example: "  remit rollback --note 'blocks the payroll' --as operator",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "if-active"); err != nil {
			return err
		}
		history, _, err := s.activations(ctx, 2)
		if err != nil {
			return err
		}
		if len(history) < 2 {
			return errors.New("no other bundle has been active, so there is none to go back to")
		}
		earlier, err := s.stored(ctx, append(args, history[1].GetDigest())[0])
		if err != nil {
			return err
		}
		if f.ifActive == "" {
			f.ifActive = history[0].GetDigest()
		}
		return s.apply(ctx, &remitv1.ApplyBundleRequest{Files: earlier.GetFiles(), IfActive: f.ifActive, Note: f.note})
	}))
}

func (s *session) apply(ctx context.Context, req *remitv1.ApplyBundleRequest) error {
	applied, err := s.Authority.ApplyBundle(ctx, req)
	if err != nil {
		return err
	}
	proposed := applied.GetIntent()
	s.show(applied, func() {
		if s.warn(applied.GetWarnings()); proposed == nil {
			s.activated(applied.GetDigest(), applied.GetPrevious())
			return
		}
		s.linef("Bundle %s stays active unless others approve this:", short(applied.GetPrevious()))
		s.full(proposed)
	})
	return untilApproved(proposed)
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
