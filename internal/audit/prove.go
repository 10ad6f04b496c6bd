package audit

import (
	"context"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Signed is a head of the log with its signatures.
type Signed struct {
	receipts.Checkpoint
	Note string
}

// Checkpoint seals what waits and signs the head. A head is signed only once it is durable, so a
// transaction that fails leaves no signature over a tree that never was.
func (l *Log) Checkpoint(ctx context.Context) (Signed, error) {
	head, err := l.Seal(ctx)
	if err != nil {
		return Signed{}, err
	}
	note, err := l.keys.Sign(head.Text())
	return Signed{Checkpoint: head, Note: note}, err
}

// Inclusion proves that the receipt at a position is among the first size, which must be sealed.
func (l *Log) Inclusion(ctx context.Context, position, size int64) ([]tlog.Hash, error) {
	return tlog.ProveRecord(size, position, newTree(ctx, l.ledger.Log()))
}

// Consistency proves that the first size receipts, which must be sealed, begin with the first earlier.
func (l *Log) Consistency(ctx context.Context, earlier, size int64) ([]tlog.Hash, error) {
	if earlier == 0 {
		return nil, nil
	}
	return tlog.ProveTree(size, earlier, newTree(ctx, l.ledger.Log()))
}

// Tiles proves the hashes of receipts against a head, from tables that it does not trust.
type Tiles struct {
	tree *tree
	head receipts.Checkpoint
}

// NewTiles reads through store, for as long as ctx lasts.
func NewTiles(ctx context.Context, store ledger.LogReader, head receipts.Checkpoint) Tiles {
	return Tiles{newTree(ctx, store), head}
}

// Leaves gives the hashes of the tile that starts at a position, or a *Damaged if they do not lead to the head.
func (t Tiles) Leaves(first int64) ([]tlog.Hash, error) {
	t.tree.forget()
	n := min(receipts.TileWidth, t.head.Size-first)
	proof, err := t.tree.prove(first, n, t.head.Size)
	if err != nil {
		return nil, err
	}
	tiles := (t.head.Size + receipts.TileWidth - 1) / receipts.TileWidth
	if tlog.CheckRecord(proof.Path, tiles, t.head.Root, first/receipts.TileWidth, receipts.Root(proof.Leaves)) != nil {
		return nil, damaged("the hashes from position %d do not lead to its head", first)
	}
	return proof.Leaves, nil
}

// prove covers one leaf, or the n of a whole tile.
func (t *tree) prove(from, n, size int64) (*receipts.Proof, error) {
	path, err := tlog.ProveRecord(size, from, t)
	if err != nil {
		return nil, err
	}
	leaves, err := t.leaves(from, n)
	if err != nil {
		return nil, err
	}
	// The path of a tile is that of its first leaf, without the steps inside the tile.
	return &receipts.Proof{From: from, Leaves: leaves, Path: path[bits.Len64(uint64(n-1)):]}, nil
}
