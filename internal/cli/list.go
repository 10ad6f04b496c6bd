package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/ids"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/intentcsv"
)

func getCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "get ID",
		Short:   "Show an intent, or a batch with its members",
		Example: "  remit get ID --as payer",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		if ids.IsBatch(args[0]) {
			return s.getBatch(ctx, args[0])
		}
		intent, err := s.Get(ctx, args[0])
		if err == nil {
			s.show(intent, func() { s.full(intent) })
		}
		return err
	})
}

func listCommand() *cobra.Command {
	var f searchFlags
	var limit uint
	var totals, asCSV bool
	cmd := remote(&cobra.Command{
		Use:   "list",
		Short: "Search intents, newest first",
		Example: "  remit list --state awaiting-approval --as approver-a\n  remit list --find acme --at-least 25.00 --unit EUR --totals --as auditor\n" +
			"  remit list --by-effect --since 2030-01-01 --until 2030-02-01 --zone Europe/Berlin --csv --as auditor",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		request, err := f.request(ctx, s)
		if err != nil {
			return err
		}
		if totals {
			request.Counting = remitv1.Counting_COUNTING_ALL
		}
		if asCSV {
			return s.listAsCSV(ctx, request, f.zone.location())
		}
		return s.listIntents(ctx, request, limit, f.zone.location())
	})
	f.addFlags(cmd)
	addLimit(cmd, &limit, 50)
	cmd.Flags().BoolVar(&totals, "totals", false, "also count all matches, and add up their amounts")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "write all matches as CSV")
	for _, other := range []string{"json", "limit", "totals"} {
		cmd.MarkFlagsMutuallyExclusive("csv", other)
	}
	return cmd
}

func (s *session) listIntents(ctx context.Context, request *remitv1.ListIntentsRequest, limit uint, zone *time.Location) (err error) {
	found := &remitv1.ListIntentsResponse{}
	found.Intents, found.NextPageToken, err = collect(limit, func(size int32, token string) ([]*client.Intent, string, error) {
		request.PageSize = size
		request.PageToken = token
		page, err := s.Intents.ListIntents(ctx, request)
		found.Totals = cmp.Or(found.Totals, page.GetTotals())
		request.Counting = remitv1.Counting_COUNTING_UNSPECIFIED
		return page.GetIntents(), page.GetNextPageToken(), err
	})
	if err != nil {
		return err
	}
	dated := "PROPOSED"
	timeOf := (*client.Intent).GetProposedAt
	if request.GetByEffect() {
		dated = "TOOK EFFECT"
		timeOf = (*client.Intent).GetEffectAt
	}
	s.show(found, func() {
		list(s.printer, found.GetIntents(), "No intents.", []string{"ID", "STATE", dated, "BY", "AMOUNT", "SUMMARY"}, func(in *client.Intent) []string {
			return []string{in.GetId(), stateName(in.GetState()), timeOf(in).AsTime().In(zone).Format(time.RFC3339), in.GetProposer(), amountCell(in), linkedSummary(in)}
		})
		s.more(found.GetNextPageToken())
		s.totals(found.GetTotals())
	})
	if len(found.GetIntents()) == 0 && !s.json {
		s.sayIfSeesPart(ctx)
	}
	return nil
}

// sayIfSeesPart keeps an empty list from passing for an empty ledger.
func (s *session) sayIfSeesPart(ctx context.Context) {
	caller, err := remitv1.NewIdentityServiceClient(s.Conn()).GetCaller(ctx, &remitv1.GetCallerRequest{})
	if err == nil && !caller.GetInspectsAll() {
		s.aside().linef("There may be others: %s sees only its own, and those that its grants cover.", caller.GetPrincipal())
	}
}

func (p *printer) totals(t *remitv1.Totals) {
	if t.GetIntents() == 0 {
		return
	}
	p.linef("")
	list(p, t.GetUnits(), "", []string{"UNIT", "TOOK EFFECT", "NOT FINAL", "NO EFFECT"}, func(u *remitv1.UnitTotals) []string {
		cell := func(sum *remitv1.Sum) string {
			if u.GetUnit() == "" || sum.GetIntents() == 0 {
				return counted(sum.GetIntents(), "intent")
			}
			return client.FormatAmount(&sum.Amount, u.GetUnit(), u.Decimals) + " in " + counted(sum.GetIntents(), "intent")
		}
		return []string{cmp.Or(u.GetUnit(), "-"), cell(u.GetTookEffect()), cell(u.GetOpen()), cell(u.GetNoEffect())}
	})
	p.linef("%s in all.", counted(t.GetIntents(), "intent"))
	if t.GetPartial() {
		p.linef("The totals are too many or too large to show whole, so each is a lower bound.")
	}
}

func (s *session) listAsCSV(ctx context.Context, request *remitv1.ListIntentsRequest, zone *time.Location) error {
	rows := intentcsv.NewWriter(s.w, zone)
	request.PageSize = maxPageSize
	for {
		page, err := s.Intents.ListIntents(ctx, request)
		if err != nil {
			return err
		}
		if err := rows.Write(page); err != nil || page.GetNextPageToken() == "" {
			return err
		}
		request.PageToken = page.GetNextPageToken()
	}
}

func summary(in *client.Intent) string {
	if in.GetSummary() == "" {
		return in.GetAction()
	}
	return in.GetSummary()
}

// linkedSummary adds what a row has no column for: the intent's undo, and its batch.
func linkedSummary(in *client.Intent) string {
	return summary(in) + optional(in.GetUndoneBy(), " (undone by %s)") + optional(in.GetBatchId(), " (in %s)")
}

func amountCell(in *client.Intent) string {
	return cmp.Or(client.FormatAmount(in.Amount, in.GetUnit(), in.Decimals), "-")
}
