package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/ids"
)

const paymentExample = "payment.send invoice=1042 from=ops to=acme cents:=4200 --purpose invoices"

func proposeCommand() *cobra.Command {
	var flags proposalFlags
	cmd := remote(&cobra.Command{
		Use:     "propose ACTION [name=text | name:=json]... --key KEY",
		Short:   "Have an effect decided, without sending it",
		Long:    "Propose creates an intent and has it decided. Nothing is sent until `remit execute --id`.\n\n" + paramsHelp,
		Example: "  remit propose " + paymentExample + " --key invoice/1042 --as payer",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		proposal, err := flags.keyed(s.cmd, args)
		if err != nil {
			return err
		}
		return s.conclude(s.Propose(ctx, proposal))
	})
	flags.addTo(cmd)
	return cmd
}

func executeCommand() *cobra.Command {
	var flags proposalFlags
	var id string
	var follow bool
	wait := span(30 * time.Second)
	cmd := remote(&cobra.Command{
		Use:   "execute {ACTION [name=text | name:=json]... --key KEY | --id ID}",
		Short: "Have an effect decided and carried out",
		Long: `Execute proposes an effect and has it carried out. It exits with 0 only if the effect happened,
and running it again with the same key is always safe. An intent that must wait for approvers is
sent as soon as they agree.

` + paramsHelp + "\n\n" + exitCodesHelp,
		Example: "  remit execute " + paymentExample + " --key invoice/1042 --as payer\n  remit execute --id ID --follow --as payer",
	}, func(ctx context.Context, s *session, args []string) error {
		var intent *client.Intent
		var outcome error
		switch limit := client.WaitUpTo(time.Duration(wait)); {
		case (id == "") == (len(args) == 0):
			return usagef("give either an action with its params, or --id")
		case ids.IsBatch(id):
			return s.executeBatch(ctx, id, patience{wait: wait, follow: follow})
		case id != "":
			intent, outcome = s.ExecuteID(ctx, id, limit)
		default:
			proposal, err := flags.keyed(s.cmd, args)
			if err != nil {
				return err
			}
			intent, outcome = s.Execute(ctx, proposal, limit)
		}
		if follow && intent != nil && !client.Final(intent) {
			s.aside().linef("%v; waiting", outcome)
			latest, err := s.Wait(ctx, intent.GetId())
			intent = cmp.Or(latest, intent)
			outcome = err
		}
		return s.conclude(intent, outcome)
	})
	flags.addTo(cmd)
	cmd.Flags().StringVar(&id, "id", "", "execute the intent or batch with this `id`, which has been proposed")
	cmd.Flags().Var(&wait, "wait", "how long to wait for the target's answer")
	cmd.Flags().BoolVar(&follow, "follow", false, "stay until the intent is final, however long that takes")
	for _, other := range []string{"params", "key", "purpose", "note"} {
		cmd.MarkFlagsMutuallyExclusive("id", other)
	}
	return cmd
}
