package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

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
		response, err := s.Audit.Reconcile(ctx, &remitv1.ReconcileRequest{Action: cmp.Or(args...), Since: since.at, Until: until.at})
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
