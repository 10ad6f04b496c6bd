package planning

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

const (
	// A team's turn begins pages for teamShift, and is cut off after teamTurnLimit.
	teamShift     = 250 * time.Millisecond
	teamTurnLimit = 10 * time.Second
	// teamLease outlasts the slowest turn, so that one team cannot make the others change replica and start again.
	teamLease = 20 * time.Second
)

// rota follows the teams' shadows that this replica holds, in turn.
type rota struct {
	service *Service
	holder  string
	seats   map[string]*seat
}

// seat is one team's place in the rota.
type seat struct {
	shadower
	// due is its last turn's end, and as long again as that took. So a slow shadow gets fewer turns.
	due time.Time
}

func (r *rota) follow(ctx context.Context) error {
	claimed, err := r.service.ledger.ClaimTeamShadows(ctx, r.holder, teamLease)
	if err != nil {
		return err
	}
	r.seat(claimed)
	if len(claimed) == 0 {
		return nil
	}
	if err := r.service.authority.Sync(ctx); err != nil {
		return err
	}
	head, _, err := r.service.ledger.LogHead(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(claimed, func(a, b ledger.Shadow) int { return r.seats[a.Team].due.Compare(r.seats[b.Team].due) })
	var failures []error
	end := time.Now().Add(shadowShift)
	for _, s := range claimed {
		if now := time.Now(); now.After(end) || now.Before(r.seats[s.Team].due) {
			break
		}
		if err := safely.Do(func() error { return r.turn(ctx, s, head.Size) }); err != nil {
			r.seats[s.Team].replay = nil
			failures = append(failures, fmt.Errorf("team %s: %w", s.Team, err))
		}
	}
	return errors.Join(failures...)
}

// seat forgets the shadows that this replica no longer holds.
func (r *rota) seat(claimed []ledger.Shadow) {
	seats := map[string]*seat{}
	for _, s := range claimed {
		seats[s.Team] = r.seats[s.Team]
		if seats[s.Team] == nil {
			seats[s.Team] = &seat{shadower: shadower{service: r.service}}
		}
	}
	r.seats = seats
}

func (r *rota) turn(ctx context.Context, s ledger.Shadow, sealed int64) error {
	if _, declared := r.service.authority.Bundle().Teams[s.Team]; !declared {
		_, err := r.service.ledger.StopShadowOf(ctx, s.Team)
		return err
	}
	if s.Position >= sealed {
		return nil
	}
	team := r.seats[s.Team]
	began := time.Now()
	defer func() { team.due = time.Now().Add(time.Since(began)) }()
	return team.follow(ctx, s, teamShift, teamTurnLimit)
}
