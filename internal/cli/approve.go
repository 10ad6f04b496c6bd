package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/ids"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const noteUsage = "`text` to keep beside the receipt"

func approveCommand() *cobra.Command {
	var digest, note string
	var yes bool
	var except []string
	cmd := remote(&cobra.Command{
		Use:   "approve ID",
		Short: "Approve an intent or a batch",
		Long: `Approve shows the intent with the exact call, asks, and approves the digest of what it showed.
A script names the digest that it has checked, with --digest.

For a batch it shows the totals, and the largest and the unusual members. It then approves each member
that you may approve, after it has rejected those in --except, and says which it left waiting.`,
		Example: "  remit approve ID --as approver-a\n  remit approve ID --digest DIGEST --note 'matches the order' --as approver-b\n" +
			"  remit approve BATCH --except MEMBER_ID --as approver-a",
		Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) (err error) {
		switch err := refuseEmpty(s.cmd, "except"); {
		case err != nil:
			return err
		case ids.IsBatch(args[0]):
			return s.approveBatch(ctx, &client.Batch{Id: args[0], Digest: digest}, except, note, yes)
		case except != nil:
			return usagef("--except is for a batch, whose id begins with ba_")
		}
		seen := &client.Intent{Id: args[0], Digest: digest}
		if !s.cmd.Flags().Changed("digest") {
			seen, err = s.showAndAsk(ctx, args[0], "Approve exactly this?", yes, "--digest with the digest that you have checked")
			if err != nil {
				return err
			}
		}
		response, err := s.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: seen.GetId(), Digest: seen.GetDigest(), Note: note})
		if response.GetNotRecorded() {
			s.aside().linef("You had approved it before, so nothing more was recorded.")
		}
		intent := response.GetIntent()
		if err == nil && client.Final(intent) {
			err = client.Outcome(intent)
		}
		return s.conclude(intent, err)
	})
	cmd.Flags().StringVar(&digest, "digest", "", "approve only if this is its `digest`")
	cmd.Flags().StringSliceVar(&except, "except", nil, "reject the batch's members with these `ids`, and approve the rest")
	cmd.Flags().BoolVar(&yes, "yes", false, "approve without asking")
	cmd.Flags().StringVar(&note, "note", "", noteUsage)
	return cmd
}

func rejectCommand() *cobra.Command {
	var request remitv1.RejectRequest
	cmd := remote(&cobra.Command{
		Use:     "reject ID",
		Short:   "End an intent, or a batch's members, that await approval",
		Example: "  remit reject ID --note 'no such order' --as approver-a\n  remit reject ID --revise --note 'pay EUR 850.00, as agreed' --as approver-a",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		request.IntentId = args[0]
		if ids.IsBatch(args[0]) {
			return s.rejectBatch(ctx, &request)
		}
		response, err := s.Intents.Reject(ctx, &request)
		if response.GetNotRecorded() {
			s.aside().linef("It had been rejected before, so neither this rejection nor its note was recorded.")
		}
		return s.conclude(response.GetIntent(), err)
	})
	cmd.Flags().BoolVar(&request.Revise, "revise", false, "tell the agent to propose again with the changes in --note")
	cmd.Flags().StringVar(&request.Digest, "digest", "", "reject only if this is its `digest`")
	cmd.Flags().StringVar(&request.Note, "note", "", noteUsage)
	return cmd
}

func cancelCommand() *cobra.Command {
	var request remitv1.CancelRequest
	cmd := remote(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Withdraw an intent before its first attempt, or stop a batch",
		Example: "  remit cancel ID --note 'planned by mistake' --as payer",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if ids.IsBatch(args[0]) {
			batch, err := s.CancelBatch(ctx, args[0], request.GetNote())
			if batch.GetState() == remitv1.BatchState_BATCH_STATE_DONE {
				s.aside().linef("It was too late to stop anything: every member has taken effect.")
			}
			return s.concludeBatch(ctx, batch, nil, err)
		}
		request.IntentId = args[0]
		response, err := s.Intents.Cancel(ctx, &request)
		return s.conclude(response.GetIntent(), err)
	})
	cmd.Flags().StringVar(&request.Note, "note", "", noteUsage)
	return cmd
}
