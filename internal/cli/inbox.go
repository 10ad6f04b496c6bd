package cli

import (
	"cmp"
	"context"
	"fmt"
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
		Short:   "List the intents and batches that wait for your approval",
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
		var batches []*remitv1.WaitingBatch
		intents, _, err := collect(limit, func(size int32, token string) (_ []*client.Intent, _ string, err error) {
			request.PageSize = size
			request.PageToken = token
			inbox, err = s.Review.ListInbox(ctx, &request)
			batches = append(batches, inbox.GetBatches()...)
			return inbox.GetIntents(), inbox.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		inbox.Intents = intents
		inbox.Batches = batches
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

// inbox lists the batches first, since they come whole with the first page.
func (p *printer) inbox(inbox *remitv1.ListInboxResponse) {
	var rows [][]string
	for _, batch := range inbox.GetBatches() {
		rows = append(rows, waitingBatchRow(batch))
	}
	for _, in := range inbox.GetIntents() {
		because := cmp.Or(approvalReasons(in.GetRequirements()), "-")
		rows = append(rows, []string{in.GetId(), stamp(in.GetDeadline()), in.GetProposer(), amountCell(in), linkedSummary(in) + incompleteMark(in), because})
	}
	list(p, rows, "Nothing waits for you.", []string{"ID", "EXPIRES", "BY", "AMOUNT", "SUMMARY", "BECAUSE"}, func(row []string) []string { return row })
	if len(rows) < int(inbox.GetTotal()) {
		p.linef("These are %d of the %d that wait for you.", len(rows), inbox.GetTotal())
	}
}

func waitingBatchRow(batch *remitv1.WaitingBatch) []string {
	awaiting := batch.GetAwaiting()
	kind := "batch"
	if batch.GetOrder() == remitv1.Order_ORDER_SEQUENCE {
		kind = "sequence"
	}
	what := fmt.Sprintf("A %s of %d: %s", kind, batch.GetSize(), actionsText(awaiting))
	amount := cmp.Or(totalsText(awaiting.GetTotals()), "-")
	because := cmp.Or(approvalReasons(awaiting.GetRequirements()), "-")
	return []string{batch.GetId(), stamp(awaiting.GetDeadline()), batch.GetProposer(), amount, what, because}
}
