package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func receiptsCommand() *cobra.Command {
	request := &remitv1.ListReceiptsRequest{}
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "receipts [ID]",
		Short:   "Show one intent's story, or all receipts",
		Long:    "Receipts shows an intent's receipts as a timeline. With no id it lists those that you may inspect,\noldest first.",
		Example: "  remit receipts ID --as payer\n  remit receipts --limit 0 --json --as auditor",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if len(args) == 1 {
			if request.IntentId = args[0]; args[0] == "" {
				return usagef("the id is empty")
			}
		}
		found, next, err := collect(limit, func(size int32, token string) ([]*client.Receipt, string, error) {
			request.PageSize, request.PageToken = size, token
			page, err := s.Audit.ListReceipts(ctx, request)
			return page.GetReceipts(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListReceiptsResponse{Receipts: found, NextPageToken: next}, func() {
			if len(args) == 1 && len(found) > 0 {
				s.linef("%s of %s", found[0].GetAction(), stamp(found[0].GetTime()))
				s.table(timeline(found))
			} else {
				list(s.printer, found, "No receipts.", []string{"TIME", "INTENT", "KIND", "BY", "STATE", "WHAT"}, func(r *client.Receipt) []string {
					return append([]string{stamp(r.GetTime()), r.GetIntentId()}, receiptCells(r)...)
				})
			}
			s.more(next)
		})
		return nil
	})
	cmd.Flags().UintVar(&limit, "limit", 200, "the most to list; 0 is all")
	return cmd
}
