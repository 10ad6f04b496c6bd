// Package freezes answers what people ask around a freeze: what was frozen and thawed before, and what
// a thaw would release. It only reads. Package access freezes and thaws.
package freezes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Service has the requests.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Runs      *runs.Service
}

// Event is one freeze or thaw.
type Event struct {
	authority.Scope
	Thawed     bool
	By, Reason string
	At         time.Time
}

// History reads a page of the freezes and thaws that the caller may see, newest first. A zero cursor means that it is the last.
func (s *Service) History(ctx context.Context, caller authority.Actor, below int64, limit int) ([]Event, int64, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	teams := overseenBy(who)
	if len(teams) == 0 && !who.MayOnSomeResource(authority.Freeze, "") {
		return nil, 0, nil
	}
	page, next, err := s.Ledger.FreezeReceipts(ctx, below, limit)
	if err != nil {
		return nil, 0, err
	}
	var events []Event
	for _, stored := range page {
		event, err := readEvent(stored)
		if err != nil {
			return nil, 0, fmt.Errorf("reading receipt %d of the authority chain: %w", stored.Seq, err)
		}
		if teams[""] || who.MayFreeze(event.Scope) || s.Authority.CouldHold(event.Scope, teams) {
			events = append(events, event)
		}
	}
	return events, next, nil
}

// overseenBy gives the teams that the caller administers, inspects or may freeze as a whole.
func overseenBy(who access.Caller) authority.Teams {
	oversight := who.Oversight()
	teams := who.Dealings()
	maps.DeleteFunc(teams, func(team string, _ bool) bool {
		return !oversight.Sees(team) && !who.MayFreeze(authority.Scope{Action: authority.AllOfTeam(team)})
	})
	return teams
}

func readEvent(stored ledger.Receipt) (Event, error) {
	r, err := receipts.Parse(stored.Body)
	if err != nil {
		return Event{}, err
	}
	scope, err := chronicle.Terms[authority.Scope](&r)
	return Event{
		Scope: *scope, Thawed: r.Outcome == chronicle.Thawed, By: cmp.Or(r.Actor, chronicle.Remit), Reason: chronicle.Note(&r, stored.Detail), At: r.Time,
	}, err
}
