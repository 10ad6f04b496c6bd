package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
)

// BreakTampered is the kind of break for rows that no replica wrote, or that the log does not bear out.
const BreakTampered = "tampered"

// Break is a stored disagreement.
type Break struct {
	ID       int64
	OpenedAt time.Time
	Kind     string
	IntentID string
	Action   string
	Record   string
	Message  string
	// Fingerprint is the same whenever the same disagreement is found.
	Fingerprint string
	// ClosedAt is nil while it is open.
	ClosedAt *time.Time
	ClosedBy string
	Note     string
	// Stray is nil unless the target's record was kept.
	Stray *StrayRecord
	// BatchID is the batch of its intent. It is not stored: whoever reads the intent fills it in.
	BatchID string `db:"-"`
}

// teamsBreaks are the kinds of break that are about one action and its target alone. Any other kind, such
// as one about the log, a restore or a whole batch, may tell of every team.
var teamsBreaks = []string{intent.BreakContradiction, intent.BreakDouble, "stray", "missing", "wrong_amount", "wrong_resource"}

// OfInstallation reports whether a break belongs to no team, whatever action it names.
func (b *Break) OfInstallation() bool { return !slices.Contains(teamsBreaks, b.Kind) }

// StrayRecord is a copy of a target's record that no intent accounts for. It is the target's data, and
// may be personal, so it is in no receipt and its text can be erased.
type StrayRecord struct {
	// Text is JSON, or with Cut the start of it.
	Text     string    `json:"text,omitempty"`
	Cut      bool      `json:"cut,omitempty"`
	Erased   bool      `json:"erased,omitempty"`
	Amount   *int64    `json:"amount,omitempty"`
	Unit     string    `json:"unit,omitempty"`
	Decimals *int32    `json:"decimals,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	// Key is the hash of its business key, if the inventory gives one.
	Key string `json:"key,omitempty"`
}

// column is the record as an argument for a jsonb column.
func (r *StrayRecord) column() *string {
	if r == nil {
		return nil
	}
	encoded, _ := json.Marshal(r) // it holds strings, numbers and a time that was parsed from JSON
	return new(string(encoded))
}

const breakColumns = `id, opened_at, kind, intent_id, action, record, message, coalesce(fingerprint, ''), closed_at, closed_by, note, stray`

func (l *Ledger) queryBreaks(ctx context.Context, q query, rest string) ([]Break, error) {
	list, err := collect(ctx, l.db, pgx.RowToStructByPos[Break], `SELECT `+breakColumns+` FROM breaks`+q.where()+rest, q.planned()...)
	return list, while("reading breaks", err)
}

// Breaks reads one page, oldest first.
func (l *Ledger) Breaks(ctx context.Context, closedToo bool, after int64, limit int) ([]Break, error) {
	var q query
	q.and(`id > ?`, after)
	if !closedToo {
		q.and(`closed_at IS NULL`)
	}
	return l.queryBreaks(ctx, q, ` ORDER BY id LIMIT `+strconv.Itoa(limit))
}

// BreaksLike reads the breaks, open or closed, that have one of the fingerprints.
func (l *Ledger) BreaksLike(ctx context.Context, fingerprints []string) ([]Break, error) {
	var q query
	q.and(`fingerprint = ANY(?::text[])`, fingerprints)
	return l.queryBreaks(ctx, q, ` ORDER BY id`)
}

func (a *Amendment) queueBreaks(b *pgx.Batch) {
	for _, br := range a.Breaks {
		if br.ClosedAt != nil {
			b.Queue(`UPDATE breaks SET closed_at = $2, closed_by = $3, note = $4 WHERE id = $1`, br.ID, br.ClosedAt, br.ClosedBy, br.Note)
			continue
		}
		b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, record, message, fingerprint, stray) VALUES ($1, $2, $3, $4, $5, $6, $7, $8::text::jsonb)`,
			br.OpenedAt, br.Kind, br.IntentID, br.Action, br.Record, br.Message, br.Fingerprint, br.Stray.column())
	}
	if a.EraseRecord != 0 {
		b.Queue(eraseStrays+`id = $1`, a.EraseRecord)
	}
}

// KeepStrays gives each of these breaks its record, if it is open and has none.
func (l *Ledger) KeepStrays(ctx context.Context, breaks []Break) error {
	if len(breaks) == 0 {
		return nil
	}
	b := &pgx.Batch{}
	for _, br := range breaks {
		b.Queue(`UPDATE breaks SET stray = $2::text::jsonb WHERE id = $1 AND stray IS NULL AND closed_at IS NULL`, br.ID, br.Stray.column())
	}
	return while("keeping a target's records", l.db.send(ctx, b))
}

const eraseStrays = `UPDATE breaks SET stray = stray - 'text' - 'cut' || '{"erased": true}' WHERE `

// EraseOldStrays erases the records of up to 1,000 breaks that were closed before a time.
func (l *Ledger) EraseOldStrays(ctx context.Context, before time.Time) error {
	err := l.db.exec(ctx, eraseStrays+`id = ANY(ARRAY(SELECT id FROM breaks WHERE closed_at < $1 AND stray->'text' IS NOT NULL LIMIT 1000))`, before)
	return while("erasing a target's records", err)
}

const isOpenAlarm = `EXISTS (SELECT FROM breaks WHERE closed_at IS NULL AND kind = $1 AND message = $2)`

// AlarmOpen reports whether such a break is open.
func (l *Ledger) AlarmOpen(ctx context.Context, kind, message string) (open bool, err error) {
	err = l.unconfirmed.row(ctx, `SELECT `+isOpenAlarm, kind, message).Scan(&open)
	return open, while("reading breaks", err)
}

// AlarmAgain is Alarm for trouble that can come back: only an open break stands in for a new one.
func (l *Ledger) AlarmAgain(ctx context.Context, kind, message string) error {
	b := &pgx.Batch{}
	b.Queue(`SELECT pg_advisory_xact_lock($1, 0)`, lockAlarm)
	b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, message) SELECT now(), $1, '', '', $2 WHERE NOT `+isOpenAlarm, kind, message)
	return while("opening a break", l.db.send(ctx, b))
}

// StrayWithKey gives the latest break, open or closed, whose record has one of these business keys. It is zero if there is none.
func (l *Ledger) StrayWithKey(ctx context.Context, keys []string) (id int64, err error) {
	err = l.db.row(ctx, `SELECT coalesce(max(id), 0) FROM (SELECT id FROM breaks WHERE stray->>'key' = ANY($1::text[]) OFFSET 0) found`, keys).Scan(&id)
	return id, while("reading breaks", err)
}
