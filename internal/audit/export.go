package audit

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Chunk is the next piece of an export.
type Chunk struct {
	Data []byte
	// Done counts the receipts so far, of about Total.
	Done, Total int64
}

const chunkBytes = 512 << 10

// exporter writes one export. It holds no transaction open, so a slow reader costs the database nothing.
type exporter struct {
	log   *Log
	scope Scope
	tree  *tree
	send  func(Chunk) error
	Chunk

	header receipts.Header
	// size is that of the checkpoint that proofs lead to, and proved the end of the latest proof.
	size, proved int64
	// overtaken holds the chains that were erased after the checkpoint and before they were read.
	overtaken map[string]bool
	// changes holds the intents in the export that ask to change the bundle or to make a token.
	changes []string
}

// Export sends a file that receipts.Verifier can check. It writes what the database holds, right or
// wrong, so that the verifier can name each bad receipt.
func (l *Log) Export(ctx context.Context, scope Scope, send func(Chunk) error) error {
	if scope.Sign == nil {
		scope.Sign = l.Checkpoint
	}
	period, err := l.locate(ctx, &scope)
	if err != nil {
		return err
	}
	if err := scope.record(ctx, period); err != nil {
		return err
	}
	head, err := scope.Sign(ctx)
	if err != nil {
		return err
	}
	e := &exporter{log: l, scope: scope, tree: newTree(ctx, l.ledger.Log()), send: send, size: head.Size, overtaken: map[string]bool{}}
	if err := e.describe(head); err != nil {
		return err
	}
	others, err := e.plan(ctx, period)
	if err != nil {
		return err
	}
	return e.write(ctx, others, head.Origin)
}

func (e *exporter) write(ctx context.Context, others []int64, origin string) error {
	from := e.header.From
	to := e.header.To
	others = slices.DeleteFunc(others, func(position int64) bool { return position >= from && position < to })
	split, _ := slices.BinarySearch(others, from)
	e.Total = to - from + int64(len(others))
	e.Data = receipts.Line{Export: &e.header}.Append(nil)
	if err := e.scattered(ctx, others[:split]); err != nil {
		return err
	}
	if err := e.stretch(ctx, from, to); err != nil {
		return err
	}
	if err := e.scattered(ctx, others[split:]); err != nil {
		return err
	}
	return e.finish(ctx, origin)
}

// scattered writes the receipts at these positions, reading each run of neighbours at once.
func (e *exporter) scattered(ctx context.Context, positions []int64) error {
	for len(positions) > 0 {
		n := 1
		for n < len(positions) && positions[n] == positions[0]+int64(n) {
			n++
		}
		if err := e.stretch(ctx, positions[0], positions[0]+int64(n)); err != nil {
			return err
		}
		positions = positions[n:]
	}
	return nil
}

func (e *exporter) stretch(ctx context.Context, from, to int64) error {
	for from < to {
		batch, err := e.tree.store.Range(ctx, from, to)
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			from += receipts.TileWidth - from%receipts.TileWidth
			continue
		}
		if err := e.noteErasures(ctx, batch); err != nil {
			return err
		}
		for _, r := range batch {
			if err := e.receipt(ctx, r); err != nil {
				return err
			}
		}
		from = batch[len(batch)-1].Position + 1
	}
	return nil
}

var builtInAction = []byte(`"action":"` + authority.BuiltInPrefix)

func (e *exporter) receipt(ctx context.Context, r ledger.Receipt) error {
	if r.Position >= e.proved {
		if err := e.prove(r.Position); err != nil {
			return err
		}
	}
	if err := e.bundle(ctx, r); err != nil {
		return err
	}
	if r.Seq == 0 && bytes.Contains(r.Body, builtInAction) {
		e.changes = append(e.changes, r.Chain)
	}
	if receipts.WithholdsDetails(e.scope.Withheld, r.Chain) {
		r.Detail = nil
	}
	e.Data = receipts.AppendReceipt(e.Data, r.Position, r.Body, r.Detail)
	e.Done++
	return e.flush(chunkBytes)
}

// prove covers the position's whole tile if the header's range reaches into that, and else the position alone.
func (e *exporter) prove(position int64) error {
	e.tree.forget()
	from := position
	n := int64(1)
	if tile := position - position%receipts.TileWidth; tile >= e.proved && tile < e.header.To && tile+receipts.TileWidth > e.header.From {
		from = tile
		n = min(receipts.TileWidth, e.size-tile)
	}
	proof, err := e.tree.prove(from, n, e.size)
	if err != nil {
		return err
	}
	e.Data = receipts.Line{Proof: proof}.Append(e.Data)
	e.proved = from + n
	return nil
}

