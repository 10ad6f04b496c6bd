package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// ErrForeignHead says that none of this replica's keys made the MAC on the head of the log.
var ErrForeignHead = errors.New("the log is not kept under any key in this key file: use the same file as the other replicas, " +
	"and keep the old key in it while you rotate; if the file is right, the log's head was altered in the database")

// storedHead is the row of log_head.
type storedHead struct{ text, mac []byte }

func (m *storedHead) scan(row pgx.Row) error { return row.Scan(&m.text, &m.mac) }

func (l *Ledger) firstOrigin() string { return "remit/" + l.installation }

func (l *Ledger) verifyHead(m storedHead) (receipts.Checkpoint, error) {
	if len(m.text) == 0 {
		return receipts.EmptyLog(l.firstOrigin()), nil
	}
	if !l.keys.VerifyMAC(m.text, m.mac) {
		return receipts.Checkpoint{}, ErrForeignHead
	}
	return receipts.ParseCheckpoint(string(m.text))
}

// LogHead reads the head of the log, and says whether receipts wait to be sealed.
func (l *Ledger) LogHead(ctx context.Context) (head receipts.Checkpoint, waiting bool, err error) {
	// Replicas ask several times a second, and a head that was durable before still is.
	head, waiting, err = l.readHead(ctx, l.unconfirmed)
	if confirmed := l.confirmedHead.Load(); err != nil || (confirmed != nil && head == *confirmed) {
		return head, waiting, err
	}
	head, waiting, err = l.readHead(ctx, l.db)
	if err == nil {
		l.confirmedHead.Store(new(head))
	}
	return head, waiting, err
}

func (l *Ledger) readHead(ctx context.Context, db database) (head receipts.Checkpoint, waiting bool, err error) {
	var m storedHead
	err = db.row(ctx, `SELECT head, mac, (SELECT min(first_id) FROM unsealed) IS NOT NULL FROM log_head`).Scan(&m.text, &m.mac, &waiting)
	if err != nil {
		return head, false, while("reading the log's head", err)
	}
	head, err = l.verifyHead(m)
	return head, waiting, err
}

// lockHead keeps every other sequencer out until tx ends.
func (l *Ledger) lockHead(ctx context.Context, tx transaction) (receipts.Checkpoint, error) {
	var m storedHead
	b := &pgx.Batch{}
	b.Queue(`SELECT head, mac FROM log_head WHERE only_row FOR NO KEY UPDATE`).QueryRow(m.scan)
	if err := tx.send(ctx, b); err != nil {
		return receipts.Checkpoint{}, while("locking the log's head", err)
	}
	return l.verifyHead(m)
}

func (l *Ledger) queueHead(b *pgx.Batch, head receipts.Checkpoint) {
	text := []byte(head.Text())
	b.Queue(`UPDATE log_head SET head = $1, mac = $2 WHERE only_row`, text, l.keys.MAC(text))
}

// newOrigin lets the same leaves go on under an origin that sorts after every earlier one.
func (l *Ledger) newOrigin(ctx context.Context, tx transaction, b *pgx.Batch, now time.Time) error {
	head, err := l.lockHead(ctx, tx)
	head.Origin = l.firstOrigin() + "/" + now.UTC().Format("20060102T150405.000000Z")
	l.queueHead(b, head)
	return err
}
