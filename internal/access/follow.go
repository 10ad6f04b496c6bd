package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/ledger"
)

// Authority is what the authority chain says. A replica reads that chain and no table, so a token or a
// grant that somebody inserts in SQL gives nothing.

// position is a place in the authority chain.
type position struct {
	end    ledger.Tip
	reader chronicle.Reader
}

// catchUp reads what is new, unless the copy is up to date by the time that its turn comes.
func (a *Authority) catchUp(ctx context.Context, upToDate func(end ledger.Tip) bool) error {
	a.catchingUp.Lock()
	defer a.catchingUp.Unlock()
	if upToDate(a.chain.end) {
		return nil
	}
	standing, err := a.ledger.Standing(ctx)
	switch {
	case err != nil:
	case a.chain.end.Length == 0:
		err = a.readAll(ctx, standing)
	default:
		err = a.readOn(ctx, standing)
	}
	if errors.Is(err, ledger.ErrChainBroken) {
		return errors.Join(err, a.ledger.AlarmAgain(ctx, ledger.BreakTampered, err.Error()))
	}
	return err
}

// readOn applies the receipts that follow the copy. If the database has gone back in time, it reads everything.
func (a *Authority) readOn(ctx context.Context, standing ledger.Standing) error {
	var updates []authority.Update
	next, err := a.read(ctx, a.chain, standing.End, func(u authority.Update, _ time.Time) { updates = append(updates, u) })
	if errors.Is(err, ledger.ErrChainBroken) {
		return a.goBack(ctx, standing)
	}
	if err != nil {
		return err
	}
	active, err := a.bundleAt(ctx, next)
	if err != nil {
		return err
	}
	if active != a.Bundle() {
		updates = slices.Insert(updates, 0, a.chain.reader.Declare(active.Declared()))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range updates {
		a.graph.Apply(u)
	}
	a.chain = next
	a.active = Active{Version: standing.Version, Bundle: active}
	return nil
}

func (a *Authority) goBack(ctx context.Context, standing ledger.Standing) error {
	had := a.chain.end.Length
	if err := a.readAll(ctx, standing); err != nil || a.Restoring() {
		return err
	}
	return a.ledger.AlarmAgain(ctx, ledger.BreakTampered, fmt.Sprintf("the authority chain no longer begins with the %d receipts that it had, "+
		"so revocations and freezes may be lost; if the database was restored, run `remit restored`", had))
}

// pruneAfter is the least number of tokens and grants between two prunings of a graph that is being read.
const pruneAfter = 10_000

// readAll makes a new graph from the whole chain. It keeps only what still counts as it goes.
func (a *Authority) readAll(ctx context.Context, standing ledger.Standing) error {
	graph := authority.NewGraph()
	pruneAt := pruneAfter
	next, err := a.read(ctx, position{}, standing.End, func(u authority.Update, at time.Time) {
		graph.Apply(u)
		if graph.Size() > pruneAt {
			graph.PruneTokens(at)
			pruneAt = 2*graph.Size() + pruneAfter
		}
	})
	if err != nil {
		return err
	}
	active, err := a.bundleAt(ctx, next)
	if err != nil {
		return err
	}
	graph.Apply(next.reader.Declare(active.Declared()))
	graph.PruneTokens(a.ledger.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	a.graph = graph
	a.chain = next
	a.active = Active{Version: standing.Version, Bundle: active}
	return nil
}

func (a *Authority) bundleAt(ctx context.Context, p position) (*bundle.Bundle, error) {
	switch active := a.Bundle(); p.reader.Bundle {
	case active.Digest:
		return active, nil
	case "":
		return &bundle.Bundle{}, nil
	}
	return a.Bundles.GetUrgently(ctx, p.reader.Bundle)
}

// read calls apply with what each receipt up to end changes. Those changes count only if it returns nil.
func (a *Authority) read(ctx context.Context, from position, end ledger.Tip, apply func(u authority.Update, at time.Time)) (position, error) {
	stale := a.ledger.Now().Add(-authority.SubAgentGrace)
	err := a.ledger.AuthorityChain(ctx, from.end, end, func(page []ledger.Amended) (err error) {
		updates := make([]authority.Update, len(page))
		for i := range page {
			r := &page[i]
			updates[i], err = from.reader.Read(&r.Receipt, r.Beside)
			if err != nil {
				return fmt.Errorf("%w: receipt number %d: %w", ledger.ErrChainBroken, r.Seq, err)
			}
			updates[i].Delegated = current(updates[i].Delegated, r.Time, stale)
		}
		if err := a.addOldHashes(ctx, updates, stale); err != nil {
			return err
		}
		for i, u := range updates {
			apply(u, page[i].Time)
		}
		return nil
	})
	from.end = end
	return from, err
}

// current leaves out the grants that expired long ago, and gives an end to those that release 1 left without one.
func current(grants []authority.Grant, made, stale time.Time) []authority.Grant {
	grants = slices.DeleteFunc(grants, func(g authority.Grant) bool { return !g.Expires.IsZero() && !g.Expires.After(stale) })
	for i := range grants {
		grants[i].FillVouchedUntil(made)
	}
	return grants
}

// addOldHashes completes the tokens of release 1, whose receipts lack the hash of the secret. A token's
// id is a part of that hash, so its row cannot offer another.
func (a *Authority) addOldHashes(ctx context.Context, updates []authority.Update, stale time.Time) error {
	lacking := map[string]*authority.Token{}
	var wanted []string
	for _, u := range updates {
		for i := range u.Tokens {
			if t := &u.Tokens[i]; t.Hash == nil && t.Live(stale) {
				lacking[t.ID] = t
				wanted = append(wanted, t.ID)
			}
		}
	}
	if wanted == nil {
		return nil
	}
	hashes, err := a.ledger.TokenHashes(ctx, wanted)
	for id, hash := range hashes {
		if len(hash) == sha256.Size && ids.Token(hash) == id {
			lacking[id].Hash = hash
		}
	}
	return err
}
