package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func resumeCommand() *cobra.Command {
	var request remitv1.ResumeBatchRequest
	var goOn, undo, stop bool
	cmd := remote(&cobra.Command{
		Use:   "resume ID {--go-on | --undo | --stop}",
		Short: "Say what a batch is to do after a restore",
		Long: `A restore may have forgotten that a batch was cancelled, or had begun to undo. So it pauses every open
batch until a person has looked at the target's records and chosen.`,
		Example: "  remit batch resume ID --go-on --note 'nobody had cancelled it' --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		request.BatchId = args[0]
		switch {
		case goOn:
			request.Resumption = remitv1.Resumption_RESUMPTION_GO_ON
		case undo:
			request.Resumption = remitv1.Resumption_RESUMPTION_UNDO
		case stop:
			request.Resumption = remitv1.Resumption_RESUMPTION_STOP
		default:
			return usagef("give one of --go-on, --undo and --stop")
		}
		response, err := s.Intents.ResumeBatch(ctx, &request)
		if !goOn && response.GetBatch().GetState() == remitv1.BatchState_BATCH_STATE_DONE {
			s.aside().linef("Every member had taken effect, so the batch is DONE and undoes nothing; `remit compensate` undoes one member.")
		}
		return s.concludeBatch(ctx, response.GetBatch(), nil, err)
	})
	cmd.Flags().BoolVar(&goOn, "go-on", false, "do what it was doing when the backup was taken")
	cmd.Flags().BoolVar(&undo, "undo", false, "stop, and undo what has happened")
	cmd.Flags().BoolVar(&stop, "stop", false, "stop, and leave what has happened standing")
	cmd.Flags().StringVar(&request.Note, "note", "", noteUsage)
	cmd.MarkFlagsMutuallyExclusive("go-on", "undo", "stop")
	return cmd
}
