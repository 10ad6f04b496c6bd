package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func compensateCommand() *cobra.Command {
	var request remitv1.CompensateRequest
	var execute bool
	cmd := remote(&cobra.Command{
		Use:   "compensate ID",
		Short: "Propose the action that undoes an intent",
		Long: `Compensate proposes the undo of a succeeded intent's action. That is an intent of its own, decided
and approved like any other, and at most one takes effect. Running it again is safe.`,
		Example: "  remit compensate ID --execute --note 'wrong payee' --as payer",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		request.IntentId = args[0]
		response, err := s.Intents.Compensate(ctx, &request)
		if err != nil {
			return err
		}
		if execute && !client.Final(response.GetIntent()) {
			return s.conclude(s.ExecuteID(ctx, response.GetIntent().GetId()))
		}
		return s.conclude(response.GetIntent(), decided(response.GetIntent()))
	})
	cmd.Flags().BoolVar(&execute, "execute", false, "also execute it")
	cmd.Flags().StringVar(&request.IdempotencyKey, "key", "", "a new `key`, to try again after an undo that had no effect")
	cmd.Flags().StringVar(&request.Purpose, "purpose", "", "the undo's `purpose`, if not that of the intent")
	cmd.Flags().StringVar(&request.Note, "note", "", "`text` for approvers")
	return cmd
}
