// Package witness has the log's checkpoints cosigned by the bundle's witnesses. A witness remembers the
// latest checkpoint and cosigns only one that extends it, so of two forks at most one gets its signature.
//
// No request that changes anything waits for a witness. Cosignatures are not stored: whoever wants them
// asks for a fresh checkpoint.
package witness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// BreakRefused is the kind of break for a witness that will not cosign.
const BreakRefused = "witness_refused"

const (
	askEvery = 5 * time.Second
	patience = 5 * time.Second
	// maxTries allows for other replicas that get to a witness first, with a later checkpoint.
	maxTries = 4
)

// Service is one replica's side of the witnesses.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Receipts  *audit.Log
	Metrics   *telemetry.Metrics

	asking singleflight.Group
	forked atomic.Bool
	mu     sync.Mutex
	// latest is the last checkpoint that each witness is known to have cosigned.
	latest map[bundle.Witness]receipts.Checkpoint
}

// Cosigned is a checkpoint whose note has the cosignatures that could be had.
type Cosigned struct {
	audit.Signed
	// Answers has one for each witness, by name.
	Answers []Answer
}

// Answer is what one witness did.
type Answer struct {
	Witness string
	// Problem is nil if it cosigned.
	Problem error

	line string
}

// Start keeps the witnesses up to date.
func (s *Service) Start(jobs *background.Jobs) {
	jobs.Every(askEvery, "asking the witnesses", s.keepUp)
}

// Forked reports whether a witness, when last asked, had seen receipts that the log lacks.
func (s *Service) Forked() bool { return s.forked.Load() }

func (s *Service) keepUp(ctx context.Context) error {
	head, _ := s.Receipts.Newest()
	behind := false
	for name, w := range s.Authority.Bundle().Witnesses {
		unseen := head.Size - s.oldSize(w, head.Origin)
		s.Metrics.Witnessed(name, max(unseen, 0))
		behind = behind || unseen > 0
	}
	if !behind {
		return nil
	}
	c, err := s.Checkpoint(ctx)
	for _, answer := range c.Answers {
		if answer.Problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", answer.Witness, answer.Problem))
		}
	}
	return err
}

// Checkpoint is [audit.Log.Checkpoint] with cosignatures. Callers share the witnesses' time, so however
// many there are, a replica has one request out to each witness.
func (s *Service) Checkpoint(ctx context.Context) (Cosigned, error) {
	head, err := s.Receipts.Checkpoint(ctx)
	if err != nil || len(s.Authority.Bundle().Witnesses) == 0 {
		return Cosigned{Signed: head}, err
	}
	for {
		shared, err, _ := s.asking.Do("", func() (any, error) { return s.cosign(context.WithoutCancel(ctx)) })
		// One that was begun before this call may not cover all that the caller has done.
		if c := shared.(Cosigned); err != nil || c.Size >= head.Size || c.Origin != head.Origin {
			return c, err
		}
	}
}

func (s *Service) cosign(ctx context.Context) (c Cosigned, err error) {
	ctx, cancel := context.WithTimeout(ctx, background.Timeout)
	defer cancel()
	witnesses := s.Authority.Bundle().Witnesses
	for range maxTries {
		c, err = s.askAll(ctx, witnesses)
		overtaken := slices.ContainsFunc(c.Answers, func(a Answer) bool { return errors.As(a.Problem, new(otherSize)) })
		if err != nil || !overtaken {
			break
		}
	}
	if err == nil {
		s.forked.Store(slices.ContainsFunc(c.Answers, func(a Answer) bool { return errors.Is(a.Problem, errFork) }))
	}
	for _, answer := range c.Answers {
		if !strings.Contains(c.Note, answer.line) {
			c.Note += answer.line
		}
		if errors.As(answer.Problem, new(refused)) {
			// A break that cannot be opened now is opened by the next try.
			_ = s.Ledger.AlarmAgain(ctx, BreakRefused, fmt.Sprintf("the witness %s does not cosign %s: %v", answer.Witness, c.Origin, answer.Problem))
		}
	}
	return c, err
}

func (s *Service) askAll(ctx context.Context, witnesses map[string]bundle.Witness) (Cosigned, error) {
	head, err := s.Receipts.Checkpoint(ctx)
	if err != nil {
		return Cosigned{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]Answer, len(witnesses))
	var asking sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(witnesses)) {
		asking.Go(func() {
			line, problem := s.ask(ctx, witnesses[name], head)
			answers[i] = Answer{Witness: name, Problem: problem, line: line}
		})
	}
	asking.Wait()
	return Cosigned{Signed: head, Answers: answers}, nil
}

// ask proves the head from the size that the witness was last known to have, and then from the size that it names.
func (s *Service) ask(ctx context.Context, w bundle.Witness, head audit.Signed) (line string, err error) {
	old := min(s.oldSize(w, head.Origin), head.Size)
	for range maxTries {
		proof, err := s.Receipts.Consistency(ctx, old, head.Size)
		if err != nil {
			return "", err
		}
		line, err = addCheckpoint(ctx, w, old, proof, head.Note)
		has, conflict := errors.AsType[otherSize](err)
		switch {
		case err == nil:
			s.remember(w, head.Checkpoint)
			return line, nil
		case !conflict:
			return "", err
		case int64(has) > head.Size:
			return "", s.explainLead(ctx, has)
		}
		old = int64(has)
	}
	return "", otherSize(old)
}

// explainLead tells a witness that has heard from another replica from one that has seen more than the log holds.
func (s *Service) explainLead(ctx context.Context, has otherSize) error {
	head, err := s.Receipts.Seal(ctx)
	switch {
	case err != nil:
		return err
	case head.Size < int64(has):
		return errFork
	}
	return has
}

func (s *Service) oldSize(w bundle.Witness, origin string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.latest[w]; latest.Origin == origin {
		return latest.Size
	}
	return 0
}

func (s *Service) remember(w bundle.Witness, head receipts.Checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		s.latest = map[bundle.Witness]receipts.Checkpoint{}
	}
	s.latest[w] = head
}
