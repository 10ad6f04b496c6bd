package lasting

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// SweepEvery is how often Sweep must be called.
	SweepEvery = 10 * time.Second
	idleLimit  = 30 * time.Minute
	// A session gives way to a newcomer only after this long without a call, so that load ends no task in full swing.
	yieldAfter = time.Minute
)

// ErrBusy says that a call must wait for a reason that is not its own.
var ErrBusy = errors.New("no session is free for it yet")

// Session is what a connector opens.
type Session interface {
	// Ready waits until the session can take a call, or is known to have ended.
	Ready(ctx context.Context) error
	// Stateful reports whether a ready session can hold anything that could be lost.
	Stateful() bool
	Ended() bool
	// End lets calls in flight finish, and does not wait.
	End()
}

// Limits bound the sessions of one sort, which are those with equal Limits.
type Limits struct{ Target, Replica int }

// Call is a request that needs a session.
type Call struct {
	// With no Principal the request is Remit's own. Those share a session, whose loss is not said.
	Key
	// Attempt is zero for a read.
	Attempt int
	// ProposedAt is now if it is zero.
	ProposedAt time.Time
	// Settings is all that a session depends on. Other settings need another session.
	Settings string
	// Connector names the caller, for EndThoseOf.
	Connector string
	// Team is whose share of a full table the session takes. The root is the empty one.
	Team   string
	Limits Limits
	Open   func(context.Context) (Session, error)
}

// Table holds a replica's sessions. It is safe for concurrent use.
type Table struct {
	records Records
	replica string

	mu     sync.Mutex
	places map[Key]*place
	closed bool
}

// place is one principal's at one target. The table's lock guards its fields.
type place struct {
	// turn is held while a call finds or opens the session.
	turn      chan struct{}
	calls     int
	usedAt    time.Time
	connector string
	team      string
	// limits is set while the place counts against them: it has a session, or is opening one.
	limits Limits
	held   *held
}

// held is a session in the table.
type held struct {
	Session
	name, settings string
	// claimed says that a record has named it.
	claimed bool
}

// NewTable returns an empty table. Without records it says no loss, which suits only Remit's own requests.
func NewTable(records Records) *Table {
	return &Table{records: records, replica: rand.Text(), places: map[Key]*place{}}
}

func (t *Table) now() time.Time {
	if t.records == nil {
		return time.Now()
	}
	return t.records.Now()
}

// join keeps a place from being swept or evicted until leave.
func (t *Table) join(call Call) *place {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.places[call.Key]
	if p == nil {
		p = &place{turn: make(chan struct{}, 1)}
		t.places[call.Key] = p
	}
	p.calls++
	p.connector = call.Connector
	p.team = call.Team
	return p
}

func (t *Table) leave(key Key, p *place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.calls--
	p.usedAt = t.now()
	if p.calls == 0 && p.held == nil {
		delete(t.places, key)
	}
}

// vacate ends a place's session. The caller holds the lock.
func (t *Table) vacate(key Key, p *place) {
	if p.held != nil {
		p.held.End()
	}
	p.held = nil
	p.limits = Limits{}
	if p.calls == 0 {
		delete(t.places, key)
	}
}

// reserve makes p count against the limits, if need be in place of another.
func (t *Table) reserve(call Call, p *place) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	inReplica := 0
	atTarget := 0
	byTeam := map[string]int{}
	for key, other := range t.places {
		if other.limits == call.Limits {
			inReplica++
			byTeam[other.team]++
			if key.Target == call.Target {
				atTarget++
			}
		}
	}
	switch {
	case atTarget >= call.Limits.Target && !t.evict(call, call.Target):
		return fmt.Errorf("%w: this replica has %d in use with the target", ErrBusy, atTarget)
	case atTarget < call.Limits.Target && inReplica >= call.Limits.Replica && !t.takeShare(call, byTeam) && !t.evict(call, ""):
		return fmt.Errorf("%w: this replica has %d in use", ErrBusy, inReplica)
	}
	p.limits = call.Limits
	return nil
}

// takeShare ends a session of the team that has most, if that leaves it no fewer than the caller's will have.
// It takes even one that is in use or still opening, or a slow server could keep the whole table.
func (t *Table) takeShare(call Call, byTeam map[string]int) bool {
	var victim *place
	var victimKey Key
	for key, p := range t.places {
		if p.limits != call.Limits || byTeam[p.team] < byTeam[call.Team]+2 {
			continue
		}
		if victim == nil || cmp.Or(byTeam[victim.team]-byTeam[p.team], p.calls-victim.calls, p.usedAt.Compare(victim.usedAt)) < 0 {
			victim = p
			victimKey = key
		}
	}
	if victim != nil {
		t.vacate(victimKey, victim)
	}
	return victim != nil
}

// evict ends the session that will be missed least, at one target or at any, and reports whether there was one.
// At any target, it spares whatever another team could miss.
func (t *Table) evict(call Call, target string) bool {
	var victim *place
	var victimKey Key
	oldest := t.now().Add(-yieldAfter)
	for key, p := range t.places {
		if p.limits != call.Limits || p.calls > 0 || (target != "" && key.Target != target) {
			continue
		}
		usedAt := p.usedAt
		if !p.held.claimed || p.held.Ended() {
			usedAt = time.Time{} // there is nothing to lose
		} else if target == "" && p.team != call.Team {
			continue
		}
		if !usedAt.After(oldest) {
			victim = p
			victimKey = key
			oldest = usedAt
		}
	}
	if victim != nil {
		t.vacate(victimKey, victim)
	}
	return victim != nil
}

// Sweep ends the idle sessions, and renews the claims on the others.
func (t *Table) Sweep(ctx context.Context) error {
	now := t.now()
	t.endWhere(func(p *place) bool { return p.calls == 0 && (p.held.Ended() || now.Sub(p.usedAt) >= idleLimit) })
	return t.renew(ctx, now.Add(lease))
}

// EndThoseOf ends the sessions that a connector was the last to use.
func (t *Table) EndThoseOf(connector string) {
	t.endWhere(func(p *place) bool { return p.connector == connector })
}

// Close ends all sessions, and tells other replicas so if it can. Otherwise they wait for the claims to lapse.
func (t *Table) Close(ctx context.Context) {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	_ = t.renew(ctx, t.now())
	t.endWhere(func(*place) bool { return true })
}

func (t *Table) endWhere(chosen func(*place) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, p := range t.places {
		if p.held != nil && chosen(p) {
			t.vacate(key, p)
		}
	}
}

func (t *Table) renew(ctx context.Context, heldUntil time.Time) error {
	usedAt := map[string]time.Time{}
	t.mu.Lock()
	for _, p := range t.places {
		if p.held != nil && p.held.claimed {
			usedAt[p.held.name] = p.usedAt
		}
	}
	t.mu.Unlock()
	if len(usedAt) == 0 {
		return nil
	}
	return t.records.RenewSessions(ctx, usedAt, heldUntil)
}
