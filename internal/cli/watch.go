package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func watchCommand() *cobra.Command {
	var only states
	cmd := remote(&cobra.Command{
		Use:   "watch [ID]...",
		Short: "Follow intents as they change",
		Long: `Watch prints a line whenever an intent changes. Given ids, it ends when all are final, with the exit
code of the first that did not succeed. Given none, it follows all that you may see until interrupted.`,
		Example: "  remit watch ID --as payer\n  remit watch --state awaiting-approval,escalated --as approver-a",
	}, func(ctx context.Context, s *session, ids []string) error {
		if len(ids) > 0 && len(only) > 0 {
			return usagef("give ids or --state, not both")
		}
		latest := map[string]*client.Intent{}
		err := s.watch(ctx, &remitv1.WatchIntentsRequest{IntentIds: ids, States: only}, func(in *client.Intent) {
			if len(ids) > 0 {
				latest[in.GetId()] = in
			}
			s.show(in, func() {
				s.linef("%s  %s  %-17s  %s", stamp(in.GetUpdatedAt()), in.GetId(), stateName(in.GetState()), linkedSummary(in))
			})
		})
		if err != nil && ctx.Err() == nil {
			return err
		}
		for _, id := range ids {
			if outcome := client.Outcome(latest[id]); outcome != nil {
				return exit{code: exitCode(outcome)}
			}
		}
		return nil
	})
	cmd.Flags().Var(&only, "state", "only in these states")
	completeWith(cmd, "state", stateWords)
	return cmd
}

func (s *session) watch(ctx context.Context, request *remitv1.WatchIntentsRequest, each func(*client.Intent)) error {
	stream, err := s.Intents.WatchIntents(ctx, request)
	for err == nil {
		var update *remitv1.WatchIntentsResponse
		update, err = stream.Recv()
		if err == nil {
			each(update.GetIntent())
			err = s.err
		}
	}
	switch {
	case len(request.GetIntentIds()) > 0 && client.AsCallError(err).Reason == string(refusal.CredentialExpired):
		// A login renews itself, and any other credential is now refused for another reason.
		return s.watch(ctx, request, each)
	case !errors.Is(err, io.EOF):
		return err
	case len(request.GetIntentIds()) == 0:
		return fmt.Errorf("the server ended the watch; start it again, and see what you missed with `remit list`")
	default:
		return nil
	}
}
