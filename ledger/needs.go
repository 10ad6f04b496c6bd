package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// batchGuards is what the database must hold for every guard of a batch to pass.
type batchGuards struct {
	// absent and unclaimed are the ids of intents, and the business keys, that must not exist.
	absent, unclaimed []string
	// current lists, by id, the writes whose intents must have the version that they replace.
	current []*write
	// The decisions read authority between these two versions.
	oldest, newest int64
	before         *time.Time
	// room is the most that each window may have counted.
	room map[window]int64
}

// window is some buckets of a meter. Its times are in Unix microseconds, since times do not compare with ==.
type window struct {
	authority.Meter
	oldest  int64
	rolling bool
}

// mergeGuards plays a batch against a database that is in nobody's way. agree is false if even then one
// of the writes has a conflict, such as with another.
func mergeGuards(writes []*write, now time.Time) (n batchGuards, agree bool) {
	n = batchGuards{oldest: math.MaxInt64, room: map[window]int64{}}
	s := newSnapshot()
	s.authorityVersion = math.MaxInt64
	s.clock.at = now
	for _, w := range writes {
		if _, again := s.versions[w.next.ID]; again {
			return n, false
		}
		s.versions[w.next.ID] = w.Intent.Version
		if s.check(w) != nil {
			return n, false
		}
		n.add(w, s.usage)
		s.apply(w)
	}
	slices.SortFunc(n.current, byID)
	return n, true
}

func byID(a, b *write) int { return cmp.Compare(a.next.ID, b.next.ID) }

// add takes in a write's guards. reserved is what the writes before it have reserved.
func (n *batchGuards) add(w *write, reserved authority.Usage) {
	if w.Intent.Version == 0 {
		n.absent = append(n.absent, w.next.ID)
	} else {
		n.current = append(n.current, w)
	}
	if w.CheckAuthority {
		n.oldest = min(n.oldest, w.authorityVersion)
		n.newest = max(n.newest, w.authorityVersion)
	}
	if !w.CommitBefore.IsZero() && (n.before == nil || w.CommitBefore.Before(*n.before)) {
		n.before = &w.CommitBefore
	}
	if w.CheckKeys {
		n.unclaimed = append(n.unclaimed, w.next.BusinessKeys...)
	}
	for _, c := range w.MustFit {
		counted := window{Meter: c.Meter, oldest: c.Oldest().UnixMicro(), rolling: !c.From.IsZero()}
		room := c.Limit - c.Used(reserved[c.Meter]) - c.Amount
		if earlier, ok := n.room[counted]; !ok || room < earlier {
			n.room[counted] = room
		}
	}
}

// condition is SQL for whether the needs are met. It reads the clock last, after any wait for a lock.
func (n *batchGuards) condition(q *query) string {
	met := []string{`true`}
	if n.oldest <= n.newest {
		met = append(met, q.bind(`(SELECT epoch <= ? AND version >= ? FROM installation)`, n.oldest, n.newest))
	}
	if n.absent != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM intents WHERE id = ANY(?))`, n.absent))
	}
	if n.current != nil {
		met = append(met, q.bind(`ARRAY(SELECT version FROM intents WHERE id = ANY(?) ORDER BY id FOR NO KEY UPDATE) = ?`,
			field(n.current, func(w *write) string { return w.next.ID }), field(n.current, func(w *write) int64 { return w.Intent.Version })))
	}
	if n.unclaimed != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM business_keys WHERE key = ANY(?))`, n.unclaimed))
	}
	if windows := slices.Collect(maps.Keys(n.room)); windows != nil {
		met = append(met, q.bind(`NOT EXISTS (SELECT FROM `+unnested(`text, text, text, timestamptz, boolean, bigint`)+`
				w (grant_name, budget, subject, oldest, rolling, room)
			WHERE room < (SELECT coalesce(sum(used), 0) FROM meters WHERE (grant_name, budget, subject) = (w.grant_name, w.budget, w.subject)
				AND bucket >= oldest AND (rolling OR bucket = oldest)))`,
			column(windows, func(w *window) string { return w.Grant }),
			column(windows, func(w *window) string { return w.Budget }),
			column(windows, func(w *window) string { return w.Subject }),
			column(windows, func(w *window) time.Time { return time.UnixMicro(w.oldest) }),
			column(windows, func(w *window) bool { return w.rolling }),
			column(windows, func(w *window) int64 { return n.room[*w] })))
	}
	return `CASE WHEN ` + strings.Join(met, ` AND `) + q.bind(` THEN clock_timestamp() < coalesce(?::timestamptz, 'infinity') ELSE false END`, n.before)
}
