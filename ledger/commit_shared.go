package ledger

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A batch is cut off at this many writes, or once it holds this many bytes.
const (
	maxBatch      = 512
	maxBatchBytes = 16 << 20
)

// batcher lets writes share a transaction. The caller that has waited longest commits for all who
// wait. Nobody sleeps, so batches grow just as much as the load does.
type batcher[Write any] struct {
	// commit is never called twice at once. It gives each write its outcome.
	commit func([]Write) []error

	mu sync.Mutex
	// queue begins with the batch that is being committed.
	queue []*ticket[Write]
	began time.Time
}

type ticket[Write any] struct {
	write Write
	size  int
	// answer gets errYourTurn when this caller is to commit the next batch, and then the write's outcome.
	answer chan error
}

var (
	errYourTurn = errors.New("it is first in the queue")
	errBug      = errors.New("its batch met a bug")
)

func (b *batcher[Write]) submit(write Write, size int) error {
	t := &ticket[Write]{write: write, size: size, answer: make(chan error, 1)}
	b.mu.Lock()
	b.queue = append(b.queue, t)
	first := len(b.queue) == 1
	b.mu.Unlock()
	if !first {
		if err := <-t.answer; !errors.Is(err, errYourTurn) {
			return err
		}
	}
	b.commitNext()
	if !first {
		// Under load the next batch is waiting. Yield to it, or the goroutines that this caller goes on
		// to wake would run first.
		runtime.Gosched()
	}
	return <-t.answer
}

func (b *batcher[Write]) commitNext() {
	var writes []Write
	b.mu.Lock()
	b.began = time.Now()
	for size := 0; len(writes) < min(len(b.queue), maxBatch) && size < maxBatchBytes; {
		next := b.queue[len(writes)]
		writes = append(writes, next.write)
		size = size + next.size
	}
	b.mu.Unlock()
	// A panic must not leave the others waiting.
	outcomes := slices.Repeat([]error{unavailable(errBug)}, len(writes))
	defer func() { b.finish(outcomes) }()
	outcomes = b.commit(writes)
}

func (b *batcher[Write]) finish(outcomes []error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.began = time.Time{}
	for i, outcome := range outcomes {
		b.queue[i].answer <- outcome
	}
	// The goroutine that is woken last runs first, so the next batch does not wait for this one's callers.
	b.queue = slices.Delete(b.queue, 0, len(outcomes))
	if len(b.queue) > 0 {
		b.queue[0].answer <- errYourTurn
	}
}

// busyFor is how long the batch that is being committed has taken so far.
func (b *batcher[Write]) busyFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.began.IsZero() {
		return 0
	}
	return time.Since(b.began)
}
