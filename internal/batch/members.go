package batch

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

const (
	// maxUnits keeps the totals, which every member carries, small.
	maxUnits = 32
	// maxTotal is that of any amount, so that a total is exact in every client.
	maxTotal = 1<<53 - 1
)

// Draft is a proposal before its first decision.
type Draft struct {
	*intent.Intent
	// Team is that of its action, or empty for the root.
	Team string
	// Requires has the business keys of its prerequisites.
	Requires []string
	// Hidden says that its amount follows from facts which its proposer may not learn.
	Hidden bool
}

// RepeatError refuses a sequence in which two members have one business key. It would stop at the second.
type RepeatError struct{ Index, First int }

func (e *RepeatError) Error() string {
	return fmt.Sprintf("it has the same once_per as member %d, so the sequence could never get past it", e.First+1)
}

// MarkRepeats is for a preview. It shows as a DUPLICATE each member whose business key an earlier one would take.
func MarkRepeats(members []*intent.Intent) {
	firstWith := map[string]int{}
	for i, m := range members {
		if !m.State.Waiting() || len(m.BusinessKeys) == 0 {
			continue
		}
		first, taken := firstWith[m.BusinessKeys[0]]
		if !taken {
			firstWith[m.BusinessKeys[0]] = i
			continue
		}
		m.State = intent.Duplicate
		m.Reasons = []intent.Reason{intent.Because(intent.BusinessKeyHeld, "it has the same once_per as member %d, and only one of them would take effect", first+1)}
	}
}

// Enlist works out a new batch's size and totals, and gives each draft its place in it. A member is told only
// of its own team's part, so that no team's amounts decide another's members or show in their receipts.
func Enlist(b *Batch, drafts []Draft) error {
	b.Size = len(drafts)
	for _, d := range drafts {
		if err := b.addAmount(d); err != nil {
			return err
		}
	}
	parts := partsByTeam(drafts)
	if len(parts) > 1 {
		b.Teams = parts
	}
	earlier := map[string]receipts.Prerequisite{}
	for i, d := range drafts {
		own := parts[d.Team]
		d.Batch = &intent.Membership{ID: b.ID, Member: receipts.Member{Index: i, Size: own.Size, Totals: own.Totals}, Sequence: b.Sequence()}
		if !b.Sequence() {
			continue
		}
		d.Batch.Promised = promised(earlier, d.Requires)
		for _, key := range d.BusinessKeys {
			if first, taken := earlier[key]; taken && !d.Hidden {
				return &RepeatError{Index: i, First: slices.IndexFunc(drafts, func(d Draft) bool { return d.ID == first.Intent })}
			}
			if !d.Hidden {
				earlier[key] = receipts.Prerequisite{Intent: d.ID, Key: key, Amount: d.Amount, Unit: d.Unit, Promised: true}
			}
		}
	}
	return nil
}

func partsByTeam(drafts []Draft) map[string]receipts.BatchPart {
	parts := map[string]receipts.BatchPart{}
	for _, d := range drafts {
		part := parts[d.Team]
		part.Size++
		if d.addsToTotals() {
			if part.Totals == nil {
				part.Totals = map[string]int64{}
			}
			part.Totals[d.Unit] += *d.Amount
		}
		parts[d.Team] = part
	}
	return parts
}

func (d Draft) addsToTotals() bool { return d.Amount != nil && !d.Hidden }

func (b *Batch) addAmount(d Draft) error {
	if !d.addsToTotals() {
		return nil
	}
	if b.Totals == nil {
		b.Totals = map[string]int64{}
	}
	b.Totals[d.Unit] += *d.Amount
	switch {
	case len(b.Totals) > maxUnits:
		return fmt.Errorf("a batch has amounts in at most %d units", maxUnits)
	case b.Totals[d.Unit] > maxTotal:
		return fmt.Errorf("the amounts in %s add up to 2^53 or more", d.Unit)
	}
	if places, declared := d.Units[d.Unit]; declared {
		if b.Units == nil {
			b.Units = map[string]int{}
		}
		b.Units[d.Unit] = places
	}
	return nil
}

func promised(earlier map[string]receipts.Prerequisite, keys []string) (found map[string]receipts.Prerequisite) {
	for _, key := range keys {
		if member, is := earlier[key]; is {
			if found == nil {
				found = map[string]receipts.Prerequisite{}
			}
			found[key] = member
		}
	}
	return found
}

// Reckon has members decided again whose budgets would be full by their turn, so that an approval which a
// budget will ask for is asked for at once. usage is what the meters hold now, and is added to. again
// decides one member under such usage.
//
// A denial that rests on earlier members stands only if they are sure to come first. In a parallel batch
// they may yet be left out, so there the member keeps its decision until its own attempt.
func Reckon(changes []*intent.Change, usage authority.Usage, mayDeny bool, again func(index int) (*intent.Change, error)) error {
	for i, c := range changes {
		if c.Intent.State.Waiting() && slices.ContainsFunc(c.MustFit, func(c authority.Charge) bool { return !c.Fits(usage[c.Meter]) }) {
			var err error
			c, err = again(i)
			if err != nil {
				return err
			}
			if mayDeny || c.Intent.State.Waiting() {
				changes[i] = c
			}
		}
		if !c.Intent.State.Waiting() {
			continue
		}
		for _, charge := range c.MustFit {
			usage.Add(charge)
		}
	}
	return nil
}
