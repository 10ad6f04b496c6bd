package audit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/receipts"
)

// Scope says what to export. The zero Scope is the whole log.
type Scope struct {
	Intents []string
	// Also lists the intents that go with the batches among those.
	Also         []string
	Since, Until time.Time
	// Pick, unless nil, is given the ids of intents, and returns those to export.
	Pick func(ctx context.Context, intents []string) ([]string, error)
	// PickOthers, unless nil, is given the ids of batches and runs, and returns the chains to export for them.
	PickOthers func(ctx context.Context, chains []string) ([]string, error)
	Withheld   []receipts.Part
	// Earlier holds the sizes of checkpoints to prove consistency with.
	Earlier []int64

	// Record, unless nil, writes the export's own receipt. The export then holds that too.
	Record func(context.Context, chronicle.Export) error
	// Sign, unless nil, stands in for Log.Checkpoint.
	Sign func(context.Context) (Signed, error)

	// goesOn says that the period had not ended, so that the export runs up to its checkpoint.
	goesOn bool
}

func (s *Scope) withholds(part receipts.Part) bool { return slices.Contains(s.Withheld, part) }

// picksIntents reports whether the export is of some intents, and not of a stretch of the log.
func (s *Scope) picksIntents() bool {
	return s.Intents != nil || s.Pick != nil || s.withholds(receipts.PartAuthority)
}

// locate finds the stretch of the log that holds the scope's period. It is nil if there is none.
func (l *Log) locate(ctx context.Context, s *Scope) (*chronicle.Period, error) {
	if s.Since.IsZero() && s.Until.IsZero() {
		return nil, nil
	}
	now := l.ledger.Now()
	head, err := l.Seal(ctx)
	if err != nil {
		return nil, err
	}
	// Receipts have times in whole microseconds, and Postgres would round the ends to those.
	p := &chronicle.Period{Since: nextMicrosecond(s.Since), Until: nextMicrosecond(s.Until), Size: head.Size}
	p.From, p.To, err = l.ledger.Log().Stretch(ctx, p.Since, p.Until, head.Size)
	s.goesOn = !p.EndedBy(now)
	if s.goesOn && p.From == p.To {
		p.From = head.Size
		p.To = head.Size
	}
	return p, err
}

func nextMicrosecond(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond).UTC()
}

func (s *Scope) record(ctx context.Context, period *chronicle.Period) error {
	if s.Record == nil {
		return nil
	}
	return s.Record(ctx, chronicle.Export{Intents: len(s.Intents), Visible: s.Pick != nil, Withheld: s.Withheld, Period: period})
}

// describe fills in the header, apart from its range.
func (e *exporter) describe(head Signed) error {
	h := &e.header
	*h = receipts.Header{Version: receipts.Version, Checkpoint: head.Note, More: &receipts.More{Withheld: e.scope.Withheld}}
	for i, id := range e.scope.Intents {
		if i == 0 {
			h.Intent = id
		} else {
			h.Intents = append(h.Intents, id)
		}
	}
	for _, size := range e.scope.Earlier {
		if size <= 0 || size >= e.size {
			continue
		}
		root, rootErr := tlog.TreeHash(size, e.tree)
		path, pathErr := tlog.ProveTree(e.size, size, e.tree)
		if err := errors.Join(rootErr, pathErr); err != nil {
			return err
		}
		if proof := (receipts.Earlier{Size: size, Root: root, Path: path}); h.Earlier == nil {
			h.Earlier = &proof
		} else {
			h.AlsoEarlier = append(h.AlsoEarlier, proof)
		}
	}
	return nil
}

// plan sets the header's range, and lists the other positions that its stories need: the rest of each
// chain, and the history of authority.
func (e *exporter) plan(ctx context.Context, period *chronicle.Period) (others []int64, err error) {
	from, to := int64(0), e.size
	if period != nil {
		from, to = period.From, period.To
	}
	if e.scope.goesOn {
		to = e.size
	}
	var chains []string
	if e.scope.picksIntents() {
		chains, err = e.chosen(ctx, from, to)
	} else {
		e.header.From, e.header.To = from, to
		if period == nil {
			return nil, nil
		}
		others, err = e.tree.store.Around(ctx, from, to, e.size)
	}
	if err != nil {
		return nil, err
	}
	if !e.scope.withholds(receipts.PartAuthority) {
		chains = append(chains, receipts.AuthorityChain)
	}
	const chainsAtOnce = 1000
	for some := range slices.Chunk(chains, chainsAtOnce) {
		positions, err := e.tree.store.Positions(ctx, some, 0, e.size)
		if err != nil {
			return nil, err
		}
		others = append(others, positions...)
	}
	slices.Sort(others)
	return slices.Compact(others), nil
}

// MaxPicked bounds the intents of an export that is not of a stretch of the log.
const MaxPicked = 250_000

// ErrTooManyIntents says that more than MaxPicked intents were picked.
var ErrTooManyIntents = errors.New("too many intents for one export")

// chosen lists the chains of the scope's own intents, or of those that it picks from a stretch of the log.
func (e *exporter) chosen(ctx context.Context, from, to int64) ([]string, error) {
	if e.scope.Intents != nil {
		return e.withEvidence(ctx, slices.Concat(e.scope.Intents, e.scope.Also))
	}
	picked := map[string]bool{}
	for ; from < to; from += receipts.TileWidth - from%receipts.TileWidth {
		entries, err := e.tree.store.Entries(ctx, from, to)
		if err != nil {
			return nil, err
		}
		var fresh []string
		for _, entry := range entries {
			if !picked[entry.Chain] {
				fresh = append(fresh, entry.Chain)
			}
		}
		fresh, err = e.scope.pick(ctx, fresh)
		if err != nil {
			return nil, err
		}
		for _, id := range fresh {
			picked[id] = true
		}
		if len(picked) > MaxPicked {
			return nil, ErrTooManyIntents
		}
	}
	return slices.Collect(maps.Keys(picked)), nil
}

func (s *Scope) pick(ctx context.Context, chains []string) (picked []string, err error) {
	slices.Sort(chains)
	var others []string
	for _, chain := range slices.Compact(chains) {
		if ids.IsIntent(chain) {
			picked = append(picked, chain)
		} else if chain != receipts.AuthorityChain {
			others = append(others, chain)
		}
	}
	if s.Pick != nil {
		picked, err = s.Pick(ctx, picked)
	}
	if err != nil || s.PickOthers == nil {
		return picked, err
	}
	others, err = s.PickOthers(ctx, others)
	return append(picked, others...), err
}

// withEvidence adds the runs that intents cite. A chain verifies only whole, so the evidence comes with
// all of its run. Without the bundle or the details it could not be checked, and is left out.
func (e *exporter) withEvidence(ctx context.Context, intents []string) ([]string, error) {
	chains := slices.Clone(intents)
	if e.scope.withholds(receipts.PartAuthority) || e.scope.withholds(receipts.PartDetails) {
		return chains, nil
	}
	for _, id := range intents {
		citations, err := e.log.ledger.CitedBy(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, c := range citations {
			chains = append(chains, c.Run)
		}
	}
	return chains, nil
}
