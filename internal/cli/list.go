package cli

import (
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
	request := &remitv1.ListIntentsRequest{}
	var since, until moment
	var least, most int64
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "list",
		Short:   "List intents, newest first",
		Example: "  remit list --state awaiting-approval --as approver-a\n  remit list --since 24h --min-amount 100000 --unit EUR --as auditor",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		request.Since, request.Until = since.at, until.at
		if s.cmd.Flags().Changed("min-amount") {
			request.MinAmount = &least
		}
		if s.cmd.Flags().Changed("max-amount") {
			request.MaxAmount = &most
		}
		intents, next, err := collect(limit, func(size int32, token string) ([]*client.Intent, string, error) {
			request.PageSize, request.PageToken = size, token
			page, err := s.Intents.ListIntents(ctx, request)
			return page.GetIntents(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListIntentsResponse{Intents: intents, NextPageToken: next}, func() {
			list(s.printer, intents, "No intents.", []string{"ID", "STATE", "PROPOSED", "BY", "SUMMARY"}, func(in *client.Intent) []string {
				return []string{in.GetId(), stateName(in.GetState()), stamp(in.GetProposedAt()), in.GetProposer(), summary(in)}
			})
			s.more(next)
		})
		return nil
	})
	flags := cmd.Flags()
	flags.Var((*states)(&request.States), "state", "only in these states")
	flags.StringVar(&request.Action, "action", "", "only of actions that match this `pattern`")
	flags.StringVar(&request.Resource, "resource", "", "only on resources that match this `pattern`")
	flags.StringVar(&request.Principal, "principal", "", "only by this `principal`, or on its behalf")
	flags.StringVar(&request.Approver, "approver", "", "only approved by this `principal`")
	flags.Var(&since, "since", "only proposed from then on: a time, a day, or how long ago")
	flags.Var(&until, "until", "only proposed before then")
	flags.Int64Var(&least, "min-amount", 0, "only with at least this `amount`, in minor units")
	flags.Int64Var(&most, "max-amount", 0, "only with at most this `amount`")
	flags.StringVar(&request.Unit, "unit", "", "only in this `unit`")
	flags.UintVar(&limit, "limit", 50, "the most to list; 0 is all")
	return cmd
}

func summary(in *client.Intent) string {
	if in.GetSummary() == "" {
		return in.GetAction()
	}
	return in.GetSummary()
}
