package ledger

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// way is how the intents that pass a filter are best found. The planner cannot tell: it takes a name
// that it has not seen for a common one, and expects to meet matches soon.
type way int

const (
	unplanned way = iota
	// byTime walks back from the newest intent.
	byTime
	// byIDs reads the few intents that an index has named.
	byIDs
	// byFields begins with all whose fields match, and byIndexes with all that have the party, amount or budget.
	byFields
	byIndexes
)

const (
	// A walk is short if it meets a match in every shortWalk intents. It still beats reading many scattered
	// rows if it meets one in every longWalk.
	shortWalk = 50
	longWalk  = 250
	// leastSample is how many matches show that.
	leastSample = 40
	// fewIntents may be read one by one.
	fewIntents = 2000
)

// Plan chooses the way to about so many matches, so that the queries of one answer need not each do so.
func (l *Ledger) Plan(ctx context.Context, f IntentFilter, wanted int) (IntentFilter, error) {
	if f.way != unplanned {
		return f, nil
	}
	if f.ByEffect || f.Proposer != "" || f.Charged != nil {
		if err := l.CatchUp(ctx); err != nil {
			return f, err
		}
	}
	wanted = max(wanted, leastSample)
	for _, index := range []way{byFields, byIndexes} {
		way, ids, err := l.weigh(ctx, f, index, wanted)
		if err != nil || way != byTime {
			f.way = way
			f.ids = ids
			return f, while("reading intents", err)
		}
	}
	f.way = byTime
	return f, nil
}

// weigh chooses between an index, the ids that it gives if they are few, and a walk.
func (l *Ledger) weigh(ctx context.Context, f IntentFilter, index way, wanted int) (way, []string, error) {
	common, err := l.walkMeets(ctx, f, index, wanted, shortWalk)
	if common || err != nil {
		return byTime, nil, err
	}
	var q query
	var matches string
	if index == byFields {
		matches = f.matchingFields(&q)
	} else {
		f.indexed().restrict(&q)
		f.span().restrict(&q)
		matches = `SELECT id FROM intents i` + q.where() + ` OFFSET 0`
	}
	ids, err := collect(ctx, l.unconfirmed, pgx.RowTo[string], `SELECT id FROM (`+matches+`) m LIMIT `+strconv.Itoa(fewIntents+1), q.planned()...)
	if len(ids) <= fewIntents {
		return byIDs, ids, err
	}
	common, err = l.walkMeets(ctx, f, index, wanted, longWalk)
	if common {
		return byTime, nil, err
	}
	return index, nil, err
}

// walkMeets reports whether the newest wanted * every rows have that many which the index would give.
// It is true if the filter asks nothing of that index.
func (l *Ledger) walkMeets(ctx context.Context, f IntentFilter, index way, wanted, every int) (bool, error) {
	var q query
	var recent string
	if index == byFields {
		f.restrictFields(&q)
		recent = `SELECT names, words FROM intent_fields w` + q.nested(f.restrictFieldTimes) + ` ORDER BY proposed_at DESC LIMIT ` + strconv.Itoa(wanted*every) + `) w`
	} else {
		f.indexed().restrict(&q)
		recent = `SELECT effect_at, state, parties, amount, charges FROM intents i` + q.nested(f.span().restrict) +
			` ORDER BY ` + f.time() + ` DESC LIMIT ` + strconv.Itoa(wanted*every) + `) i`
	}
	if q.conditions == nil {
		return true, nil
	}
	var met int
	err := l.unconfirmed.row(ctx, `SELECT count(*) FROM (SELECT FROM (`+recent+q.where()+` LIMIT `+strconv.Itoa(wanted)+`) met`, q.planned()...).Scan(&met)
	return met == wanted, err
}

// indexed is the part of the filter that byIndexes goes by.
func (f IntentFilter) indexed() IntentFilter {
	party := f.Party
	if party == "" {
		party = f.Proposer
	}
	if party == "" && f.Viewer != nil && len(f.Viewer.Sights) == 0 {
		party = f.Viewer.Party
	}
	return IntentFilter{Party: party, IDs: f.IDs, MinAmount: f.MinAmount, MaxAmount: f.MaxAmount, Charged: f.Charged}
}

// span is the part of the filter that is about time.
func (f IntentFilter) span() IntentFilter {
	return IntentFilter{ByEffect: f.ByEffect, Since: f.Since, Until: f.Until}
}

// intentOfW follows, in a FROM list, a row named w that has an intent's id.
const intentOfW = `, LATERAL (SELECT * FROM intents WHERE id = w.id OFFSET 0) i`

// rows is a FROM list that has every match in a row named i.
func (f IntentFilter) rows(q *query) string {
	switch f.way {
	case byIDs:
		return q.bind(`unnest(?::text[]) w (id)`, f.ids) + intentOfW
	case byFields:
		return `(` + f.matchingFields(q) + `) w` + intentOfW
	default:
		return `intents i`
	}
}
