package replica

import (
	"context"
	"time"

	"github.com/remit/remit/internal/refusal"
)

const (
	sealEvery    = 250 * time.Millisecond
	syncEvery    = 500 * time.Millisecond
	stalledEvery = 2 * time.Second
	pruneEvery   = 10 * time.Minute
)

// Start begins all background work, and returns.
func (r *Replica) Start() {
	r.Kernel.Start()
	r.Batches.Start()
	r.watchers.Start(r.jobs)
	r.Reconciling.Start()
	r.Erasure.Start(r.jobs)
	r.Replies.Start(r.jobs)
	r.Intents.Start(r.jobs)
	r.Planning.Start()
	r.Runs.Start()
	r.outboxes.Start()
	r.Claims.Start()
	r.effects.Start(r.jobs)
	r.notify.Start()
	r.targets.Start()
	r.Tamper.Start()
	r.witnesses.Start(r.jobs)
	r.jobs.Every(sealEvery, "sealing receipts", r.seal)
	r.jobs.Every(syncEvery, "following authority", r.Authority.Sync)
	r.jobs.Every(stalledEvery, "ending stalled transactions", r.endStalled)
	r.jobs.Every(pruneEvery, "pruning", r.prune)
}

func (r *Replica) seal(ctx context.Context) error {
	_, err := r.receipts.Seal(ctx)
	return err
}

func (r *Replica) endStalled(ctx context.Context) error {
	n, err := r.ledger.EndStalled(ctx)
	if n > 0 {
		r.jobs.Log.Warn("ended the transactions of a stalled replica", "count", n)
	}
	return err
}

func (r *Replica) prune(context.Context) error {
	r.requests.Prune()
	r.targets.Prune()
	r.Authority.Prune()
	return nil
}

// Ready says why the replica should not get requests, or returns nil.
func (r *Replica) Ready(ctx context.Context) error {
	if r.jobs.Draining() {
		return refusal.ErrStopping
	}
	if err := r.ledger.Ready(ctx); err != nil {
		return err
	}
	return r.Authority.Sync(ctx)
}

// Drain refuses new work and releases those who wait. Attempts that are out go on.
func (r *Replica) Drain() {
	r.requests.Shut()
	r.Kernel.Shut()
	r.Batches.Shut()
	r.jobs.Drain()
}

// Close drains, waits until attempts that are out have been recorded or ctx is done, and disconnects.
// Other replicas pick up whatever it abandons.
func (r *Replica) Close(ctx context.Context) {
	r.Drain()
	stop := context.AfterFunc(ctx, r.jobs.Abandon)
	defer stop()
	r.jobs.Wait()
	r.requests.Wait()
	r.Kernel.Wait()
	r.jobs.Abandon()
	r.targets.Close(ctx)
	r.outboxes.Close()
	r.Runs.Close()
	r.ledger.Close()
}

// UntilDrain is done once the replica has begun to stop.
func (r *Replica) UntilDrain() context.Context { return r.jobs.UntilDrain() }
