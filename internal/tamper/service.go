package tamper

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/ledger"
)

const (
	turnEvery  = 5 * time.Second
	roundEvery = 20 * time.Second
	// lease outlasts a turn's timeout. Another replica takes the search over once it has run out.
	lease = background.Timeout + turnEvery
)

// Service is one replica's part in the search.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Receipts  *audit.Log
	Jobs      *background.Jobs
	// Forked reports whether a witness has seen receipts that the database lacks.
	Forked func() bool
	// Freeze makes a finding freeze everything, and so does a sign that the database has gone back.
	Freeze bool

	// suspected is what freezeIfGoneBack last saw.
	suspected bool
	// The loop owns these two. search is nil while another replica holds the lease.
	name   string
	search *search
	// lastRound and lastLap are in Unix seconds.
	lastRound, lastLap atomic.Int64
}

// Start begins taking turns.
func (s *Service) Start() {
	s.name = rand.Text()
	s.lastRound.Store(s.Ledger.Now().Unix())
	s.lastLap.Store(s.Ledger.Now().Unix())
	if !s.Ledger.RequiresMACs() {
		s.Jobs.Log.Warn("this database is from release 1, so its rows have no MACs and nothing looks for tampering; once the old replicas have stopped, run `remit adopt`")
	}
	s.Jobs.Every(turnEvery, "looking for tampering", s.turn)
	if s.Freeze {
		s.Jobs.Every(time.Second, "freezing a database that has gone back", s.freezeIfGoneBack)
	}
}

// Ages says how long ago any replica last finished a round, and a lap.
func (s *Service) Ages() (round, lap time.Duration) {
	now := s.Ledger.Now()
	return now.Sub(time.Unix(s.lastRound.Load(), 0)), now.Sub(time.Unix(s.lastLap.Load(), 0))
}

func (s *Service) turn(ctx context.Context) error {
	if !s.Ledger.RequiresMACs() {
		return nil
	}
	search := s.search
	if search == nil {
		search = newSearch(s.Ledger, s.Authority.Bundles)
	}
	// After a failure, what it holds in memory may be half done.
	s.search = nil
	err := search.load(ctx)
	p := &search.progress
	if errors.Is(err, ledger.ErrOutdatedKeys) {
		return nil // a replica with the newer key file goes on
	} else if err != nil {
		return err
	}
	s.publish(p)
	if p.Holder != s.name && s.Ledger.Now().Before(p.Until) {
		return nil
	}
	err = s.work(ctx, search)
	if errors.Is(err, ledger.ErrOvertaken) {
		return nil
	}
	return err
}

// work opens breaks before it saves, so a crash can repeat a finding and never lose one.
func (s *Service) work(ctx context.Context, search *search) error {
	p := &search.progress
	now := s.Ledger.Now()
	due := now.Sub(p.RoundBegan) >= roundEvery
	if p.Holder != s.name || due || p.Until.Sub(now) < lease/2 {
		p.Holder = s.name
		p.Until = now.Add(lease)
		if err := s.report(ctx, search); err != nil {
			return err
		}
	}
	followed := p.Followed
	failure := search.follow(ctx, time.Now().Add(followFor))
	if due {
		failure = errors.Join(failure, search.round(ctx, time.Now().Add(roundFor)))
	}
	if due || p.Followed != followed || search.found != nil {
		if err := s.report(ctx, search); err != nil {
			return errors.Join(failure, err)
		}
	}
	s.publish(p)
	s.search = search
	return failure
}

func (s *Service) report(ctx context.Context, search *search) error {
	if err := s.raise(ctx, search.news()); err != nil {
		return err
	}
	return search.save(ctx)
}

func (s *Service) publish(p *progress) {
	if !p.LastRound.IsZero() {
		s.lastRound.Store(p.LastRound.Unix())
	}
	if !p.LastLap.IsZero() {
		s.lastLap.Store(p.LastLap.Unix())
	}
}

// Examine makes a whole lap at once, and lists all that it finds. It stores nothing, and opens no break.
func Examine(ctx context.Context, store *ledger.Ledger, bundles *access.Bundles) ([]Finding, error) {
	s := newSearch(store, bundles)
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	if err := s.follow(ctx, time.Time{}); err != nil {
		return nil, err
	}
	err := s.wholeLap(ctx)
	return distinct(s.found), err
}
