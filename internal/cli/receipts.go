package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// listing is the flags of `remit receipts`.
type listing struct {
	filters
	kinds              []string
	limit              uint
	from               int64
	resume             string
	csv, lines, follow bool
}

func receiptsCommand() *cobra.Command {
	var l listing
	cmd := remote(&cobra.Command{
		Use:   "receipts [ID]",
		Short: "Show one intent's story, or search and follow the log",
		Long: `Receipts shows an intent's or a batch's receipts as a timeline. With no id it lists those that you may inspect,
oldest first. --state picks the receipts that moved an intent there, --principal those with that actor, and
--approver that person's approvals and rejections. --csv and --jsonl list all that match, unless you give --limit.`,
		Example: `  remit receipts ID --as payer
  remit receipts --kind approval --since 30d --csv --as auditor
  remit receipts --follow --from 0 --resume receipts.place --jsonl --as auditor`,
		Args: cobra.MaximumNArgs(1),
	}, l.run)
	l.addFlags(cmd, "written")
	flags := cmd.Flags()
	flags.StringSliceVar(&l.kinds, "kind", nil, "only of these `kinds`, such as decision,approval")
	addLimit(cmd, &l.limit, 200)
	flags.BoolVar(&l.csv, "csv", false, "print CSV")
	flags.BoolVar(&l.lines, "jsonl", false, "print one JSON object for each receipt")
	flags.BoolVar(&l.follow, "follow", false, "print every new receipt, with no gap, until interrupted")
	flags.Int64Var(&l.from, "from", 0, "with --follow: start at this `position` of the log, not at its end")
	flags.StringVar(&l.resume, "resume", "", "with --follow: keep the position in this `file`, and go on from there next time")
	cmd.MarkFlagsMutuallyExclusive("csv", "jsonl", "json")
	return cmd
}

func (l *listing) run(ctx context.Context, s *session, args []string) error {
	changed := s.cmd.Flags().Changed
	switch err := errors.Join(l.check(s.cmd), refuseEmpty(s.cmd, "kind", "resume")); {
	case err != nil:
		return err
	case len(args) == 1 && args[0] == "":
		return usagef("the id is empty")
	case l.follow && (len(args) == 1 || filtered(s.cmd) || changed("kind") || changed("limit")):
		return usagef("--follow prints every receipt, so that none is missed; it takes no id, filter or limit")
	case l.follow:
		return l.watch(ctx, s)
	case changed("from") || changed("resume"):
		return usagef("--from and --resume need --follow")
	}
	request := &remitv1.ListReceiptsRequest{
		IntentId: strings.Join(args, ""), Since: l.since.at, Until: l.until.at, Kinds: l.kinds, States: l.states, Principal: l.principal,
		Approver: l.approver, Action: l.action, Resource: l.resource, MinAmount: l.least.amount, MaxAmount: l.most.amount, Unit: l.unit,
	}
	fetch := func(size int32, token string) ([]*client.Receipt, string, error) {
		request.PageSize = size
		request.PageToken = token
		page, err := s.Audit.ListReceipts(ctx, request)
		return page.GetReceipts(), page.GetNextPageToken(), err
	}
	if l.csv || l.lines {
		if !changed("limit") {
			l.limit = 0
		}
		return l.stream(s, fetch)
	}
	found, next, err := collect(l.limit, fetch)
	if err == nil {
		s.show(&remitv1.ListReceiptsResponse{Receipts: found, NextPageToken: next}, func() {
			s.receipts(found, len(args) == 1)
			s.more(next)
		})
	}
	return err
}

func (p *printer) receipts(found []*client.Receipt, oneIntent bool) {
	if oneIntent && len(found) > 0 {
		p.linef("%s of %s", cmp.Or(found[0].GetAction(), found[0].GetKind()), stamp(found[0].GetTime()))
		p.table(timeline(found))
		return
	}
	list(p, found, "No receipts.", []string{"TIME", "INTENT", "KIND", "BY", "STATE", "WHAT"}, func(r *client.Receipt) []string {
		return append([]string{stamp(r.GetTime()), r.GetIntentId()}, receiptCells(r)...)
	})
}

// stream prints each page as it comes, so that any number of receipts fits in memory.
func (l *listing) stream(s *session, fetch func(int32, string) ([]*client.Receipt, string, error)) error {
	_, _, err := collect(l.limit, func(size int32, token string) ([]struct{}, string, error) {
		page, next, err := fetch(size, token)
		if err != nil {
			return nil, "", err
		}
		if token == "" {
			l.header(s.printer)
		}
		for _, r := range page {
			l.row(s.printer, r)
		}
		return make([]struct{}, len(page)), next, s.err
	})
	return err
}

func (l *listing) header(p *printer) {
	if l.csv {
		p.csv(strings.Fields("position time chain seq kind actor action amount unit outcome state description amount_decimal")...)
	}
}

func (l *listing) row(p *printer, r *client.Receipt) {
	cells := receiptCells(r)
	state := cells[2]
	what := cells[3]
	p.json = p.json || l.lines
	p.show(r, func() {
		if !l.csv {
			p.linef("%d  %s  %s  %s  %s  %s%s", r.GetPosition(), stamp(r.GetTime()), r.GetChain(), cells[0], cells[1], what, optional(state, " -> %s"))
			return
		}
		p.csv(number(r.Position), stamp(r.GetTime()), r.GetChain(), strconv.FormatInt(r.GetSequence(), 10), r.GetKind(), r.GetActor(),
			r.GetAction(), number(r.Amount), r.GetUnit(), r.GetOutcome(), state, what, client.DecimalAmount(r.Amount, r.GetUnit(), r.Decimals))
	})
}
