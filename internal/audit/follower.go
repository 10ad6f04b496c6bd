package audit

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// Follower makes Verify's checks on a log as it grows, from any position on. It keeps only authority and
// the open intents, so it leaves out what needs all of history: business keys, budgets, evidence,
// prerequisites and batches.
type Follower struct {
	r    *reader
	load func(digest string) (*bundle.Bundle, error)
	// ends gives the hash of the last receipt of each open intent.
	ends map[string]string
}

// NewFollower stands before the first receipt. load gives a stored bundle.
func NewFollower(installation string, load func(digest string) (*bundle.Bundle, error)) *Follower {
	r := &reader{ctx: context.Background(), installation: installation, history: newHistory(), open: map[string]*Story{}, whole: true}
	r.history.load = load
	return &Follower{r: r, load: load, ends: map[string]string{}}
}

// Needs names the chain whose earlier receipts must be recalled before this one can be checked, if there is one.
func (f *Follower) Needs(e *receipts.Entry) (chain string) {
	switch {
	case e.Chain == receipts.AuthorityChain && e.Digest != "":
		chain = e.Link
	case e.Chain != receipts.AuthorityChain && e.Kind != receipts.KindExchange && e.Kind != receipts.KindBatch && e.Seq > 0 && afterTheEnd(e) != nil:
		chain = e.Chain
	}
	if f.r.open[chain] != nil {
		return ""
	}
	return chain
}

// RecallAuthority takes in a receipt of the authority chain from before the position at which checks begin.
func (f *Follower) RecallAuthority(e *receipts.Entry) error {
	if e.Outcome == chronicle.Restored {
		f.r.findings.Restores = append(f.r.findings.Restores, Restore{At: e.Time})
	}
	return f.r.history.apply(e)
}

// Recall takes in an intent's earlier receipts. They were checked when they were new, under the
// authority of that time, so only their order is checked now.
func (f *Follower) Recall(bodies [][]byte) {
	for _, body := range bodies {
		r, err := receipts.Parse(body)
		if err != nil {
			return
		}
		_ = f.Check(&receipts.Entry{Receipt: r, Body: body})
		if s := f.r.open[r.Chain]; s != nil && r.Bundle != "" && r.Seq <= 1 {
			// The active bundle may since have given the action another target.
			if pinned, err := f.load(r.Bundle); err == nil {
				s.Target = targetOf(pinned, s.Action)
			}
		}
	}
}

// Check says what is wrong with the next receipt, which must be the one that the log has.
func (f *Follower) Check(e *receipts.Entry) error {
	prev, isOpen := f.ends[e.Chain]
	e.AfterGap = isOpen && e.Prev != prev
	err := f.r.read(e)
	if f.r.open[e.Chain] != nil {
		f.ends[e.Chain] = receipts.Hash(e.Body)
	} else {
		delete(f.ends, e.Chain)
	}
	if e.AfterGap {
		return errors.New("it does not follow from the receipt before it in its chain")
	}
	return err
}