// bundle writes the files of the bundle that r applies, if it applies one and they are there.
func (e *exporter) bundle(ctx context.Context, r ledger.Receipt) error {
	if r.Chain != receipts.AuthorityChain {
		return nil
	}
	// A receipt that cannot be read has no outcome. The verifier will name it.
	parsed, _ := receipts.Parse(r.Body)
	if parsed.Outcome != receipts.OutcomeBundleApplied {
		return nil
	}
	files, err := e.log.ledger.BundleFiles(ctx, parsed.Subject)
	if err == nil {
		e.Data = receipts.Line{Bundle: files}.Append(e.Data)
	} else if !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	return nil
}

func (e *exporter) noteErasures(ctx context.Context, batch []ledger.Receipt) error {
	var erased []string
	for _, r := range batch {
		if r.Detail == nil && bytes.Contains(r.Body, []byte(`,"detail":"`)) && !receipts.WithholdsDetails(e.scope.Withheld, r.Chain) {
			erased = append(erased, r.Chain)
		}
	}
	if erased == nil {
		return nil
	}
	chains, err := e.tree.store.Outgrown(ctx, slices.Compact(erased), e.size)
	for _, chain := range chains {
		e.overtaken[chain] = true
	}
	return err
}

// finish adds the receipts of the erasures that overtook the export, under a later checkpoint.
func (e *exporter) finish(ctx context.Context, origin string) error {
	const mostRounds = 8
	for round := 0; len(e.overtaken) > 0; round++ {
		head, err := e.scope.Sign(ctx)
		if err != nil {
			return err
		}
		if head.Origin != origin || round == mostRounds {
			return errors.New("a restore or a stream of erasures overtook the export; export again")
		}
		if err := e.later(ctx, head); err != nil {
			return err
		}
	}
	e.Data = receipts.Line{End: &receipts.End{Receipts: e.Done}}.Append(e.Data)
	return e.flush(1)
}

// later goes on with the overtaken chains up to head. Their decisions need the authority chain, and its
// changes need the approvals of the intents that made them. Those intents go on in every round, since
// positions only rise and a chain that was left behind once could never catch up.
func (e *exporter) later(ctx context.Context, head Signed) error {
	chains := slices.Collect(maps.Keys(e.overtaken))
	clear(e.overtaken)
	if !e.scope.withholds(receipts.PartAuthority) {
		newChanges, err := e.changesBegunSince(ctx, head)
		if err != nil {
			return err
		}
		chains = slices.Concat(chains, []string{receipts.AuthorityChain}, e.changes, newChanges)
	}
	positions, err := e.tree.store.Positions(ctx, chains, e.size, head.Size)
	if err != nil || len(positions) == 0 {
		return err
	}
	e.tree = newTree(ctx, e.tree.store)
	path, err := tlog.ProveTree(head.Size, e.size, e.tree)
	if err != nil {
		return err
	}
	e.Data = receipts.Line{Later: &receipts.Later{Checkpoint: head.Note, Path: path}}.Append(e.Data)
	e.size, e.proved = head.Size, e.size
	return e.scattered(ctx, positions)
}

// changesBegunSince lists the intents that both began and changed authority between the export's checkpoint
// and head. One that began earlier and was left out stays out, and the verifier counts it as unchecked.
func (e *exporter) changesBegunSince(ctx context.Context, head Signed) (chains []string, err error) {
	store := e.tree.store
	positions, err := store.Positions(ctx, []string{receipts.AuthorityChain}, e.size, head.Size)
	if err != nil {
		return nil, err
	}
	for _, position := range positions {
		found, err := store.Range(ctx, position, position+1)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			// A receipt that cannot be read has no link. The verifier will name it.
			parsed, _ := receipts.Parse(r.Body)
			if parsed.Link == "" || parsed.Digest == "" {
				continue
			}
			earlier, err := store.Positions(ctx, []string{parsed.Link}, 0, e.size)
			if err != nil {
				return nil, err
			}
			if len(earlier) == 0 {
				chains = append(chains, parsed.Link)
			}
		}
	}
	return chains, nil
}

// flush sends while at least so many bytes wait.
func (e *exporter) flush(least int) error {
	for len(e.Data) >= least {
		n := min(len(e.Data), chunkBytes)
		if err := e.send(Chunk{Data: e.Data[:n], Done: e.Done, Total: max(e.Total, e.Done)}); err != nil {
			return err
		}
		// The receiver may keep what it was sent.
		e.Data = e.Data[n:]
		if len(e.Data) < chunkBytes {
			e.Data = slices.Grow(e.Data, chunkBytes+chunkBytes/8)
		}
	}
	return nil
}
