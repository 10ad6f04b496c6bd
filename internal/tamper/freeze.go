package tamper

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
)

// freezeIfGoneBack acts on what no comparison of tables can show. A database that has gone back as a
// whole agrees with its log, and has forgotten every business key and charge since.
func (s *Service) freezeIfGoneBack(ctx context.Context) error {
	suspected := s.Freeze && (s.Receipts.Damaged() || s.Forked())
	// It freezes once for each spell, so that a thaw stands.
	if suspected && !s.suspected {
		err := s.Authority.Amend(ctx, nil, func(a *access.Amendment) error {
			return freezeEverything(a, "the database may have gone back in time; see the breaks")
		})
		if err != nil {
			return err
		}
	}
	s.suspected = suspected
	return nil
}

func freezeEverything(a *access.Amendment, reason string) error {
	var everything authority.Scope
	if slices.ContainsFunc(a.Graph.Freezes(), func(f authority.FreezeOrder) bool { return f.Scope == everything }) {
		return nil
	}
	a.Freeze = &authority.FreezeOrder{By: chronicle.Remit, At: a.Now, Reason: reason}
	return access.RecordTerms(a, chronicle.Frozen, everything.String(), reason, everything)
}
