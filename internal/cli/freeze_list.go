package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func freezeListCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "list",
		Short:   "List the freezes in force, and what thawing each would release",
		Example: "  remit freeze list --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		response, err := s.Authority.ListFreezes(ctx, &remitv1.ListFreezesRequest{})
		if err == nil {
			s.show(response, func() { s.previews(response) })
		}
		return err
	})
}

func (p *printer) previews(response *remitv1.ListFreezesResponse) {
	var freezes []*remitv1.Freeze
	partial := false
	for _, preview := range response.GetPreviews() {
		freezes = append(freezes, preview.GetFreeze())
		partial = partial || !preview.GetMayThaw()
	}
	p.freezes(freezes)
	if freezes == nil {
		return
	}
	p.linef("")
	header := []string{"THAWING PRINCIPAL", "ACTION", "TARGET", "VERSION", "SENDS", "STILL HELD", "NOT SENT"}
	list(p, response.GetPreviews(), "", header, func(t *remitv1.ThawPreview) []string {
		return append(scopeCells(t.GetFreeze()), t.GetFreeze().GetVersion(), heldText(t.GetReleased()), heldText(t.GetStillHeld()), heldText(t.GetNotSent()))
	})
	if partial {
		p.linef("For a freeze that you may not thaw, only the intents that you may see are counted.")
	}
	if response.GetIncomplete() {
		p.linef("More intents wait than were looked at, so more may be sent.")
	}
}

func heldText(held *remitv1.HeldIntents) string {
	totals := joined(held.GetTotals(), func(t *remitv1.HeldTotal) string { return client.FormatAmount(&t.Amount, t.GetUnit(), t.Decimals) })
	text := fmt.Sprint(held.GetCount()) + optional(totals, " (%s)")
	if held.GetUnseen() > 0 {
		text += fmt.Sprintf(", of which you may not see %d", held.GetUnseen())
	}
	return text
}

func freezeHistoryCommand() *cobra.Command {
	var limit uint
	cmd := remote(&cobra.Command{
		Use:     "history",
		Short:   "List freezes and thaws, newest first",
		Example: "  remit freeze history --as operator",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		events, next, err := collect(limit, func(size int32, token string) ([]*remitv1.FreezeEvent, string, error) {
			page, err := s.Authority.ListFreezeHistory(ctx, &remitv1.ListFreezeHistoryRequest{PageSize: size, PageToken: token})
			return page.GetEvents(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		s.show(&remitv1.ListFreezeHistoryResponse{Events: events, NextPageToken: next}, func() {
			list(s.printer, events, "No freeze that you may see.", []string{"TIME", "BY", "DID", "PRINCIPAL", "ACTION", "TARGET", "REASON"}, eventCells)
			s.more(next)
		})
		return nil
	})
	addLimit(cmd, &limit, 50)
	return cmd
}

func eventCells(e *remitv1.FreezeEvent) []string {
	did := "froze"
	if e.GetThawed() {
		did = "thawed"
	}
	return append(append([]string{stamp(e.GetTime()), e.GetActor(), did}, scopeCells(e)...), e.GetReason())
}
