package ledger

import (
	"context"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// This file is a shortcut past commitLocked, for the usual batch in which nothing conflicts. It checks
// the common guards in SQL, inside the statement that writes, and so saves a round trip. Whatever it
// does not know or cannot commit is left to commitLocked.

// needsLockedCommit reports whether the change asks for anything that the fast commit does not do.
// It clears the fields that the fast commit is known to honour and looks for any other that is set, so
// a field that is added to Change or Guards takes the locked commit until someone lists it here.
func (w *write) needsLockedCommit() bool {
	rest := *w.Change
	rest.Intent = intent.Intent{}
	rest.Steps = nil
	rest.Send = nil
	rest.CheckAuthority = false
	rest.CommitBefore = time.Time{}
	rest.CheckKeys = false
	rest.MustFit = nil
	rest.Reserve = false
	for field, value := range reflect.ValueOf(&rest).Elem().Fields() {
		if field.IsExported() && !value.IsZero() {
			return true
		}
	}
	return false
}

// lockedAfterTimeoutFor is how long the fast commit is left out once it has timed out on a locked row.
// It would wait for that row again, where the locked commit skips it.
const lockedAfterTimeoutFor = 10 * time.Second

// tryFast takes the fast commit if that may be used and is likely to succeed. If it returns neither
// true nor an error, nothing was written.
func (l *Ledger) tryFast(ctx context.Context, conn *pgxpool.Conn, writes []*write) (committed bool, err error) {
	likelyToFail := l.contended || time.Since(l.lastLockTimeout) <= lockedAfterTimeoutFor
	if likelyToFail || slices.ContainsFunc(writes, (*write).needsLockedCommit) {
		return false, nil
	}
	committed, err = l.commitFast(ctx, conn, writes)
	if sqlState(err) == lockNotAvailable {
		l.lastLockTimeout = time.Now()
		_, err = conn.Exec(ctx, `ROLLBACK`)
	}
	return committed, err
}

// commitFast takes one round trip. If any guard fails it writes nothing, and cannot say which.
func (l *Ledger) commitFast(ctx context.Context, conn *pgxpool.Conn, writes []*write) (committed bool, err error) {
	guards, compatible := mergeGuards(writes, l.Now())
	if !compatible {
		return false, nil
	}
	var clock clockReading
	var q query
	b := begin(writes)
	sql := writeSQL(&q, guards.condition(&q), writes)
	b.Queue(sql, q.args...).QueryRow(func(row pgx.Row) error { return row.Scan(&committed, &clock.at) })
	b.Queue(`COMMIT`)
	if err := l.sendReadingClock(ctx, conn, b, &clock); err != nil {
		return false, err
	}
	for _, w := range writes {
		w.conflict = nil
		w.clock = clock
	}
	return committed, nil
}

// batchGuards is what the database must hold for every guard of a batch to pass.
type batchGuards struct {
	// absent and unclaimed are the ids of intents, and the business keys, that must not exist.
	absent, unclaimed []string
	// current lists, by id, the writes whose intents must have the version that they replace.
	current []*write
	// The decisions read authority between these two versions.
	oldest, newest int64
	before         *time.Time
	// keyVersion is that of the oldest row key that one of the MACs was made with.
	keyVersion int64
	// room is the most that each window may have counted.
	room map[window]int64
}

// window is the buckets of a meter that count against a charge. Its times are in Unix microseconds, since times do not compare with ==.
type window struct {
	authority.Meter
	oldest  int64
	rolling bool
}

// mergeGuards gathers the guards of a batch. It checks each write against an imagined database that
// holds only the writes before it, and compatible is false if one has a conflict even there.
func mergeGuards(writes []*write, now time.Time) (g batchGuards, compatible bool) {
	g = batchGuards{oldest: math.MaxInt64, keyVersion: math.MaxInt64, room: map[window]int64{}}
	s := newSnapshot()
	s.authorityVersion = math.MaxInt64
	s.clock.at = now
	for _, w := range writes {
		if _, again := s.versions[w.next.ID]; again {
			return g, false
		}
		s.versions[w.next.ID] = w.Intent.Version
		if s.check(w) != nil {
			return g, false
		}
		g.add(w, s.usage)
		s.apply(w)
	}
	slices.SortFunc(g.current, byID)
	return g, true
}

// add takes in a write's guards. reserved is what the writes before it have reserved.
func (g *batchGuards) add(w *write, reserved authority.Usage) {
	if w.Intent.Version == 0 {
		g.absent = append(g.absent, w.next.ID)
	} else {
		g.current = append(g.current, w)
	}
	g.keyVersion = min(g.keyVersion, w.keyVersion())
	if w.CheckAuthority {
		g.oldest = min(g.oldest, w.authorityVersion)
		g.newest = max(g.newest, w.authorityVersion)
	}
	if !w.CommitBefore.IsZero() && (g.before == nil || w.CommitBefore.Before(*g.before)) {
		g.before = &w.CommitBefore
	}
	if w.CheckKeys {
		g.unclaimed = append(g.unclaimed, w.next.BusinessKeys...)
	}
	for _, c := range w.MustFit {
		counted := window{Meter: c.Meter, oldest: c.Oldest().UnixMicro(), rolling: !c.From.IsZero()}
		room := c.Limit - c.Used(reserved[c.Meter]) - c.Amount
		if earlier, ok := g.room[counted]; !ok || room < earlier {
			g.room[counted] = room
		}
	}
}

// condition is SQL for whether the guards hold. It reads the clock last, after any wait for a lock.
func (g *batchGuards) condition(q *query) string {
	met := []string{q.bind(`(SELECT epoch <= ? AND version >= ? AND key_version <= ? FROM installation)`, g.oldest, g.newest, g.keyVersion)}
	if g.absent != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM intents WHERE id = ANY(?))`, g.absent))
	}
	if g.current != nil {
		met = append(met, q.bind(`ARRAY(SELECT version FROM intents WHERE id = ANY(?) ORDER BY id FOR NO KEY UPDATE) = ?`,
			field(g.current, func(w *write) string { return w.next.ID }), field(g.current, func(w *write) int64 { return w.Intent.Version })))
	}
	if g.unclaimed != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM business_keys WHERE key = ANY(?))`, g.unclaimed))
	}
	if windows := slices.Collect(maps.Keys(g.room)); windows != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM `+unnested(`text, text, text, timestamptz, boolean, bigint`)+`
				w (grant_name, budget, subject, oldest, rolling, room)
			WHERE room < (SELECT coalesce(sum(used), 0) FROM meters WHERE (grant_name, budget, subject) = (w.grant_name, w.budget, w.subject)
				AND bucket >= oldest AND (rolling OR bucket = oldest)))`,
			column(windows, func(w *window) string { return w.Grant }),
			column(windows, func(w *window) string { return w.Budget }),
			column(windows, func(w *window) string { return w.Subject }),
			column(windows, func(w *window) time.Time { return time.UnixMicro(w.oldest) }),
			column(windows, func(w *window) bool { return w.rolling }),
			column(windows, func(w *window) int64 { return g.room[*w] })))
	}
	return `CASE WHEN ` + strings.Join(met, ` AND `) + q.bind(` THEN clock_timestamp() < coalesce(?::timestamptz, 'infinity') ELSE false END`, g.before)
}
