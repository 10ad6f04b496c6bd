package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
)

// snapshot is what a batch's guards are checked against. It starts as what the database holds, and takes in
// each write of the batch that passes.
type snapshot struct {
	clock clockReading
	// A decision holds if the version of authority that it read is between these two.
	epoch, authorityVersion int64
	keyVersion              int64
	// versions gives the version of each intent and batch, and holders the intent that holds each business key.
	versions map[string]int64
	holders  map[string]string
	// runRevisedAt gives the length that each run had when some of its evidence last ceased to count.
	runRevisedAt map[string]int64
	usage        authority.Usage
	// lockedMeters have a row that another transaction has locked.
	lockedMeters []authority.Meter
}

func newSnapshot() *snapshot {
	return &snapshot{versions: map[string]int64{}, runRevisedAt: map[string]int64{}, holders: map[string]string{}, usage: authority.Usage{}}
}

// begin starts a batch's transaction. Every batch takes its locks in the same order: the epoch, users'
// batches and meters here, from left to right, then intents and runs. Rows that do not exist yet cannot be locked;
// their unique indexes decide. The guards must be read by a later statement, whose snapshot shows what
// the locks' last holders wrote.
func begin(writes []*write) *pgx.Batch {
	locks := []int32{}
	batchLocks := []int32{}
	for _, w := range writes {
		for id := range w.Relies.Versions {
			if ids.IsBatch(id) {
				batchLocks = append(batchLocks, batchLock(id))
			}
		}
		for _, c := range slices.Concat(w.MustFit, w.touchedCharges()) {
			locks = append(locks, meterLock(c.Meter))
		}
	}
	slices.Sort(locks)
	slices.Sort(batchLocks)
	b := &pgx.Batch{}
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(prepareWrite+`, pg_advisory_xact_lock_shared($1, 0),
		(SELECT count(pg_advisory_xact_lock_shared($2, n)) FROM unnest($3::integer[]) n),
		(SELECT count(pg_advisory_xact_lock($4, n)) FROM unnest($5::integer[]) n), `+shortLockWait,
		lockEpoch, lockBatch, slices.Compact(batchLocks), lockMeter, slices.Compact(locks))
	return b
}

// touchedCharges lists the charges whose rows of meters a write may change.
func (w *write) touchedCharges() []authority.Charge {
	if w.Reserve || w.Release || w.ShareKeys {
		return w.next.Charges
	}
	return w.ExtraCharges
}

// queueSnapshot locks and reads what the writes' guards ask about. It waits for no row: one that someone
// else has locked keeps only its own write from passing.
func queueSnapshot(b *pgx.Batch, writes []*write) *snapshot {
	s := newSnapshot()
	var changed, keys, runs []string
	var charges, charged []authority.Charge
	for _, w := range writes {
		changed = append(changed, field(w.withAlong(), func(w *write) string { return w.next.ID })...)
		keys = slices.AppendSeq(keys, maps.Keys(w.Relies.Holders))
		charges = append(charges, w.MustFit...)
		charged = append(charged, w.touchedCharges()...)
		if w.CheckKeys {
			keys = append(keys, w.next.BusinessKeys...)
		}
		if w.Cites != nil {
			runs = append(runs, w.Cites.Run)
		}
	}
	b.Queue(`SELECT id, coalesce((SELECT version FROM intents WHERE id = i.id FOR NO KEY UPDATE SKIP LOCKED), $2)
		FROM intents i WHERE id = ANY($1)`, changed, lockedRow).Query(intoMap(s.versions))
	s.queueReliedOn(b, writes)
	if runs != nil {
		// With this lock a revision either comes after an attempt's commit, or stops it.
		b.Queue(`SELECT id, coalesce((SELECT narrowed FROM runs WHERE id = r.id FOR SHARE SKIP LOCKED), $2)
			FROM runs r WHERE id = ANY($1)`, runs, lockedRow).Query(intoMap(s.runRevisedAt))
	}
	if charges != nil {
		queueUsage(b, charges, s.usage)
	}
	if charged != nil {
		s.queueLockedMeters(b, charged)
	}
	if keys != nil {
		b.Queue(holdersSQL, keys).Query(intoMap(s.holders))
	}
	s.queueInstallation(b)
	return s
}

func (s *snapshot) queueInstallation(b *pgx.Batch) {
	b.Queue(`SELECT epoch, version, key_version, clock_timestamp() FROM installation`).QueryRow(func(row pgx.Row) error {
		return row.Scan(&s.epoch, &s.authorityVersion, &s.keyVersion, &s.clock.at)
	})
}

// queueReliedOn reads the versions of the rows that attempts rest on. With these locks, and those that begin
// has taken, a change to such a row either comes after an attempt's commit or stops it.
func (s *snapshot) queueReliedOn(b *pgx.Batch, writes []*write) {
	var intents, batches []string
	for _, w := range writes {
		for id := range w.Relies.Versions {
			if ids.IsBatch(id) {
				batches = append(batches, id)
			} else {
				intents = append(intents, id)
			}
		}
	}
	if intents != nil {
		b.Queue(`SELECT id, coalesce((SELECT version FROM intents WHERE id = i.id FOR SHARE SKIP LOCKED), $2)
			FROM intents i WHERE id = ANY($1)`, intents, lockedRow).Query(s.intoVersions)
	}
	if batches != nil {
		b.Queue(`SELECT id, version FROM batches WHERE id = ANY($1)`, batches).Query(intoMap(s.versions))
	}
}

