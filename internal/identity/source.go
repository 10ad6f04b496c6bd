package identity

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// pace says when a provider's keys are read.
type pace struct {
	// pause is the least time between two reads, whatever callers send.
	pause time.Duration
	// Keys in use are read again in the background after refresh, and no longer used after expire.
	refresh, expire time.Duration
}

var defaultPace = pace{pause: 5 * time.Second, refresh: 5 * time.Minute, expire: time.Hour}

// maxWaiting bounds the calls that wait for one provider.
const maxWaiting = 1024

// keySource follows one provider's keys. At most one read is under way, and no lock is held over it.
type keySource struct {
	url  string
	pace pace
	log  *slog.Logger

	mu              sync.Mutex
	set             *keySet
	readAt, triedAt time.Time
	failure         error         // of the last try
	reading         chan struct{} // closed when the read under way has ended
	waiting         int
}

// current returns the keys without waiting, or nil if none are recent enough.
func (s *keySource) current() *keySet {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := time.Since(s.readAt)
	if s.set == nil || age > s.pace.expire {
		return nil
	}
	if age > s.pace.refresh {
		s.begin()
	}
	return s.set
}

// next waits for a read to end. Sitting out the pause, where refusing would be quicker, means that
// the first token under a new key is not turned away.
func (s *keySource) next(ctx context.Context) (*keySet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.failure != nil && time.Since(s.triedAt) < s.pace.pause:
		return nil, s.failure
	case s.waiting >= maxWaiting:
		return nil, errors.New("too many calls are waiting for its keys")
	}
	done := s.begin()
	s.waiting++
	s.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.waiting--
	return s.set, errors.Join(ctx.Err(), s.failure)
}

// begin starts a read unless one is under way. The caller holds mu.
func (s *keySource) begin() <-chan struct{} {
	if s.reading == nil {
		s.reading = make(chan struct{})
		time.AfterFunc(s.pace.pause-time.Since(s.triedAt), s.read)
	}
	return s.reading
}

// read belongs to no caller, so none can cancel it for the others.
func (s *keySource) read() {
	ctx, cancel := context.WithTimeout(context.Background(), providerTimeout)
	defer cancel()
	set, err := readKeys(ctx, s.url)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.triedAt = time.Now()
	s.failure = err
	if err != nil {
		s.log.Warn("an issuer's keys could not be read", "issuer", s.url, "error", err)
	} else if s.readAt = s.triedAt; !s.set.equal(set) {
		s.set = set
	}
	close(s.reading)
	s.reading = nil
}
