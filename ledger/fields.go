package ledger

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/textsearch"
)

// fieldRow is an intent's declared fields as intent_fields keeps them, each column as text.
type fieldRow struct{ names, words, grams string }

// newFieldRow is nil if there are no fields.
func newFieldRow(fields map[string]string) *fieldRow {
	if len(fields) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(fields))
	var values, all []string
	for _, name := range names {
		words := textsearch.Indexed(fields[name])
		values = append(values, strings.Join(words, " "))
		all = append(all, words...)
	}
	return &fieldRow{names: lines(names), words: lines(values), grams: arrayText(textsearch.Grams(all))}
}

// arrayText writes numbers as an array's literal, since unnest cannot carry an array of arrays.
func arrayText[Number int16 | int64](numbers []Number) string {
	text := []byte{'{'}
	for i, n := range numbers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(n), 10)
	}
	return string(append(text, '}'))
}

func insertFields(q *query, created []*write) string {
	var ws []*write
	for _, w := range created {
		if w.fields != nil {
			ws = append(ws, w)
		}
	}
	if ws == nil {
		return ""
	}
	return q.bind(`INSERT INTO intent_fields (proposed_at, id, names, words, grams)
		SELECT proposed_at, id, string_to_array(names, E'\n'), words, grams::smallint[]
		FROM `+unnested(`timestamptz, text, text, text, text`)+` n (proposed_at, id, names, words, grams) WHERE `+guardsHold,
		field(ws, func(w *write) time.Time { return w.next.ProposedAt }),
		field(ws, func(w *write) string { return w.next.ID }),
		field(ws, func(w *write) string { return w.fields.names }),
		field(ws, func(w *write) string { return w.fields.words }),
		field(ws, func(w *write) string { return w.fields.grams }))
}

// MergeFieldIndex does for the fields that this replica has stored the work that their commits put off.
// Searches are right without it, only slower.
func (l *Ledger) MergeFieldIndex(ctx context.Context) error {
	if !l.storedFields.Swap(false) {
		return nil
	}
	return while("merging the index of fields", l.unconfirmed.exec(ctx, `SELECT merge_field_index()`))
}

// restrictFields adds the conditions on a row of intent_fields named w.
func (f IntentFilter) restrictFields(q *query) {
	for _, word := range f.Words {
		if f.Field == "" {
			q.and(`strpos(w.words, ?) > 0`, word)
		} else {
			q.and(`strpos(split_part(w.words, E'\n', array_position(w.names, ?::text)), ?) > 0`, f.Field, word)
		}
	}
}

// restrictFieldTimes adds what the filter's times say of that row. No effect comes before its proposal.
func (f IntentFilter) restrictFieldTimes(q *query) {
	if !f.Until.IsZero() {
		q.and(`w.proposed_at < ?`, f.Until)
	}
	if !f.Since.IsZero() && !f.ByEffect {
		q.and(`w.proposed_at >= ?`, f.Since)
	}
}

// matchingFields selects, through their index, the time and the id of the intents whose fields pass the filter.
func (f IntentFilter) matchingFields(q *query) string {
	where := q.nested(func(q *query) {
		if grams := textsearch.Needed(f.Words); grams != nil {
			q.and(`w.grams @> ?::smallint[]`, arrayText(grams))
		}
		f.restrictFields(q)
		f.restrictFieldTimes(q)
	})
	return `SELECT proposed_at, id FROM intent_fields w` + where + ` OFFSET 0`
}
