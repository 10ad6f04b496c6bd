package batches

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// admit opens a batch for a request that changes it.
func (s *Service) admit(ctx context.Context, caller authority.Actor, id, note string) (seen Seen, leave func(), err error) {
	if err := refusal.CheckNote("note", note); err != nil {
		return seen, nil, err
	}
	leave, err = s.Requests.AdmitWithoutPlace(caller)
	if err != nil {
		return seen, nil, err
	}
	seen, err = s.Open(ctx, caller, id)
	if err != nil {
		leave()
	}
	return seen, leave, err
}

// Execute asks for the execution of all a stored batch's members.
func (s *Service) Execute(ctx context.Context, caller authority.Actor, id string) (batch.Batch, error) {
	leave, err := s.Requests.AdmitWithoutPlace(caller)
	if err != nil {
		return batch.Batch{}, err
	}
	defer leave()
	return s.requestExecution(ctx, caller, id)
}

func (s *Service) requestExecution(ctx context.Context, caller authority.Actor, id string) (batch.Batch, error) {
	seen, err := s.Open(ctx, caller, id)
	if err != nil || seen.State.Final() {
		return seen.Batch, err
	}
	who := seen.Who
	// Whoever asked before may ask again, and so learn the outcome. Each attempt is decided anyway.
	if seen.Executor == nil || !who.IsCalled(seen.Executor.ID) {
		beyond, err := s.find(ctx, &seen.Batch, nil, func(m *intent.Intent) bool {
			return !seen.Shows(m) || (m.State.Waiting() && !who.May(authority.Execute, m.Request))
		})
		if err != nil {
			return seen.Batch, err
		}
		if beyond != nil {
			return seen.Batch, refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to execute member %d", who.ID, beyond.Batch.Index+1)
		}
	}
	return s.changeAndCarry(ctx, id, func(c *batch.Change) error {
		c.Execute(s.Authority.CanonicalActor(caller))
		return nil
	})
}

// changeAndCarry also has the batch take in what its members have done, so that the answer is not behind them.
func (s *Service) changeAndCarry(ctx context.Context, id string, happen func(*batch.Change) error) (batch.Batch, error) {
	b, err := s.change(ctx, id, happen)
	if err != nil {
		return b, err
	}
	return s.refresh(ctx, b), nil
}

// refresh follows a change that has been stored, so it does not fail. At worst its answer is a little old.
func (s *Service) refresh(ctx context.Context, b batch.Batch) batch.Batch {
	next, err := s.advance(ctx, b.ID, nil)
	s.carrySoon(ctx, b.ID)
	if err != nil {
		return b
	}
	return next.Batch
}

// Cancel lets no further member of a batch start, for a party to it.
func (s *Service) Cancel(ctx context.Context, caller authority.Actor, id, note string) (batch.Batch, error) {
	seen, leave, err := s.admit(ctx, caller, id, note)
	if err != nil {
		return seen.Batch, err
	}
	defer leave()
	if !seen.isParty() {
		return seen.Batch, refusal.New(refusal.Forbidden, authority.NoGrant, "only a batch's proposer, its executor, and those they act for may cancel it")
	}
	b, err := s.change(ctx, id, func(c *batch.Change) error { return c.Cancel(s.Authority.CanonicalActor(caller), note) })
	if err != nil {
		return b, err
	}
	// Whoever holds the lease may be waiting in line for a slow target. A failure here leaves the rest to them.
	s.inBackground(func(ctx context.Context) { _, _ = s.carry(ctx, id) })
	return s.Await(ctx, b, SettleWait), nil
}

// SettleWait is how long a request that stops a batch waits to see what comes of it.
const SettleWait = 2 * time.Second

// Await returns a batch once it is at rest, or the wait is over.
func (s *Service) Await(ctx context.Context, b batch.Batch, wait time.Duration) batch.Batch {
	const firstPoll, lastPoll = 5 * time.Millisecond, 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(s.Jobs.UntilDrain(), cancel)()
	for poll := firstPoll; !b.AtRest() && background.Sleep(ctx, poll); poll = min(poll*3/2, lastPoll) {
		// The batch is stored, so an error must not be the answer. A read is not cut short, which would cost its connection.
		if latest, err := s.read(context.WithoutCancel(ctx), b.ID); err == nil {
			b = latest
		}
	}
	return b
}
