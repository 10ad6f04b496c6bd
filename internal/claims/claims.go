// Package claims hands the ready tasks of all runs to the workers that own them.
//
// Whenever a run changes, the same commit brings an index of its ready tasks up to date, and a sweep does
// that for the changes that time alone makes. A claim has two steps. It leases the oldest row of the index
// that the worker wants, which keeps other claims away. It then reads the run, and gathers only if the run
// agrees that the task is ready and the worker's. So a row that is stale or forged gives nothing, and a
// crash between the steps costs one lease.
//
// A lease only saves work from being done twice. It is the run that admits one result, and an owner needs
// no lease to send it.
package claims

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

const (
	// pollEvery is how soon a waiting claim hears of a ready task, and the index of what time has changed.
	pollEvery = 100 * time.Millisecond
	// maxMisses is how many rows of the index may prove wrong in one look for a task.
	maxMisses = 100
)

// Service is one replica's side of all claims.
type Service struct {
	Store     *ledger.Runs
	Exchange  *exchange.Exchange
	Authority *access.Authority
	Jobs      *background.Jobs
	Requests  *admission.Requests

	waiting waitingRoom
}

// Start begins the background work: waking the claims that wait, and the sweep.
func (s *Service) Start() {
	s.Jobs.Every(pollEvery, "looking for ready tasks", s.wakeWaiters)
	s.Jobs.Every(pollEvery, "indexing runs", s.Exchange.Sweep)
}

// Request asks for a task. An empty Task means any of the caller's, and a zero Lease the default.
type Request struct {
	Topology, Task string
	Wait, Lease    time.Duration
}

// Claim is a task that a worker has leased.
type Claim struct {
	Run, Topology, Subject string
	run.Place
	Inputs      run.Gathered
	Lease       string
	LeasedUntil time.Time
}

// Claim leases the task that has been ready for the caller longest. It returns nil if the wait ends first.
func (s *Service) Claim(ctx context.Context, caller authority.Actor, req Request) (*Claim, error) {
	length, err := leaseLength("lease", req.Lease)
	if err != nil {
		return nil, err
	}
	want, err := s.admit(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	ctx = exchange.WithActor(ctx, want.Principal, caller)
	timeout := time.NewTimer(req.Wait)
	defer timeout.Stop()
	line, leave := s.waiting.join(want)
	defer leave()
	for woken := false; ; woken = true {
		claim, err := s.take(ctx, want, length)
		if claim != nil && woken {
			line.wakeOne() // there may be more
		}
		if claim != nil || err != nil {
			return claim, err
		}
		select {
		case <-line.wake:
		case <-timeout.C:
			return nil, nil
		case <-s.Jobs.UntilDrain().Done():
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		// A wait can outlast the caller's token, or meet a freeze.
		if _, err := s.worker(ctx, caller); err != nil {
			return nil, err
		}
	}
}

func (s *Service) admit(ctx context.Context, caller authority.Actor, req Request) (ledger.Want, error) {
	if req.Topology == "" {
		return ledger.Want{}, refusal.InvalidField("topology", "it is required")
	}
	if err := errors.Join(refusal.CheckName("topology", req.Topology), refusal.CheckName("task", req.Task)); err != nil {
		return ledger.Want{}, err
	}
	if s.Jobs.Draining() {
		return ledger.Want{}, refusal.ErrStopping
	}
	if err := s.Requests.Charge(caller); err != nil {
		return ledger.Want{}, err
	}
	who, err := s.worker(ctx, caller)
	if err != nil {
		return ledger.Want{}, err
	}
	want := ledger.Want{Principal: who.ID, Topology: req.Topology, Task: req.Task}
	return want, s.checkWant(ctx, want)
}

// worker identifies a caller by the latest authority, and refuses one that a freeze names.
func (s *Service) worker(ctx context.Context, caller authority.Actor) (access.Caller, error) {
	if err := s.Authority.Sync(ctx); err != nil {
		return access.Caller{}, err
	}
	who, err := s.Authority.StillSignedIn(caller)
	if err != nil {
		return who, err
	}
	return who, access.Forbid(who.CannotSend())
}

// errNotWanted says that a run disagrees with a row of the index.
var errNotWanted = errors.New("the run has no such work")

// take returns nil if no task is ready.
func (s *Service) take(ctx context.Context, want ledger.Want, length time.Duration) (*Claim, error) {
	for range maxMisses {
		lease, until, err := s.Store.LeaseOldest(ctx, want, exchange.NewNonce(), length)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		claim, err := s.gather(ctx, want, lease)
		if err == nil {
			claim.LeasedUntil = until
			return claim, nil
		}
		if errors.Is(err, errNotWanted) || errors.Is(err, ledger.ErrErased) {
			err = s.Exchange.Reindex(ctx, lease.Run)
		}
		// Whatever went wrong, the lease keeps the row out of the next claim's way.
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return nil, runs.Explain(lease.Run, err)
		}
	}
	return nil, refusal.New(refusal.Unavailable, refusal.Contended, "the ready tasks kept changing; call again")
}

func (s *Service) gather(ctx context.Context, want ledger.Want, lease ledger.Lease) (*Claim, error) {
	claim := &Claim{Run: lease.Run, Topology: want.Topology, Lease: exchange.LeaseID(lease)}
	err := s.Exchange.Read(ctx, want.Principal, lease.Run, func(h *exchange.Held) (err error) {
		work, ready := h.Work(lease.Turn)
		if !ready || !satisfies(h.Run, work, want) {
			return errNotWanted
		}
		claim.Subject = h.Subject
		claim.Place = work.Place
		claim.Inputs, err = h.Gather(want.Principal, work.Place, h.Now)
		return err
	})
	return claim, err
}
