package query

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// Counting says how much work a search spends on totals.
type Counting int

// The ways to count.
const (
	CountNone Counting = iota
	// CountQuick reads about quickRows intents.
	CountQuick
	CountAll
)

const (
	quickRows = 5000
	// quickCheckedRows is for a caller whose right to see each has to be checked.
	quickCheckedRows = 2000
	maxUnits         = 100
)

// Totals add up the matches of a search.
type Totals struct {
	Intents int64
	Units   []UnitTotals
	// Partial says that each figure is a lower bound.
	Partial bool
}

// UnitTotals add up the intents whose amounts are written alike.
type UnitTotals struct {
	Unit                       string
	Decimals                   *int32
	TookEffect, Open, NoEffect Sum
}

// Sum is a number of intents and their amount.
type Sum struct{ Intents, Amount int64 }

// totals counts the matches of all pages. A first page needs no second reading if it has all that would be counted.
func (q *Intents) totals(ctx context.Context, who access.Caller, f ledger.IntentFilter, how Counting, first bool, page Found) (*Totals, error) {
	t := &Totals{}
	pageWillDo := first && page.Next.ID == ""
	if !pageWillDo && how == CountQuick {
		rows := quickRows
		if !who.InspectsAll() {
			rows = quickCheckedRows
		}
		var err error
		f, t.Partial, err = q.ledger.Shorten(ctx, f, rows)
		if err != nil {
			return nil, err
		}
		pageWillDo = t.Partial && first && page.Next.ProposedAt.Before(f.Since)
	}
	if !pageWillDo {
		return t, countSeen(ctx, q.ledger, who, f, ledger.Grouping{Amounts: true}, t.add)
	}
	for _, in := range page.Intents {
		t.add(&ledger.Group{Like: in, Intents: 1, Amount: *cmp.Or(in.Amount, new(int64))})
	}
	return t, nil
}

// countSeen counts just the intents that the caller may see.
func countSeen(ctx context.Context, store *ledger.Ledger, who access.Caller, f ledger.IntentFilter, by ledger.Grouping, add func(*ledger.Group)) error {
	by.Access = !who.InspectsAll()
	return store.Count(ctx, f, by, func(g *ledger.Group) {
		if !by.Access || who.MaySee(&g.Like) {
			add(g)
		}
	})
}

func (t *Totals) add(g *ledger.Group) {
	t.Intents += g.Intents
	like := UnitTotals{Unit: g.Like.Unit, Decimals: g.Like.Units.Stated(g.Like.Unit)}
	i, known := slices.BinarySearchFunc(t.Units, like, byUnit)
	if !known && len(t.Units) == maxUnits {
		t.Partial = true
		return
	}
	if !known {
		t.Units = slices.Insert(t.Units, i, like)
	}
	sum := t.Units[i].sumOf(g.Like.State)
	sum.Intents += g.Intents
	sum.Amount += min(g.Amount, math.MaxInt64-sum.Amount)
	t.Partial = t.Partial || sum.Amount == math.MaxInt64
}

func byUnit(a, b UnitTotals) int {
	unknown := new(int32(-1))
	return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(*cmp.Or(a.Decimals, unknown), *cmp.Or(b.Decimals, unknown)))
}

func (u *UnitTotals) sumOf(state intent.State) *Sum {
	switch {
	case state == intent.Succeeded:
		return &u.TookEffect
	case state.Final():
		return &u.NoEffect
	}
	return &u.Open
}
