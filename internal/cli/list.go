package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func getCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "get ID",
		Short:   "Show an intent",
		Example: "  remit get ID --as payer",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		intent, err := s.Get(ctx, args[0])
		if err == nil {
			s.show(intent, func() { s.full(intent) })
		}
		return err
	})
}

func listCommand() *cobra.Command {
	var f filters
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List intents, newest first",
		Example: "  remit list --state awaiting-approval --as approver-a\n  remit list --since 24h --min-amount 100000 --unit EUR --as auditor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if err := f.check(s.cmd); err != nil {
			return err
		}
		request := &remitv1.ListIntentsRequest{
			States: f.states, Action: f.action, Resource: f.resource, Principal: f.principal, Approver: f.approver,
			Since: f.since.at, Until: f.until.at, MinAmount: f.least.amount, MaxAmount: f.most.amount, Unit: f.unit,
		}
		intents, next, err := collect(limit, func(size int32, token string) ([]*client.Intent, string, error) {
			request.PageSize = size
			request.PageToken = token
			page, err := s.Intents.ListIntents(ctx, request)
			return page.GetIntents(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListIntentsResponse{Intents: intents, NextPageToken: next}, func() {
			list(s.printer, intents, "No intents.", []string{"ID", "STATE", "PROPOSED", "BY", "AMOUNT", "SUMMARY"}, func(in *client.Intent) []string {
				amount := cmp.Or(client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals), "-")
				return []string{in.GetId(), stateName(in.GetState()), stamp(in.GetProposedAt()), in.GetProposer(), amount, summary(in)}
			})
			s.more(next)
		})
		return nil
	})
	f.addFlags(cmd, "proposed")
	addLimit(cmd, &limit, 50)
	return cmd
}

func summary(in *client.Intent) string {
	if in.GetSummary() == "" {
		return in.GetAction()
	}
	return in.GetSummary()
}