// intoVersions keeps what the lock for writing found, since a row can be shared and still not be had for that.
func (s *snapshot) intoVersions(rows pgx.Rows) error {
	read := map[string]int64{}
	err := intoMap(read)(rows)
	maps.Copy(read, s.versions)
	maps.Copy(s.versions, read)
	return err
}

func (s *snapshot) queueLockedMeters(b *pgx.Batch, charges []authority.Charge) {
	const sameRow = `(m.grant_name, m.budget, m.subject, m.bucket) = (w.grant_name, w.budget, w.subject, w.bucket)`
	b.Queue(`SELECT * FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[])) w (grant_name, budget, subject, bucket)
		WHERE (SELECT true FROM meters m WHERE `+sameRow+`) AND (SELECT true FROM meters m WHERE `+sameRow+` FOR NO KEY UPDATE SKIP LOCKED) IS NULL`,
		column(charges, func(c *authority.Charge) string { return c.Grant }),
		column(charges, func(c *authority.Charge) string { return c.Budget }),
		column(charges, func(c *authority.Charge) string { return c.Subject }),
		column(charges, func(c *authority.Charge) time.Time { return c.Bucket }),
	).Query(into(&s.lockedMeters, func(row pgx.CollectableRow) (m authority.Meter, err error) {
		err = row.Scan(&m.Grant, &m.Budget, &m.Subject, nil)
		return m, err
	}))
}

// holdersSQL gives the holder of each business key. If several intents share a key, it prefers one
// that is known to have acted.
const holdersSQL = `SELECT key, coalesce((SELECT min(id || '') FROM intents WHERE id = ANY(sharers) AND state = 'SUCCEEDED'), intent_id)
	FROM business_keys WHERE key = ANY($1)`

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

// check gives the first of the write's guards that fails, or nil. A new guard belongs here.
func (s *snapshot) check(w *write) *Conflict {
	switch {
	case s.hasLockedRow(w):
		return &Conflict{locked: true}
	case s.keyVersion > w.keyVersion():
		return &Conflict{rekeyed: true}
	case s.versions[w.next.ID] != w.Intent.Version:
		return &Conflict{Stale: true}
	case w.CheckAuthority && (w.authorityVersion < s.epoch || w.authorityVersion > s.authorityVersion):
		return &Conflict{Narrowed: true}
	case w.Cites != nil && s.runRevisedAt[w.Cites.Run] > w.Cites.EventsSeen:
		return &Conflict{Revised: true}
	case s.hasMoved(w):
		return &Conflict{Moved: true}
	case !w.CommitBefore.IsZero() && !s.clock.at.Before(w.CommitBefore):
		return &Conflict{Late: true}
	}
	for _, key := range w.next.BusinessKeys {
		if holder := s.holders[key]; w.CheckKeys && holder != "" && holder != w.next.ID {
			return &Conflict{Holder: holder}
		}
	}
	if !slices.ContainsFunc(w.MustFit, func(c authority.Charge) bool { return !c.Fits(s.usage[c.Meter]) }) {
		return nil
	}
	usage := authority.Usage{}
	for _, c := range w.MustFit {
		usage[c.Meter] = slices.Clone(s.usage[c.Meter])
	}
	return &Conflict{Usage: usage}
}

func (s *snapshot) hasMoved(w *write) bool {
	for id, version := range w.Relies.Versions {
		if s.versions[id] != version {
			return true
		}
	}
	for key, holder := range w.Relies.Holders {
		if s.holders[key] != holder {
			return true
		}
	}
	return w.along != nil && s.versions[w.along.next.ID] != w.along.Intent.Version
}

// keyVersion is zero for a write that is only tried out, and so has no MAC.
func (w *write) keyVersion() int64 {
	if w.keys == nil {
		return 0
	}
	return w.keys.Version
}

func (s *snapshot) hasLockedRow(w *write) bool {
	switch {
	case w.Intent.Version == 0 && s.versions[w.next.ID] != 0:
		return false // it exists, which is all that a repeated proposal needs to know
	case s.versions[w.next.ID] == lockedRow, w.along != nil && s.versions[w.along.next.ID] == lockedRow:
		return true
	case w.Cites != nil && s.runRevisedAt[w.Cites.Run] == lockedRow:
		return true
	}
	for id := range w.Relies.Versions {
		if s.versions[id] == lockedRow {
			return true
		}
	}
	return slices.ContainsFunc(w.touchedCharges(), func(c authority.Charge) bool { return slices.Contains(s.lockedMeters, c.Meter) })
}

// apply lets later changes of the batch see this one. What it releases is free only from the next batch on.
func (s *snapshot) apply(w *write) {
	for _, each := range w.withAlong() {
		s.versions[each.next.ID] = each.next.Version
	}
	if w.claimsKeys() || w.ShareKeys {
		for _, key := range w.next.BusinessKeys {
			s.holders[key] = w.next.ID
		}
	}
	if !w.Reserve {
		return
	}
	for _, c := range w.next.Charges {
		s.usage.Add(c)
	}
}
