package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func breaksCommand() *cobra.Command {
	var all bool
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "breaks",
		Short:   "List disagreements with targets, oldest first",
		Example: "  remit breaks --as auditor\n  remit breaks close 7 --note 'paid by hand; see ticket 4411' --as approver-a",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		breaks, next, err := s.readBreaks(ctx, all, limit)
		if err == nil {
			s.show(&remitv1.ListBreaksResponse{Breaks: breaks, NextPageToken: next}, func() {
				s.breaks(breaks)
				s.strays(breaks)
				s.more(next)
			})
		}
		return err
	})
	cmd.Flags().BoolVar(&all, "all", false, "list closed breaks too")
	addLimit(cmd, &limit, 50)
	cmd.AddCommand(closeBreakCommand(), eraseBreakCommand())
	return cmd
}

func closeBreakCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:     "close NUMBER --note TEXT",
		Short:   "Close a break with a note",
		Example: "  remit breaks close 7 --note 'paid by hand; see ticket 4411' --as approver-a",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		id, err := breakNumber(args[0])
		if err != nil {
			return err
		}
		response, err := s.Audit.CloseBreak(ctx, &remitv1.CloseBreakRequest{BreakId: id, Note: note})
		if response.GetNotRecorded() {
			s.aside().linef("It had been closed before, so your note was not recorded.")
		}
		if err == nil {
			s.show(response, func() { s.breaks([]*remitv1.Break{response.GetBreak()}) })
		}
		return err
	})
	cmd.Flags().StringVar(&note, "note", "", "`text` that says what you found and what was done")
	cobra.CheckErr(cmd.MarkFlagRequired("note"))
	return cmd
}

func eraseBreakCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:     "erase NUMBER",
		Short:   "Erase a closed break's copy of the target's record",
		Example: "  remit breaks erase 7 --note 'request 114' --as operator",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		id, err := breakNumber(args[0])
		if err != nil {
			return err
		}
		if _, err := s.Audit.Erase(ctx, &remitv1.EraseRequest{BreakId: id, Note: note}); err != nil {
			return err
		}
		s.show(map[string]string{"erased": args[0]}, func() { s.linef("Break %d holds no copy of a record now.", id) })
		return nil
	})
	cmd.Flags().StringVar(&note, "note", "", noteUsage)
	return cmd
}

func breakNumber(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, usagef("%q is not a break's number: %w", text, errors.Unwrap(err))
	}
	return id, nil
}

func (s *session) readBreaks(ctx context.Context, all bool, limit uint) ([]*remitv1.Break, string, error) {
	return collect(limit, func(size int32, token string) ([]*remitv1.Break, string, error) {
		page, err := s.Audit.ListBreaks(ctx, &remitv1.ListBreaksRequest{IncludeClosed: all, PageSize: size, PageToken: token})
		return page.GetBreaks(), page.GetNextPageToken(), err
	})
}

func (p *printer) breaks(breaks []*remitv1.Break) {
	list(p, breaks, "No open breaks.", []string{"BREAK", "AGE", "KIND", "INTENT", "WHAT", ""}, func(b *remitv1.Break) []string {
		closed := ""
		if b.GetClosedAt() != nil {
			closed = "closed by " + b.GetClosedBy() + ": " + b.GetNote()
		}
		age := time.Since(b.GetOpenedAt().AsTime()).Truncate(time.Second)
		return []string{strconv.FormatInt(b.GetId(), 10), age.String(), b.GetKind(), b.GetIntentId(), b.GetMessage(), closed}
	})
}

// strays prints the records that the breaks have kept.
func (p *printer) strays(breaks []*remitv1.Break) {
	kept := slices.DeleteFunc(slices.Clone(breaks), func(b *remitv1.Break) bool { return b.GetStray() == nil })
	if len(kept) == 0 {
		return
	}
	p.linef("")
	list(p, kept, "", []string{"BREAK", "AMOUNT", "HAPPENED", "THE TARGET'S RECORD"}, func(b *remitv1.Break) []string {
		r := b.GetStray()
		text := r.GetText()
		if r.GetErased() {
			text = "(erased)"
		} else if r.GetCut() {
			text += " (cut short)"
		}
		amount := client.FormatAmount(r.Amount, r.GetUnit(), r.Decimals)
		return []string{strconv.FormatInt(b.GetId(), 10), cmp.Or(amount, "-"), cmp.Or(stamp(r.GetTime()), "-"), text}
	})
}
