package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// maxFaults bounds the faults that are kept. A run of missing receipts is one.
const maxFaults = 100_000

// Faults is all that is wrong with an export.
type Faults struct {
	// Found lists those that nobody has acknowledged, and Unlisted counts more of them.
	Found    []*receipts.Failure
	Unlisted int64
	// Stopped says that the last of Found kept the rest of the file from being read.
	Stopped bool
	// Acknowledged are faults as well. A log cannot be mended, so an administrator has owned up to them in it.
	Acknowledged []Acknowledged
	// Unmatched lists the positions that are acknowledged although this export has no such fault.
	Unmatched []string

	// owned holds the first acknowledgement of each fault's positions.
	owned map[string]Acknowledged
}

// Acknowledged is a fault with the receipt that acknowledges it.
type Acknowledged struct {
	Fault *receipts.Failure
	// Position is that of the receipt.
	Position int64
	By, Note string
	At       time.Time
}

func (f *Faults) add(fault *receipts.Failure) {
	if len(f.Found) == maxFaults {
		f.Unlisted++
		return
	}
	f.Found = append(f.Found, fault)
}

func (f *Faults) stop(fatal *receipts.Failure) {
	f.Found = append(f.Found, fatal)
	f.Stopped = true
}

func (f *Faults) acknowledge(e *receipts.Entry) error {
	terms, err := chronicle.Terms[chronicle.Acknowledgement](&e.Receipt)
	if f.owned == nil {
		f.owned = map[string]Acknowledged{}
	}
	for _, positions := range terms.Findings {
		if _, earlier := f.owned[positions]; !earlier {
			f.owned[positions] = Acknowledged{Position: e.Position, By: e.Actor, At: e.Time, Note: chronicle.Note(&e.Receipt, e.Beside)}
		}
	}
	return err
}

// settle sets apart the faults that a later receipt names exactly. So nothing can be acknowledged
// wholesale, or before it has happened.
func (f *Faults) settle() {
	slices.SortStableFunc(f.Found, func(a, b *receipts.Failure) int { return cmp.Compare(a.Line, b.Line) })
	if f.Unlisted > 0 {
		return
	}
	f.Found = slices.DeleteFunc(f.Found, func(fault *receipts.Failure) bool {
		owned, named := f.owned[fault.Positions()]
		if !named || owned.Position <= fault.Position+fault.Following {
			return false
		}
		owned.Fault = fault
		f.Acknowledged = append(f.Acknowledged, owned)
		return true
	})
	for _, a := range f.Acknowledged {
		delete(f.owned, a.Fault.Positions())
	}
	f.Unmatched = slices.Sorted(maps.Keys(f.owned))
}
