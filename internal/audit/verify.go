package audit

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// Check says how to verify an export.
type Check struct {
	Keys receipts.Keys
	// Kept are checkpoints that the log must extend, and Witnesses those who must have cosigned it.
	Kept      []receipts.Checkpoint
	Witnesses []receipts.Witness
	// Decisions evaluates each decision's policy again, and works out each business key again.
	Decisions bool
	// Each, unless nil, gets each intent's story when it ends, and the open ones last. They count only
	// if Verify then returns nil.
	Each func(*Story)
	// AtEnd, unless nil, gets authority as the export leaves it, if that has a bundle.
	AtEnd func(*authority.Graph, *bundle.Bundle)
	// Then, unless nil, gets authority as it stood at the time At, if the export shows a bundle by then.
	Then func(*authority.Graph, *bundle.Bundle)
	At   time.Time
}

// Findings are what an export has proved, and what is wrong with it.
type Findings struct {
	receipts.Report
	Faults
	// Lost counts the receipts from From up to To that are missing or altered, even if that is acknowledged.
	Lost     int64
	Withheld []receipts.Part
	// Cosigned says when each of the check's witnesses cosigned.
	Cosigned []time.Time
	// Period is set if the log itself says that this part holds all the receipts of some time.
	Period *chronicle.Period
	// AuthorityUntil is the time of the last receipt of the authority chain. The chain is whole up to there.
	AuthorityUntil time.Time

	Intents, Attempts, Approvals int64
	// Batches counts those whose order and outcome were checked against their members.
	Batches int64
	// Signed counts the approvals whose signature was checked.
	Signed int64
	// Open counts the intents that are not final. Recovered counts those whose attempt a restore lost,
	// so that the log cannot show its authority.
	Open, Recovered int64
	// Replayed counts the decisions that were evaluated again, and NotReplayed those whose input is not there.
	Replayed, NotReplayed int64
	// Unjudged counts the attempts whose authority could not be checked, for want of the bundle.
	Unjudged int64
	// Unrecorded counts the attempts that name no credential, business key or charge, as those of release 1 do not.
	Unrecorded int64
	// Evidence counts the attempts whose evidence was checked against its run, and UncheckedEvidence
	// those whose run or params the export lacks.
	Evidence, UncheckedEvidence int64
	// AfterLapse counts the attempts that were decided without groups that their proposer or executor had claimed.
	AfterLapse int64
	Restores   []Restore
	ByOwner    []OwnerChange
	// Adopted lists when rows from release 1 were given MACs.
	Adopted []time.Time
	// Tampered lists when the server found that somebody had written to its database.
	Tampered []time.Time
	// UncheckedChanges counts the changes of authority whose approving intent is not in this part of the log.
	UncheckedChanges int64
}

// reader follows the stories in a log.
type reader struct {
	Check
	ctx          context.Context
	installation string
	findings     Findings
	history      history
	open         map[string]*Story
	// whole says that no receipt before the present one has been left out.
	whole bool
	// These grow with the log, so a server's Follower does without them.
	books   *books
	runs    *runs
	batches map[string]*batchStory
	periods *periods
}

// Verify checks an export's proofs, and then the story that its receipts tell. It goes on past a bad
// receipt. If a fault has not been acknowledged, the error is the first such, as a *receipts.Failure,
// and the findings list them all.
func Verify(ctx context.Context, export io.Reader, check Check) (Findings, error) {
	r := &reader{Check: check, ctx: ctx, history: newHistory(), open: map[string]*Story{}, books: newBooks(), runs: newRuns(), batches: map[string]*batchStory{}, periods: &periods{}}
	report, err := receipts.Verifier{
		Keys: check.Keys, AlsoKept: check.Kept, Witnesses: check.Witnesses, Began: r.beginExport, Each: r.read, Found: r.findings.add,
	}.Verify(untilDone{ctx, export})
	if ctx.Err() != nil {
		return Findings{}, ctx.Err()
	}
	if fatal, ok := errors.AsType[*receipts.Failure](err); ok {
		r.findings.stop(fatal)
		return Findings{Faults: r.findings.Faults}, r.findings.Found[0]
	} else if err != nil {
		return Findings{}, err
	}
	r.findings.Report = report
	r.endExport()
	if len(r.findings.Found) > 0 {
		return r.findings, r.findings.Found[0]
	}
	return r.findings, nil
}

// untilDone ends a long verification when its caller gives up.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(buffer []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(buffer)
}

func (r *reader) beginExport(claims receipts.Opening) {
	r.findings.Report = claims.Report
	r.findings.Withheld = claims.Withheld
	r.findings.Cosigned = claims.Cosigned
	r.findings.Lost = claims.To - claims.From
	r.installation = claims.Checkpoint.Installation()
	r.whole = claims.Complete
	r.history.withheld = slices.Contains(claims.Withheld, receipts.PartAuthority)
}

func (r *reader) endExport() {
	r.showAuthority(r.Then)
	r.showAuthority(r.AtEnd)
	r.findings.Open = int64(len(r.open))
	for _, s := range slices.SortedFunc(maps.Values(r.open), func(a, b *Story) int { return int(a.Position - b.Position) }) {
		r.conclude(s)
	}
	r.findings.settle()
}

func (r *reader) showAuthority(show func(*authority.Graph, *bundle.Bundle)) {
	if show == nil {
		return
	}
	if active, err := r.history.bundle(); err == nil {
		show(r.history.graph, active)
	}
}

func (r *reader) read(e *receipts.Entry) error {
	if e.Position >= r.findings.From && e.Position < r.findings.To {
		r.findings.Lost--
	}
	if r.periods != nil && r.findings.Complete {
		r.periods.note(e)
		// Past the checkpoint, the export has only some chains.
		r.whole = e.Position < r.findings.To
	}
	s := r.open[e.Chain]
	switch {
	case e.Chain == receipts.AuthorityChain:
		return r.amendment(e)
	case s == nil && e.Kind == receipts.KindBatch:
		return r.batchStep(e)
	case s == nil && e.Kind == receipts.KindExchange:
		r.runs.follow(e, &r.history)
		return nil
	case s == nil && e.Seq > 0 && !e.AfterGap:
		return errors.Join(afterTheEnd(e), r.books.take(e), r.followUndo(e))
	}
	var err error
	if s == nil {
		s, err = r.begin(e)
		r.open[e.Chain] = s
	}
	s.AfterGap = s.AfterGap || e.AfterGap
	err = errors.Join(err, r.step(s, e))
	s.Faulty = s.Faulty || s.AfterGap || err != nil
	if s.State.Final() {
		r.conclude(s)
	}
	if s.AfterGap {
		return nil // the gap has been reported, and whatever seems wrong after it may be only that
	}
	return err
}

func (r *reader) conclude(s *Story) {
	delete(r.open, s.ID)
	s.Recovered = s.Recovered && s.Attempts == 0 && s.mayHaveActed()
	if s.Recovered {
		r.findings.Recovered++
	}
	r.books.end(s)
	if r.Each != nil {
		r.Each(s)
	}
}
