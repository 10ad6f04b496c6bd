package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
)

// snapshot is what a batch's guards are checked against. It follows the batch's own writes.
type snapshot struct {
	clock reading
	// A decision holds if the version of authority that it read is between these two.
	epoch, authority int64
	versions         map[string]int64
	holders          map[string]string
	narrowed         map[string]int64
	usage            authority.Usage
}

func newSnapshot() *snapshot {
	return &snapshot{versions: map[string]int64{}, narrowed: map[string]int64{}, holders: map[string]string{}, usage: authority.Usage{}}
}

// begin starts a batch's transaction. Every batch takes its locks in the same order: the epoch and
// meters here, from left to right, then intents and runs. Rows that do not exist yet cannot be locked;
// their unique indexes decide. The guards must be read by a later statement, whose snapshot shows what
// the locks' last holders wrote.
func begin(writes []*write) *pgx.Batch {
	locks := []int32{}
	for _, w := range writes {
		for _, c := range w.Room {
			locks = append(locks, meterLock(c.Meter))
		}
		// A key is shared after its meters are charged, and claimed before.
		if w.Share {
			locks = append(locks, column(w.next.Charges, func(c *authority.Charge) int32 { return meterLock(c.Meter) })...)
		}
	}
	slices.Sort(locks)
	b := &pgx.Batch{}
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(prepareWrite+`, pg_advisory_xact_lock_shared($1, 0), (SELECT count(pg_advisory_xact_lock($2, n)) FROM unnest($3::integer[]) n)`,
		lockEpoch, lockMeter, slices.Compact(locks))
	return b
}

// queueSnapshot locks and reads what the writes' guards ask about.
func queueSnapshot(b *pgx.Batch, writes []*write) *snapshot {
	s := newSnapshot()
	var ids, keys, runs []string
	var charges []authority.Charge
	for _, w := range writes {
		ids, charges = append(ids, w.next.ID), append(charges, w.Room...)
		if w.Unclaimed {
			keys = append(keys, w.next.BusinessKeys...)
		}
		if w.Cites != nil {
			runs = append(runs, w.Cites.Run)
		}
	}
	b.Queue(`SELECT id, version FROM intents WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE`, ids).Query(intoMap(s.versions))
	if runs != nil {
		// With this lock a revision either comes after an attempt's commit, or stops it.
		b.Queue(`SELECT id, narrowed FROM runs WHERE id = ANY($1) ORDER BY id FOR SHARE`, runs).Query(intoMap(s.narrowed))
	}
	if charges != nil {
		queueUsage(b, charges, s.usage)
	}
	if keys != nil {
		b.Queue(holdersSQL, keys).Query(intoMap(s.holders))
	}
	b.Queue(`SELECT epoch, version, clock_timestamp() FROM installation`).QueryRow(func(row pgx.Row) error {
		return row.Scan(&s.epoch, &s.authority, &s.clock.at)
	})
	return s
}

// holdersSQL names, of several that share a key, one that is known to have acted.
const holdersSQL = `SELECT key, coalesce((SELECT min(id || '') FROM intents WHERE id = ANY(sharers) AND state = 'SUCCEEDED'), intent_id)
	FROM business_keys WHERE key = ANY($1)`

func intoMap[Value any](m map[string]Value) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var key string
		var value Value
		_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error { m[key] = value; return nil })
		return err
	}
}

// queueUsage reads into usage every bucket that one of the charges counts.
func queueUsage(b *pgx.Batch, charges []authority.Charge, usage authority.Usage) {
	oldest := map[authority.Meter]time.Time{}
	for _, c := range charges {
		if t, ok := oldest[c.Meter]; !ok || c.Oldest().Before(t) {
			oldest[c.Meter] = c.Oldest()
		}
	}
	meters := slices.Collect(maps.Keys(oldest))
	b.Queue(`SELECT m.* FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[]) w (grant_name, budget, subject, oldest),
		LATERAL (SELECT grant_name, budget, subject, bucket, used FROM meters
			WHERE (grant_name, budget, subject) = (w.grant_name, w.budget, w.subject) AND bucket >= w.oldest
			ORDER BY bucket) m`,
		column(meters, func(m *authority.Meter) string { return m.Grant }),
		column(meters, func(m *authority.Meter) string { return m.Budget }),
		column(meters, func(m *authority.Meter) string { return m.Subject }),
		column(meters, func(m *authority.Meter) time.Time { return oldest[*m] }),
	).Query(func(rows pgx.Rows) error { return scanUsage(rows, usage) })
}

func scanUsage(rows pgx.Rows, usage authority.Usage) error {
	var m authority.Meter
	var b authority.Bucket
	_, err := pgx.ForEachRow(rows, []any{&m.Grant, &m.Budget, &m.Subject, &b.Start, &b.Used}, func() error {
		usage[m] = append(usage[m], b)
		return nil
	})
	return err
}

func (s *snapshot) check(w *write) *Conflict {
	switch {
	case s.versions[w.next.ID] != w.Intent.Version:
		return &Conflict{Stale: true}
	case w.Decided && (w.authority < s.epoch || w.authority > s.authority):
		return &Conflict{Narrowed: true}
	case w.Cites != nil && s.narrowed[w.Cites.Run] > w.Cites.Seen:
		return &Conflict{Revised: true}
	case !w.Before.IsZero() && !s.clock.at.Before(w.Before):
		return &Conflict{Late: true}
	}
	for _, key := range w.next.BusinessKeys {
		if holder := s.holders[key]; w.Unclaimed && holder != "" && holder != w.next.ID {
			return &Conflict{Holder: holder}
		}
	}
	if !slices.ContainsFunc(w.Room, func(c authority.Charge) bool { return !c.Fits(s.usage[c.Meter]) }) {
		return nil
	}
	usage := authority.Usage{}
	for _, c := range w.Room {
		usage[c.Meter] = slices.Clone(s.usage[c.Meter])
	}
	return &Conflict{Usage: usage}
}

// admit lets later changes of the batch see this one. What it releases is free only from the next batch on.
func (s *snapshot) admit(w *write) {
	s.versions[w.next.ID] = w.next.Version
	if w.claims() || w.Share {
		for _, key := range w.next.BusinessKeys {
			s.holders[key] = w.next.ID
		}
	}
	if !w.Reserve {
		return
	}
	for _, c := range w.next.Charges {
		buckets := s.usage[c.Meter]
		if last := len(buckets) - 1; last >= 0 && buckets[last].Start.Equal(c.Bucket) {
			buckets[last].Used += c.Amount
		} else {
			s.usage[c.Meter] = append(buckets, authority.Bucket{Start: c.Bucket, Used: c.Amount})
		}
	}
}
