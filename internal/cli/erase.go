package cli

import (
	"context"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func eraseCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:   "erase ID...",
		Short: "Remove final intents' personal data, for good",
		Long: `Erase removes an intent's params, notes, call, facts and replies. Its receipts stay and every proof
still verifies. Its idempotency key and business key stay taken. Given the id of a run that is over, it
removes that run's subject, summaries and bodies. Given authority/NUMBER, as ` + "`remit receipts`" + ` shows it
beside a note on the authority chain, it removes that note. Given a final batch's id, it erases its note and
all its members.`,
		Example: "  remit erase ID --note 'request 2030-114' --as operator",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, s *session, ids []string) error {
		for _, id := range ids {
			if _, err := s.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: id, Note: note}); err != nil {
				return err
			}
			s.show(map[string]string{"erased": id}, func() { s.linef("Erased %s.", id) })
		}
		return nil
	})
	cmd.Flags().StringVar(&note, "note", "", noteUsage)
	return cmd
}
