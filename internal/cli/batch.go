package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// usualBatchWait is longer than an intent's, since a batch may have thousands.
const usualBatchWait = 10 * time.Minute

const batchExitCodesHelp = `Exit codes:
  0  DONE: every member's effect happened     4  waiting for approvers
  1  error                                    5  still open, or unknown; run it again
  2  bad input; nothing was stored           10  PARTIAL: some effects stand
                                             11  UNDONE: what happened was undone
  NOTHING_DONE gives 6 if a member is a duplicate, else 3 if one was denied or rejected, else 7.`

// batchFlags are the flags of `remit batch`.
type batchFlags struct {
	client.BatchProposal
	source
	patience
	preview bool
	propose bool
}

func batchCommand() *cobra.Command {
	var f batchFlags
	f.wait = span(usualBatchWait)
	cmd := remote(&cobra.Command{
		Use:   "batch FILE --key KEY",
		Short: "Have the rows of a file approved as one job, and carried out",
		Long: `Batch proposes each row of a file, or of standard input for -, as a member of one batch, and has it carried
out. If one row is bad, nothing is stored. Running it again with the same key is always safe.

CSV needs --action, and a header that names the action's params. In JSON Lines, each line is the params
of --action or, without that flag, a whole proposal such as {"action": "shop.ship", "params": {...}}.

` + batchExitCodesHelp,
		Example: `  remit batch payroll.csv --action salary.pay --preview --as payroll
  remit batch payroll.csv --action salary.pay --key payroll/2030-01 --follow --as payroll
  remit batch order.jsonl --sequence --undo --key order/1042 --as checkout`,
		Args: cobra.ExactArgs(1),
	}, f.run)
	flags := cmd.Flags()
	flags.StringVar(&f.action, "action", "", "the `action` of every row")
	flags.StringVar(&f.Key, "key", "", "the idempotency `key`; the same key always gives the same batch")
	flags.StringVar(&f.keyColumn, "key-column", "", "take each member's own idempotency key from this `column`")
	flags.StringArrayVar(&f.ignored, "ignore-column", nil, "do not send this `column`; may be repeated")
	flags.StringVar(&f.purpose, "purpose", "", "why, in a `word` that grants and policy can match, for the rows that do not say")
	flags.StringVar(&f.Note, "note", "", "`text` for approvers")
	flags.BoolVar(&f.Sequence, "sequence", false, "start each row only after the one before has succeeded")
	flags.BoolVar(&f.Undo, "undo", false, "with --sequence: if a row fails, undo those before it")
	flags.BoolVar(&f.preview, "preview", false, "only explain how it would be decided, and store nothing")
	flags.BoolVar(&f.propose, "propose", false, "only have it decided; remit execute --id carries it out later")
	flags.Var(&f.wait, "wait", "how long to stay while members are being sent")
	flags.BoolVar(&f.follow, "follow", false, "stay until the batch is final, however long that takes")
	cmd.MarkFlagsMutuallyExclusive("preview", "propose", "follow")
	cmd.AddCommand(resumeCommand())
	return cmd
}

func (f *batchFlags) run(ctx context.Context, s *session, args []string) error {
	switch err := refuseEmpty(s.cmd, "action", "key-column", "ignore-column"); {
	case err != nil:
		return err
	case f.Key == "" && !f.preview:
		return usagef("--key is required: name this job, such as --key payroll/2030-01, and use the same key whenever you repeat it")
	case f.Undo && !f.Sequence:
		return usagef("--undo needs --sequence, since only steps that have an order can be undone")
	}
	file, err := f.read(ctx, s, args[0])
	if err != nil {
		return err
	}
	f.Members = file.members
	if f.preview {
		return s.previewBatch(ctx, f.BatchProposal, file)
	}
	var batch *client.Batch
	var outcome error
	if f.propose {
		batch, outcome = s.ProposeBatch(ctx, f.BatchProposal)
	} else {
		batch, outcome = s.carryOut(ctx, f.patience, func(wait client.ExecuteOption) (*client.Batch, error) {
			return s.ExecuteBatch(ctx, f.BatchProposal, wait)
		})
	}
	if batch == nil {
		return file.locate(outcome)
	}
	return s.concludeBatch(ctx, batch, file.lines, outcome)
}

// executeBatch is `remit execute --id` for a batch.
func (s *session) executeBatch(ctx context.Context, id string, p patience) error {
	if !s.cmd.Flags().Changed("wait") {
		p.wait = span(usualBatchWait)
	}
	batch, outcome := s.carryOut(ctx, p, func(wait client.ExecuteOption) (*client.Batch, error) {
		return s.ExecuteBatchID(ctx, id, wait)
	})
	return s.concludeBatch(ctx, batch, nil, outcome)
}

func (s *session) previewBatch(ctx context.Context, asked client.BatchProposal, file batchFile) error {
	preview, err := s.PreviewBatch(ctx, asked)
	if err != nil {
		return file.locate(err)
	}
	batch := preview.GetBatch()
	if preview.GetRepeated() {
		s.showWithLines(preview, file.lines, func() {
			s.fields(batchRows(batch))
			s.linef("This key has made this batch already, so sending it again would store nothing new.")
		})
		return exit{code: exitDuplicate}
	}
	stopped := client.CountMembers(batch, noEffectStates...)
	s.showWithLines(preview, file.lines, func() {
		s.fields(append(batchRows(batch), [][]string{
			{"Needs", joined(preview.GetRequirements(), requirementText)},
			{"Because", approvalReasons(preview.GetRequirements())},
		}...))
		listed := worthListing(batch)
		s.members(listed, file.lines)
		if stopped > len(listed) {
			s.linef("%d more would not be sent.", stopped-len(listed))
		}
		s.linef("Nothing was stored or sent.")
	})
	// A script that previews first must learn that a row would be left out.
	switch {
	case client.CountMembers(batch, remitv1.State_STATE_DUPLICATE) > 0:
		return exit{code: exitDuplicate}
	case stopped > 0:
		return exit{code: exitDenied}
	case client.CountMembers(batch, remitv1.State_STATE_AWAITING_APPROVAL) > 0:
		return exit{code: exitWaiting}
	}
	return nil
}
