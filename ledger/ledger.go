package ledger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/receipts"
)

// Ledger is one replica's connection to the store.
type Ledger struct {
	*connections
	// db is the default. What it reads is durable.
	db database
	// unconfirmed does not wait for the standby to have what it read. It is for reads that only say
	// where to look next.
	unconfirmed database

	keys         *keyring.Keyring
	rowKeys      atomic.Pointer[rowmac.Keys]
	installation string
	clock        clock
	// confirmedHead is the latest head of the log that is known to be durable.
	confirmedHead atomic.Pointer[receipts.Checkpoint]

	changes batcher[*write]
	// contended says that the last batch of changes had a conflict, and lastLockTimeout is when one last
	// gave up waiting for a row. Only the batch under way touches them.
	contended       bool
	lastLockTimeout time.Time

	// storedFields says that the index of fields has something to merge.
	storedFields atomic.Bool

	// amending lets one of this replica's amendments at a time take a connection.
	amending *semaphore.Weighted
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, url string, keys *keyring.Keyring) (*Ledger, error) {
	pools, err := openConnections(ctx, url)
	if err != nil {
		return nil, err
	}
	l := &Ledger{
		connections: pools,
		db:          database{pools.general, confirmReads},
		unconfirmed: database{pools.general, confirmWrites},
		keys:        keys,
		amending:    semaphore.NewWeighted(1),
	}
	l.changes.commit = l.commitChanges
	if err := l.start(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Ledger) start(ctx context.Context) error {
	if err := checkSchema(ctx, l.general); err != nil {
		return err
	}
	if err := l.db.row(ctx, `SELECT id FROM installation`).Scan(&l.installation); err != nil {
		return while("reading the installation", err)
	}
	if _, err := l.AuthorityVersion(ctx); err != nil {
		return err
	}
	return l.takeOverKeys(ctx)
}

// Close finishes the commit that is under way, refuses the rest, and disconnects.
func (l *Ledger) Close() { l.close() }

// stuckAfter is how long a batch may be under way on a replica that counts as ready.
const stuckAfter = 10 * time.Second

// Ready says why the ledger could not give a durable answer now, or returns nil.
func (l *Ledger) Ready(ctx context.Context) error {
	if l.changes.busyFor() > stuckAfter {
		return unavailable(errors.New("a commit has had no answer"))
	}
	return database{l.authority, confirmReads}.send(ctx, &pgx.Batch{})
}

// Installation is the id that all replicas of this store share.
func (l *Ledger) Installation() string { return l.installation }

// nullable turns the zero time into NULL.
func nullable(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
