package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// patience is the flags that say how long a command stays with a batch.
type patience struct {
	wait   span
	follow bool
}

// carryOut has execute start a batch, and shows its progress until it rests or patience ends.
func (s *session) carryOut(ctx context.Context, p patience, execute func(client.ExecuteOption) (*client.Batch, error)) (*client.Batch, error) {
	leaveAt := time.Now().Add(time.Duration(p.wait))
	// The first answer must come soon, since there is no progress to show without the batch's id.
	batch, outcome := execute(client.WaitUpTo(min(time.Duration(p.wait), time.Second)))
	if batch == nil || client.BatchFinal(batch) {
		return batch, outcome
	}
	progress := newBatchProgress(s, batch)
	defer progress.clear()
	stay := func(b *client.Batch) bool {
		if !p.follow && (b.GetResting() || time.Now().After(leaveAt)) {
			return false
		}
		progress.show(b)
		return true
	}
	if !stay(batch) {
		return batch, outcome
	}
	latest, outcome := s.FollowBatch(ctx, batch.GetId(), stay)
	return cmp.Or(latest, batch), outcome
}

// logProgressEvery spaces the lines that stand in for a bar, so that a long batch does not flood a log.
const logProgressEvery = 10 * time.Second

// batchProgress draws a bar on a terminal, and elsewhere writes a line now and then.
type batchProgress struct {
	aside *printer
	// bar is nil without a terminal.
	bar *progressbar.ProgressBar

	lastLine string
	lastAt   time.Time
}

func newBatchProgress(s *session, batch *client.Batch) *batchProgress {
	p := &batchProgress{aside: s.aside()}
	if stderr := s.cmd.ErrOrStderr(); isTerminal(stderr) {
		p.bar = newBar(stderr, "", int64(batch.GetSize()), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false))
	}
	return p
}

func (p *batchProgress) show(batch *client.Batch) {
	ended := client.CountMembers(batch, noEffectStates...) + client.CountMembers(batch, remitv1.State_STATE_SUCCEEDED)
	where := fmt.Sprintf("%s is %s", batch.GetId(), batchStateName(batch))
	if p.bar != nil {
		p.bar.Describe(plain(where))
		// A full bar is never drawn again, and a batch may still be undoing.
		_ = p.bar.Set(min(ended, int(batch.GetSize())-1)) // a bar that cannot be drawn is no reason to stop
		return
	}
	line := fmt.Sprintf("%s: %d of %d ended%s; waiting", where, ended, batch.GetSize(), undoneCount(batch))
	if line != p.lastLine && time.Since(p.lastAt) >= logProgressEvery {
		p.aside.linef("%s", line)
		p.lastLine = line
		p.lastAt = time.Now()
	}
}

func (p *batchProgress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // as above
	}
}
