package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/rowmac"
)

// The ways in which a database can fail to fit the key file.
var (
	ErrNotAdopted = errors.New("the key file says that this database requires MACs on its rows, and the database says that it is from release 1; " +
		"if you have restored a backup from before `remit adopt`, run that again; otherwise somebody has altered the database")
	ErrForeignRowKey = errors.New("the database's row key is not sealed under any key in this key file: use the same file as the other replicas; " +
		"if the file is right, the table installation was altered")
)

// installationRow is the one row of the table installation. Its MAC vouches for the end of the authority
// chain, which the last receipt's own cannot do once the key that made it is retired.
type installationRow struct {
	version, epoch int64
	end            Tip
	keyVersion     int64
	rowKeys, mac   []byte
}

const selectInstallation = `SELECT version, epoch, receipts, head, key_version, row_keys, mac FROM installation`

func (r *installationRow) scan(row pgx.Row) error {
	return row.Scan(&r.version, &r.epoch, &r.end.Length, &r.end.Hash, &r.keyVersion, &r.rowKeys, &r.mac)
}

func (r *installationRow) digest() rowmac.Digest {
	return rowmac.Of("installation").Int(r.version).Int(r.epoch).Int(r.end.Length).Text(r.end.Hash).Int(r.keyVersion).Bytes(r.rowKeys).Digest()
}

func (r *installationRow) queueUpdate(b *pgx.Batch) {
	b.Queue(`UPDATE installation SET version = $1, epoch = $2, receipts = $3, head = $4, key_version = $5, row_keys = $6, mac = $7`,
		r.version, r.epoch, r.end.Length, r.end.Hash, r.keyVersion, r.rowKeys, r.mac)
}

func (l *Ledger) rowKeyPurpose() string { return "row keys of " + l.installation }

// putRowKeys seals the keys into the row, under the first key of this replica's file.
func (l *Ledger) putRowKeys(r *installationRow, keys *rowmac.Keys) {
	encoded, _ := json.Marshal(keys) // numbers and bytes
	r.rowKeys = l.keys.Seal(l.rowKeyPurpose(), encoded)
	r.keyVersion = keys.Version
}

func (l *Ledger) unsealRowKeys(r *installationRow) (*rowmac.Keys, error) {
	encoded, ours := l.keys.Unseal(l.rowKeyPurpose(), r.rowKeys)
	if !ours {
		return nil, ErrForeignRowKey
	}
	keys := &rowmac.Keys{}
	return keys, json.Unmarshal(encoded, keys)
}

// learnRowKeys takes the row's keys if they are later than this replica's, and never goes back to earlier ones.
func (l *Ledger) learnRowKeys(r *installationRow) *rowmac.Keys {
	for {
		own := l.rowKeys.Load()
		if r.keyVersion <= own.Version {
			return own
		}
		stored, err := l.unsealRowKeys(r)
		if err != nil || stored.Version <= own.Version {
			return own
		}
		l.rowKeys.CompareAndSwap(own, stored)
	}
}

// catchUpRowKeys is for a write that has found the row key changed.
func (l *Ledger) catchUpRowKeys(ctx context.Context) error {
	var r installationRow
	if err := r.scan(database{l.authority, confirmReads}.row(ctx, selectInstallation)); err != nil {
		return while("reading the row key", err)
	}
	if l.learnRowKeys(&r).Version < r.keyVersion {
		return unavailable(ErrForeignRowKey)
	}
	return nil
}

// RequiresMACs is false of a database from release 1 that has not been adopted.
func (l *Ledger) RequiresMACs() bool { return l.rowKeys.Load().Required }

// takeOverKeys puts the row key and the log's head under the key that this replica writes with. From then
// on a replica that lacks that key cannot seal, so it never takes this one's receipts for forgeries.
func (l *Ledger) takeOverKeys(ctx context.Context) error {
	const doing = "opening the ledger"
	return inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) error {
		var r installationRow
		b := &pgx.Batch{}
		b.Queue(selectInstallation + ` FOR NO KEY UPDATE`).QueryRow(r.scan)
		if err := tx.send(ctx, b); err != nil {
			return while(doing, err)
		}
		head, err := l.lockHead(ctx, tx)
		if err != nil {
			return err
		}
		b = &pgx.Batch{}
		l.queueHead(b, head)
		keys, err := l.queueRowKeys(b, r, head.Size == 0 && r.end.Length == 0)
		if err != nil {
			return err
		}
		l.rowKeys.Store(keys)
		return while(doing, tx.send(ctx, b))
	})
}

// queueRowKeys seals the row key again, or makes the first. An empty ledger requires MACs from the start.
func (l *Ledger) queueRowKeys(b *pgx.Batch, r installationRow, empty bool) (keys *rowmac.Keys, err error) {
	vouched := empty
	if r.rowKeys == nil {
		keys = rowmac.New(empty)
		b.Queue(`UPDATE installation SET closed_to_release_1 = $1`, empty)
		b.Queue(putSearchState, keys.Seal(nil))
	} else {
		keys, err = l.unsealRowKeys(&r)
		if err != nil {
			return nil, err
		}
		vouched = keys.Check(r.mac, r.digest()) == nil
	}
	if l.keys.Adopted() && !keys.Required {
		return nil, ErrNotAdopted
	}
	l.putRowKeys(&r, keys)
	if vouched {
		r.mac = keys.MAC(r.digest())
	}
	r.queueUpdate(b)
	return keys, nil
}

// Rekeying is a change to the row key. It commits with an amendment.
type Rekeying func(rowmac.Keys) *rowmac.Keys

// rekeyingPause is long enough for replicas to hear of a new row key, and for reads under way to end.
// Nothing but availability depends on it.
const rekeyingPause = 1500 * time.Millisecond

// checkMAC returns rowmac.ErrForged unless a replica made the MAC, under the latest row key if need be.
func (l *Ledger) checkMAC(ctx context.Context, mac []byte, d rowmac.Digest) error {
	if err := l.rowKeys.Load().Check(mac, d); !errors.Is(err, rowmac.ErrLater) {
		return err
	}
	if err := l.catchUpRowKeys(ctx); err != nil {
		return err
	}
	if l.rowKeys.Load().Check(mac, d) != nil {
		return rowmac.ErrForged
	}
	return nil
}
