package batch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
)

// What makes a member unusual, with the most telling first.
const (
	Incomplete authority.Code = "INCOMPLETE_EVIDENCE"
	Repeated   authority.Code = "REPEATED"
	FarLarger  authority.Code = "FAR_LARGER"
	NotAsMost  authority.Code = "NOT_AS_MOST"
	WillNotRun authority.Code = "WILL_NOT_RUN"
)

const (
	// Fewer members than leastForPattern have no pattern to stand out from. Most means four in five.
	leastForPattern = 5
	most            = 0.8
	// farLarger is how many times the median an amount must be.
	farLarger = 4
)

// Survey finds the members that an approver should look at first, since nobody reads ten thousand. It
// decides nothing, and a member that it passes over may still be wrong. The zero value is empty.
type Survey struct {
	members []surveyed
	// traits holds, for each trait, the members that have each of its values. Values are kept as hashes.
	traits map[trait]map[string][]int
}

type surveyed struct {
	id     string
	number int
	unit   string
	amount int64
	// size is the amount as it is written, for comparing across units.
	size float64
	// waits says that it has not been sent, and has not ended.
	waits bool
	why   []intent.Reason
}

// trait is something in which the members of one action are mostly alike, or mostly all different.
type trait struct {
	action, name string
	// unique says that it must never repeat, whatever the pattern.
	unique bool
	// names says that its values name what the member is about, so that a repeat may be a slip.
	names bool
}

// Add takes in the next member, with the fields that its action declares.
func (s *Survey) Add(m *intent.Intent, fields map[string]string) {
	one := surveyed{id: m.ID, number: m.Batch.Index + 1, unit: m.Unit, waits: m.State.Waiting()}
	if m.Amount != nil {
		places, _ := m.Units.Decimals(m.Unit)
		one.amount = *m.Amount
		one.size = float64(*m.Amount) / math.Pow10(places)
	}
	if m.State == intent.Denied || m.State == intent.Duplicate {
		one.why = []intent.Reason{intent.Because(WillNotRun, "it is %s, and will not be sent", m.State)}
	}
	s.note(trait{name: "action"}, m.Action)
	s.note(trait{action: m.Action, name: "resource"}, m.Resources...)
	s.note(trait{action: m.Action, name: "unit"}, m.Unit)
	s.note(trait{action: m.Action, name: "purpose"}, m.Purpose)
	if m.State == intent.AwaitingApproval {
		s.note(trait{action: m.Action, name: "need for approvals"}, fmt.Sprint(m.Quorum))
	}
	for name, value := range fields {
		s.note(trait{action: m.Action, name: name, names: true}, strings.ToLower(value))
	}
	if len(m.BusinessKeys) > 0 && !m.State.Final() {
		s.note(trait{action: m.Action, name: "business key", unique: true}, m.BusinessKeys[0])
	}
	s.members = append(s.members, one)
}

// AddGaps says what a slot of the latest member's evidence went without.
func (s *Survey) AddGaps(slot string, gaps []intent.Reason) {
	more := ""
	if len(gaps) > 1 {
		more = ", and more"
	}
	s.flag(len(s.members)-1, Incomplete, "its evidence %s is incomplete: %s%s", slot, gaps[0].Message, more)
}

func (s *Survey) note(t trait, value ...string) {
	if s.traits == nil {
		s.traits = map[trait]map[string][]int{}
	}
	if s.traits[t] == nil {
		s.traits[t] = map[string][]int{}
	}
	hash := ids.Hash(value...)
	s.traits[t][hash] = append(s.traits[t][hash], len(s.members))
}

// Largest gives the ids of up to n waiting members with the largest amounts, as those are written.
func (s *Survey) Largest(n int) (list []string) {
	sorted := slices.SortedStableFunc(slices.Values(s.members), func(a, b surveyed) int { return cmp.Compare(b.size, a.size) })
	for _, m := range sorted {
		if m.waits && m.unit != "" && len(list) < n {
			list = append(list, m.id)
		}
	}
	return list
}

// Unusual is a member that stands out, and why.
type Unusual struct {
	ID  string
	Why []intent.Reason
}

// Unusual lists all the members that stand out, the most telling first. It may be called once.
func (s *Survey) Unusual() (list []Unusual) {
	s.flagAmounts()
	for _, t := range slices.SortedFunc(maps.Keys(s.traits), func(a, b trait) int { return cmp.Compare(a.name, b.name) }) {
		s.flagTrait(t, s.traits[t])
	}
	order := []authority.Code{Incomplete, Repeated, FarLarger, NotAsMost, WillNotRun}
	byCode := func(a, b intent.Reason) int { return slices.Index(order, a.Code) - slices.Index(order, b.Code) }
	flagged := slices.DeleteFunc(slices.Clone(s.members), func(m surveyed) bool { return m.why == nil })
	for _, m := range flagged {
		slices.SortStableFunc(m.why, byCode)
	}
	slices.SortStableFunc(flagged, func(a, b surveyed) int { return cmp.Or(byCode(a.why[0], b.why[0]), cmp.Compare(b.size, a.size)) })
	for _, m := range flagged {
		list = append(list, Unusual{ID: m.id, Why: m.why})
	}
	return list
}

func (s *Survey) flag(member int, code authority.Code, format string, args ...any) {
	s.members[member].why = append(s.members[member].why, intent.Because(code, format, args...))
}

func (s *Survey) flagAmounts() {
	amounts := map[string][]int64{}
	for _, m := range s.members {
		amounts[m.unit] = append(amounts[m.unit], m.amount)
	}
	for _, list := range amounts {
		slices.Sort(list)
	}
	for i, m := range s.members {
		list := amounts[m.unit]
		if median := list[len(list)/2]; len(list) >= leastForPattern && median > 0 && m.amount/median >= farLarger {
			s.flag(i, FarLarger, "its amount is %d times the median", m.amount/median)
		}
	}
}

func (s *Survey) flagTrait(t trait, byValue map[string][]int) {
	all, commonest := 0, 0
	for _, members := range byValue {
		all += len(members)
		commonest = max(commonest, len(members))
	}
	mostlyAlike := all >= leastForPattern && float64(commonest) >= most*float64(all)
	mostlyDifferent := all >= leastForPattern && float64(len(byValue)) >= most*float64(all)
	for _, members := range byValue {
		for i, member := range members {
			other := s.members[members[min(1, len(members)-1)]].number
			if i > 0 {
				other = s.members[members[0]].number
			}
			switch repeated := len(members) > 1; {
			case repeated && t.unique:
				s.flag(member, Repeated, "it does the same thing as member %d, so only one of them can be sent", other)
			case repeated && t.names && mostlyDifferent:
				s.flag(member, Repeated, "it has the same %s as member %d", t.name, other)
			case mostlyAlike && len(members) < commonest && !t.unique:
				s.flag(member, NotAsMost, "its %s is not that of %d others", t.name, commonest)
			}
		}
	}
}
