package audit

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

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
