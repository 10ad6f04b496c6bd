package audit

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// books are the business keys and the spending that the receipts so far add up to. Where a log is partial,
// or begins in release 1, they hold too little and never too much, so what they refuse is a true fault.
// The nil books keep nothing.
type books struct {
	usage authority.Usage
	// holders gives the first holder of each key, and sharers those that a restore added. A log has
	// very many, so keys and intents are known by hashes that nobody can aim at.
	holders map[keyHash]uint64
	sharers map[keyHash][]uint64
	// effects has what became of each intent that SUCCEEDED and holds a key, or that undoes another.
	effects map[uint64]effect
	seeds   [2]maphash.Seed
}

type keyHash [2]uint64

func newBooks() *books {
	return &books{
		usage: authority.Usage{}, holders: map[keyHash]uint64{}, sharers: map[keyHash][]uint64{}, effects: map[uint64]effect{},
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
}

func (b *books) hash(text string) keyHash {
	return keyHash{maphash.String(b.seeds[0], text), maphash.String(b.seeds[1], text)}
}

// take adds what a receipt takes, and returns an error if another intent holds one of its keys.
func (b *books) take(e *receipts.Entry) (err error) {
	if b == nil || e.Takes == nil {
		return nil
	}
	if !e.Takes.Presumed && e.Kind != receipts.KindAttempt || e.Takes.Presumed && e.Kind == receipts.KindAttempt {
		err = errors.New("only a first attempt takes business keys and budget, and only a restore presumes them")
	}
	own := b.hash(e.Chain)[0]
	for _, key := range e.Takes.Keys {
		k := b.hash(key)
		switch holder, held := b.holders[k]; {
		case !held:
			b.holders[k] = own
		case holder != own && !slices.Contains(b.sharers[k], own):
			b.sharers[k] = append(b.sharers[k], own)
			if !e.Takes.Presumed {
				err = fmt.Errorf("another intent held its business key %s, so the same thing may have been done twice", key)
			}
		}
	}
	for _, c := range e.Takes.Charges {
		b.charge(intent.ChargeOf(c))
	}
	return err
}

func (b *books) charge(c authority.Charge) {
	buckets := b.usage[c.Meter]
	i, found := slices.BinarySearchFunc(buckets, c, func(bucket authority.Bucket, c authority.Charge) int { return bucket.Start.Compare(c.Bucket) })
	if !found {
		buckets = slices.Insert(buckets, i, authority.Bucket{Start: c.Bucket})
	}
	buckets[i].Used += c.Amount
	// No window has more buckets than this, so the older ones count in none.
	const mostBuckets = 64
	b.usage[c.Meter] = buckets[max(0, len(buckets)-mostBuckets):]
}

func (b *books) giveBack(e *receipts.Entry) {
	own := b.hash(e.Chain)[0]
	for _, key := range e.Returns.Keys {
		k := b.hash(key)
		holder, held := b.holders[k]
		if !held {
			continue
		}
		left := slices.DeleteFunc(append([]uint64{holder}, b.sharers[k]...), func(h uint64) bool { return h == own })
		delete(b.holders, k)
		delete(b.sharers, k)
		if len(left) > 0 {
			b.holders[k] = left[0]
		}
		if len(left) > 1 {
			b.sharers[k] = left[1:]
		}
	}
	for _, returned := range e.Returns.Charges {
		c := intent.ChargeOf(returned)
		for i, bucket := range b.usage[c.Meter] {
			if bucket.Start.Equal(c.Bucket) {
				b.usage[c.Meter][i].Used -= c.Amount
			}
		}
	}
}

// keep enters a receipt of an open intent. An intent can give back only what it took, and only if it did not act.
func (b *books) keep(s *Story, e *receipts.Entry) error {
	if b == nil {
		return nil
	}
	err := b.take(e)
	if e.Takes != nil {
		s.charges = append(s.charges, e.Takes.Charges...)
		s.took = true
		s.hasKeys = s.hasKeys || e.Takes.Keys != nil
	}
	switch {
	case e.Returns == nil:
	case s.State == intent.Succeeded && s.Compensates != "" && e.Returns.Charges == nil && !slices.Contains(e.Returns.Keys, ids.UndoKey(s.Compensates)):
		b.giveBack(e) // an undo with releases
	case s.State.Holds():
		return fmt.Errorf("it gives back its business keys and budget although the intent is %s", s.State)
	case s.took && !s.unrecorded && !sameCharges(e.Returns.Charges, s.charges):
		return errors.New("it gives back other charges than it took")
	case s.took:
		b.giveBack(e)
		s.took = false
		s.charges = nil
	}
	return err
}

func sameCharges(a, b []receipts.Charge) bool {
	return slices.EqualFunc(a, b, func(a, b receipts.Charge) bool { return sameCharge(intent.ChargeOf(a), b) })
}

func sameCharge(a authority.Charge, recorded receipts.Charge) bool {
	b := intent.ChargeOf(recorded)
	return a.Meter == b.Meter && a.Bucket.Equal(b.Bucket) && a.Amount == b.Amount
}

// checkCharges holds a first attempt to what the budgets of its grants come to, with all that was spent before.
func checkCharges(ruling authority.Ruling, decision, attempt *receipts.Receipt) error {
	var recorded []receipts.Charge
	if attempt.Takes != nil {
		recorded = attempt.Takes.Charges
	}
	if !slices.EqualFunc(ruling.Charges, recorded, sameCharge) {
		return errors.New("its charges are not those that the budgets of its grants ask for")
	}
	for _, over := range ruling.BudgetApprovals {
		if decision.Requires[over.Group] < over.Count {
			return fmt.Errorf("it lacks %d approvals from %s, although %s", over.Count, over.Group, over.Reason)
		}
	}
	return nil
}
