package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func reconcileCommand() *cobra.Command {
	var since, until moment
	cmd := remote(&cobra.Command{
		Use:   "reconcile [ACTION]",
		Short: "Compare intents with the targets' own records, both ways",
		Long: `Reconcile lists each target's records through the action's inventory. A record with no intent, a
SUCCEEDED with no record, a wrong amount and a double each open a break. It exits with 1 if a break is
open or a comparison is incomplete.`,
		Example: "  remit reconcile --as auditor\n  remit reconcile payment.send --since 2030-01-01 --until 2030-04-01 --as auditor",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		response, err := s.Audit.Reconcile(ctx, &remitv1.ReconcileRequest{Action: append(args, "")[0], Since: since.at, Until: until.at})
		if err != nil {
			return err
		}
		open, _, err := s.readBreaks(ctx, false, 0)
		if err != nil {
			return err
		}
		results := response.GetReconciliations()
		s.show(response, func() {
			s.reconciliations(results)
			s.linef("")
			s.breaks(open)
		})
		if len(open) > 0 || slices.ContainsFunc(results, func(r *remitv1.Reconciliation) bool { return r.GetError() != "" }) {
			return exit{code: exitError}
		}
		return nil
	})
	cmd.Flags().Var(&since, "since", "compare from then on: a time, a day, or how long ago (default: the inventory's period)")
	cmd.Flags().Var(&until, "until", "compare up to then (default: now)")
	return cmd
}

func (p *printer) reconciliations(results []*remitv1.Reconciliation) {
	header := []string{"ACTION", "SINCE", "RECORDS", "SUCCEEDED", "IN FLIGHT", "RECOVERED", "DISAGREE", "NEW BREAKS"}
	list(p, results, "No action was compared.", header, func(r *remitv1.Reconciliation) []string {
		row := []string{r.GetAction(), stamp(r.GetSince())}
		for _, n := range []int32{r.GetRecords(), r.GetIntents(), r.GetInFlight(), r.GetRecovered(), r.GetDisagreements(), r.GetOpened()} {
			row = append(row, strconv.Itoa(int(n)))
		}
		return row
	})
	for _, r := range results {
		if r.GetError() != "" {
			p.linef("%s is incomplete: %s", r.GetAction(), r.GetError())
		}
	}
}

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
				s.more(next)
			})
		}
		return err
	})
	cmd.Flags().BoolVar(&all, "all", false, "list closed breaks too")
	cmd.Flags().UintVar(&limit, "limit", 50, "the most to list; 0 is all")
	cmd.AddCommand(closeBreakCommand())
	return cmd
}

func closeBreakCommand() *cobra.Command {
	var note string
	cmd := remote(&cobra.Command{
		Use:     "close NUMBER",
		Short:   "Close a break with a note",
		Example: "  remit breaks close 7 --note 'paid by hand; see ticket 4411' --as approver-a",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return usagef("%q is not a break's number: %w", args[0], errors.Unwrap(err))
		}
		response, err := s.Audit.CloseBreak(ctx, &remitv1.CloseBreakRequest{BreakId: id, Note: note})
		if err == nil {
			s.show(response, func() { s.breaks([]*remitv1.Break{response.GetBreak()}) })
		}
		return err
	})
	cmd.Flags().StringVar(&note, "note", "", "what you found and what was done")
	return cmd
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
