package kernel

import (
	"context"
	"sync"
	"time"
)

const (
	// lease is how long the sweep leaves an intent to a turn that is working on it.
	lease      = 5 * time.Second
	renewEvery = lease / 3
)

// leases are the steps that this replica has under way. A step can outlast its lease, behind a slow
// target or in line for a place, and would then be begun again beside itself.
type leases struct {
	mu sync.Mutex
	// held is false for a step that began after the last renewal. Most end before the next.
	held map[step]bool
}

// step is the work that follows one version of an intent.
type step struct {
	id      string
	version int64
}

// take reports whether the step is the caller's, who must then release it.
func (l *leases) take(s step) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, taken := l.held[s]; taken {
		return false
	}
	l.held[s] = false
	return true
}

func (l *leases) release(s step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, s)
}

// lasting gives the versions whose steps have been under way since the last call.
func (l *leases) lasting() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	versions := map[string]int64{}
	for s, old := range l.held {
		if old {
			versions[s.id] = max(versions[s.id], s.version)
		}
		l.held[s] = true
	}
	return versions
}

func (k *Kernel) renewLeases(ctx context.Context) error {
	versions := k.leases.lasting()
	if len(versions) == 0 {
		return nil
	}
	return k.Ledger.Postpone(ctx, versions, lease)
}
