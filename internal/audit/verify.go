package audit

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Check says how to verify an export.
type Check struct {
	Keys receipts.Keys
	// Kept is a checkpoint that the log must extend. It may be nil.
	Kept *receipts.Checkpoint
	// Decisions evaluates each decision's policy again.
	Decisions bool
	// Each, unless nil, gets each intent's story when it ends, and the open ones last. They count only
	// if Verify then returns nil.
	Each func(*Story)
	// AtEnd, unless nil, gets authority as the export leaves it, if that has a bundle.
	AtEnd func(*authority.Graph)
}

// Findings are what an export has proved.
type Findings struct {
	receipts.Report
	Intents, Attempts, Approvals int64
	// Open counts the intents that are not final. Recovered counts those whose attempt a restore lost,
	// so that the log cannot show its authority.
	Open, Recovered int64
	// Replayed counts the decisions that were evaluated again, and NotReplayed those whose input was erased.
	Replayed, NotReplayed int64
	// Evidenced counts the intents whose action demands evidence, which is not checked against its run.
	Evidenced int64
	// AfterLapse counts the attempts that were decided without groups that their proposer or executor had claimed.
	AfterLapse int64
	Restores   []Restore
	ByOwner    []OwnerChange
	// UncheckedChanges counts the bundles and tokens whose approving intent is not in this part of the log.
	UncheckedChanges int64
}

// reader follows the stories in an export.
type reader struct {
	Check
	ctx      context.Context
	findings Findings
	history  history
	open     map[string]*Story
	// seen counts the receipts so far.
	seen int64
}

// Verify checks an export's proofs, and then the story that its receipts tell. If anything is wrong
// with either, the error is a *receipts.Failure.
func Verify(ctx context.Context, export io.Reader, check Check) (_ Findings, err error) {
	r := &reader{Check: check, ctx: ctx, history: newHistory(), open: map[string]*Story{}}
	r.findings.Report, err = receipts.Verifier{Keys: check.Keys, Kept: check.Kept, Each: r.read}.Verify(export)
	if ctx.Err() != nil {
		return Findings{}, ctx.Err()
	} else if err != nil {
		return Findings{}, err
	}
	if r.AtEnd != nil && r.history.files != nil {
		if _, err := r.history.bundle(); err != nil {
			return Findings{}, err
		}
		r.AtEnd(r.history.graph)
	}
	r.findings.Open = int64(len(r.open))
	for _, s := range slices.SortedFunc(maps.Values(r.open), func(a, b *Story) int { return int(a.Position - b.Position) }) {
		r.conclude(s)
	}
	return r.findings, nil
}

func (r *reader) read(e *receipts.Entry) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	r.seen++
	s := r.open[e.Chain]
	switch {
	case e.Chain == receipts.AuthorityChain:
		return r.amendment(e)
	case s == nil && e.Kind == receipts.KindExchange:
		return nil
	case s == nil && e.Seq > 0:
		return afterTheEnd(e)
	case s == nil:
		var err error
		s, err = r.begin(e)
		if err != nil {
			return err
		}
		r.open[e.Chain] = s
	}
	if err := r.step(s, e); err != nil || !s.State.Final() {
		return err
	}
	r.conclude(s)
	return nil
}

func (r *reader) conclude(s *Story) {
	delete(r.open, s.ID)
	s.Recovered = s.Recovered && s.Attempts == 0 && s.mayHaveActed()
	if s.Recovered {
		r.findings.Recovered++
	}
	if r.Each != nil {
		r.Each(s)
	}
}
