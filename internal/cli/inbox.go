package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var inboxOrders = map[string]remitv1.InboxOrder{
	"newest":   remitv1.InboxOrder_INBOX_ORDER_UNSPECIFIED,
	"oldest":   remitv1.InboxOrder_INBOX_ORDER_OLDEST,
	"expiring": remitv1.InboxOrder_INBOX_ORDER_EXPIRING,
	"largest":  remitv1.InboxOrder_INBOX_ORDER_LARGEST,
}

func inboxCommand() *cobra.Command {
	var request remitv1.ListInboxRequest
	var order string
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "inbox",
		Short:   "List the intents that wait for your approval",
		Example: "  remit inbox --as approver-a\n  remit inbox --sort largest --action 'payment.*' --as approver-a",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		var known bool
		request.Order, known = inboxOrders[order]
		if !known {
			return usagef("--sort must be expiring, newest, oldest or largest")
		}
		if err := refuseEmpty(s.cmd, "action", "proposer"); err != nil {
			return err
		}
		var inbox *remitv1.ListInboxResponse
		intents, _, err := collect(limit, func(size int32, token string) (_ []*client.Intent, _ string, err error) {
			request.PageSize = size
			request.PageToken = token
			inbox, err = s.Review.ListInbox(ctx, &request)
			return inbox.GetIntents(), inbox.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		inbox.Intents = intents
		s.show(inbox, func() { s.inbox(inbox) })
		return nil
	})
	cmd.Flags().StringVar(&order, "sort", "expiring", "what comes first: `expiring`, newest, oldest or largest")
	completeWith(cmd, "sort", func() []string { return slices.Sorted(maps.Keys(inboxOrders)) })
	cmd.Flags().StringVar(&request.Action, "action", "", "only of actions that match this `pattern`")
	cmd.Flags().StringVar(&request.Proposer, "proposer", "", "only by this `principal` and its sub-agents")
	addLimit(cmd, &limit, 50)
	return cmd
}

func (p *printer) inbox(inbox *remitv1.ListInboxResponse) {
	list(p, inbox.GetIntents(), "Nothing waits for you.", []string{"ID", "EXPIRES", "BY", "AMOUNT", "SUMMARY", "BECAUSE"}, func(in *client.Intent) []string {
		amount := cmp.Or(client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals), "-")
		return []string{in.GetId(), stamp(in.GetDeadline()), in.GetProposer(), amount, summary(in), cmp.Or(approvalReasons(in.GetRequirements()), "-")}
	})
	if shown := len(inbox.GetIntents()); shown < int(inbox.GetTotal()) {
		p.linef("These are %d of the %d that wait for you.", shown, inbox.GetTotal())
	}
}
