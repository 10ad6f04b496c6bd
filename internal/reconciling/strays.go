package reconciling

import (
	"cmp"
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// strayRecord is what a break keeps of a record. Only a stray's is kept: that of any other break would
// repeat an intent's params, out of the reach of that intent's erasure.
func strayRecord(actionName string, r *action.Record, units money.Units) *ledger.StrayRecord {
	if r == nil || r.Copy == nil {
		return nil
	}
	return &ledger.StrayRecord{
		Text: r.Copy.Text, Cut: r.Copy.Cut, Time: r.Copy.Time, Amount: r.Amount, Unit: r.Unit, Decimals: units.Stated(r.Unit),
		Key: cmp.Or(ids.BusinessKeys(actionName, r.BusinessKey)...),
	}
}

// EraseRecord erases a closed break's copy of the target's record, for an administrator of its action's team.
func (s *Service) EraseRecord(ctx context.Context, caller authority.Actor, id int64, note string) error {
	if err := refusal.CheckNote("note", note); err != nil {
		return err
	}
	return s.Authority.ReadAndAmend(ctx, &caller, func(ctx context.Context) (access.Decision, error) {
		found, err := s.Ledger.Breaks(ctx, true, id-1, 1)
		return func(a *access.Amendment) error {
			exists := len(found) > 0 && found[0].ID == id
			ofItsTeam := exists && a.Graph.AdministersTeam(a.By, a.Active.TeamOf(found[0].Action), a.Now)
			if err := a.MustAdminister(); err != nil && !ofItsTeam {
				return err
			}
			switch {
			case !exists:
				return refusal.New(refusal.NotFound, refusal.BreakNotFound, "there is no break %d", id)
			case found[0].ClosedAt == nil:
				return refusal.New(refusal.Precondition, intent.WrongState, "break %d is open, and whoever closes it needs the record; close it first", id)
			case found[0].Stray == nil || found[0].Stray.Erased:
				return nil
			}
			a.EraseRecord = id
			a.Record("break_erased", found[0].Fingerprint, note)
			return nil
		}, err
	})
}
