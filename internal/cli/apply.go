package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func applyCommand() *cobra.Command {
	var ifActive string
	cmd := remote(&cobra.Command{
		Use:     "apply DIR",
		Short:   "Make a bundle the active one",
		Long:    "Apply sends a folder's bundle to the server, which checks it. Once it returns, no replica begins an\nattempt under the older bundle.",
		Example: "  remit apply ./bundle\n  remit apply ./bundle --if-active DIGEST",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if err := refuseEmpty(s.cmd, "if-active"); err != nil {
			return err
		}
		files, err := bundle.Read(args[0])
		if err != nil {
			return usagef("%w", err)
		}
		applied, err := s.Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{Files: files, IfActive: ifActive})
		if err != nil {
			return err
		}
		s.show(applied, func() {
			for _, warning := range applied.GetWarnings() {
				s.aside().linef("warning: %s", warning)
			}
			s.activated(applied.GetDigest(), applied.GetPrevious())
		})
		return nil
	})
	cmd.Flags().StringVar(&ifActive, "if-active", "", "apply only while the active bundle has this `digest`")
	return cmd
}

func (p *printer) activated(digest, previous string) {
	if digest == previous {
		p.linef("Bundle %s is already active.", digest)
	} else {
		p.linef("Bundle %s is active%s.", digest, optional(previous, ", in place of %s"))
	}
}
