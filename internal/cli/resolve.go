package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func resolveCommand() *cobra.Command {
	outcomes := map[string]remitv1.Outcome{
		"applied":     remitv1.Outcome_OUTCOME_APPLIED,
		"not-applied": remitv1.Outcome_OUTCOME_NOT_APPLIED,
	}
	var request remitv1.ResolveRequest
	var outcome string
	var yes bool
	cmd := remote(&cobra.Command{
		Use:   "resolve ID --outcome applied|not-applied",
		Short: "Say what happened, when Remit cannot find out",
		Long: `Resolve records your word on an outcome that Remit does not know. Look at the target first.
--attempts is the number that ` + "`remit get`" + ` showed before you looked: if there has been another
since, what you saw is out of date and Remit refuses it.`,
		Example: "  remit resolve ID --outcome applied --attempts 1 --note 'on the statement, line 14' --as approver-a",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		request.IntentId = args[0]
		request.Outcome = outcomes[outcome]
		if request.GetOutcome() == remitv1.Outcome_OUTCOME_UNSPECIFIED {
			return usagef("--outcome must be applied or not-applied")
		}
		if !s.cmd.Flags().Changed("attempts") {
			question := fmt.Sprintf("Does the target show, after these attempts, that it was %s?", outcome)
			seen, err := s.showAndAsk(ctx, args[0], question, yes, "--attempts with the number that it had when you looked")
			if err != nil {
				return err
			}
			request.Attempts = seen.GetAttempts()
		}
		response, err := s.Intents.Resolve(ctx, &request)
		return s.conclude(response.GetIntent(), err)
	})
	cmd.Flags().StringVar(&outcome, "outcome", "", "what you found: `applied` or not-applied")
	completeWith(cmd, "outcome", func() []string { return slices.Sorted(maps.Keys(outcomes)) })
	cmd.Flags().Int32Var(&request.Attempts, "attempts", 0, "the `number` of attempts that the intent had when you looked")
	cmd.Flags().BoolVar(&yes, "yes", false, "resolve without asking")
	cmd.Flags().StringVar(&request.Note, "note", "", "how you know; this `text` is kept beside the receipt")
	return cmd
}
