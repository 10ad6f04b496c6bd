package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/intent"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func restoredCommand() *cobra.Command {
	var database databaseFlags
	var since moment
	cmd := local(&cobra.Command{
		Use:   "restored",
		Short: "Mark a database that has gone back in time",
		Long: `Run restored straight on the database after a restore from backup or a failover that lost commits,
before any replica starts on it. Every open intent becomes UNKNOWN, and nothing is sent or proposed
until "remit restored finish".`,
		Example: "  remit restored --database-url postgres://remit@db.example.com/remit --key-file remit.key",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, out *printer, _ []string) error {
		owner, err := database.open(ctx)
		if err != nil {
			return err
		}
		defer owner.Close(ctx)
		var from time.Time
		if since.at != nil {
			from = since.at.AsTime()
		}
		restore, marked, err := owner.Reconciling.MarkRestored(ctx, from)
		if err != nil {
			return err
		}
		forgotten := restore.Since.UTC().Format(time.RFC3339)
		out.show(struct {
			Since  string `json:"since"`
			Marked int    `json:"marked"`
		}{forgotten, marked}, func() {
			out.linef("Whatever happened after %s may be forgotten. Marked %s UNKNOWN. Next:", forgotten, counted(marked, "open intent"))
			out.linef("  1. Start the replicas. They read back, and send nothing.")
			out.linef("  2. Repeat every revocation, freeze, erasure and `remit apply` made since then.")
			out.linef("     Tokens and delegations made since then are gone; `remit bootstrap` makes an operator's token.")
			out.linef("  3. Run `remit restored finish`.")
		})
		return nil
	})
	database.addTo(cmd.Flags())
	cmd.Flags().Var(&since, "since", "when the backup was taken, if a replica has already written to it (default: the newest receipt)")
	cmd.AddCommand(finishRestoreCommand())
	return cmd
}

func finishRestoreCommand() *cobra.Command {
	request := &remitv1.FinishRestoreRequest{}
	cmd := remote(&cobra.Command{
		Use:   "finish",
		Short: "Take back forgotten effects, and let attempts begin again",
		Long: `Finish reconciles every action from the time of the backup on. Each effect that the ledger forgot
gets its intent id, business key and spending back. Run it once revocations have been repeated.
It first waits out each action's timeout, and its settle or lag. With no settle, or after a server error,
a request from before the restore can land later still: ask the target before you finish.`,
		Example: "  remit restored finish --as operator\n  remit restored finish --unproven mail.send --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		response, err := s.finishRestore(ctx, request)
		if err != nil {
			return err
		}
		s.show(response, func() {
			s.reconciliations(response.GetReconciliations())
			s.linef("The restore is finished.")
			if slices.ContainsFunc(response.GetReconciliations(), func(r *remitv1.Reconciliation) bool { return r.GetDisagreements() > 0 }) {
				s.linef("Some records disagree with the ledger; `remit breaks` lists them.")
			}
		})
		return nil
	})
	cmd.Flags().StringSliceVar(&request.Unproven, "unproven", nil, "pass over these `actions`, whose forgotten effects could then be made twice")
	return cmd
}

// finishRestore sits out the wait that the server names.
func (s *session) finishRestore(ctx context.Context, request *remitv1.FinishRestoreRequest) (*remitv1.FinishRestoreResponse, error) {
	response, err := s.Audit.FinishRestore(ctx, request)
	refusal := client.AsCallError(err)
	if refusal.Reason != string(intent.AttemptOpen) {
		return response, err
	}
	wait := refusal.RetryAfter.Truncate(time.Second) + 2*time.Second // replicas know the database's clock only so well
	s.aside().linef("Waiting %s, while a request from before the restore can land.", wait)
	select {
	case <-ctx.Done():
		return nil, errors.New("interrupted; the restore is not finished")
	case <-time.After(wait):
		return s.Audit.FinishRestore(ctx, request)
	}
}
