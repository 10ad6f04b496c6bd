package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func cancelRunCommand() *cobra.Command {
	var reason string
	cmd := remote(&cobra.Command{
		Use:     "cancel RUN",
		Short:   "End a run and its evidence",
		Long:    "No intent that cites the run makes another attempt. What has been sent already is not undone.",
		Example: "  remit run cancel RUN --reason 'the claim was withdrawn' --as intake",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		state, err := s.Run(args[0]).Cancel(ctx, reason)
		if err == nil {
			s.show(&remitv1.CancelRunResponse{State: state}, func() { s.linef("The run is %s.", runStateName(state)) })
		}
		return err
	})
	cmd.Flags().StringVar(&reason, "reason", "", noteUsage)
	return cmd
}
