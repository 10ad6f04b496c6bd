package batch

import (
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
)

// Sum adds up some of a batch's members. The zero value has none.
type Sum struct {
	Members int
	Totals  map[string]int64
	Units   money.Units
	// ByAction and ByState count the members.
	ByAction map[string]int
	ByState  map[intent.State]int
	// Deadline is the first of those of the members that await approval.
	Deadline time.Time
	// Needs has, for each group, the most that one of those asks of it.
	Needs authority.Needs

	open map[string]int
}

// Add takes in a member. filled is how many of each group's seats it has.
func (s *Sum) Add(m *intent.Intent, filled map[string]int) {
	if s.Members == 0 {
		*s = Sum{
			Totals: map[string]int64{}, Units: money.Units{}, ByAction: map[string]int{}, ByState: map[intent.State]int{},
			Needs: authority.Needs{Quorum: authority.Quorum{}, Terms: map[string]authority.Terms{}}, open: map[string]int{},
		}
	}
	s.Members++
	s.ByAction[m.Action]++
	s.ByState[m.State]++
	if m.Amount != nil {
		s.Totals[m.Unit] += *m.Amount
		maps.Copy(s.Units, m.Units)
	}
	if m.State != intent.AwaitingApproval {
		return
	}
	if s.Deadline.IsZero() || m.Deadline.Before(s.Deadline) {
		s.Deadline = m.Deadline
	}
	for group, count := range m.Quorum {
		terms, known := s.Needs.Terms[group]
		if !known {
			terms = m.Terms[group]
		}
		terms.Signed = terms.Signed || m.Terms[group].Signed
		s.Needs.Terms[group] = terms
		s.Needs.Quorum[group] = max(s.Needs.Quorum[group], count)
		s.open[group] = max(s.open[group], count-filled[group])
	}
}

// Filled is how many of each group's seats in Needs no member still has open.
func (s *Sum) Filled() map[string]int {
	filled := map[string]int{}
	for group, count := range s.Needs.Quorum {
		filled[group] = count - s.open[group]
	}
	return filled
}

// Actions lists the members' actions by name.
func (s *Sum) Actions() []string { return slices.Sorted(maps.Keys(s.ByAction)) }

// FormatTotals writes the totals for a person, by unit.
func (s *Sum) FormatTotals() (list []string) {
	for _, unit := range slices.Sorted(maps.Keys(s.Totals)) {
		list = append(list, s.Units.Format(s.Totals[unit], unit))
	}
	return list
}
