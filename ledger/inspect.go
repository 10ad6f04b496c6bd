package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/receipts"
)

// Inspection reads the tables as they were at one moment, and believes nothing in them. Honest commits
// keep the tables in step, so whatever disagrees within one Inspection was not written by a replica.
type Inspection struct {
	LogReader

	ledger   *Ledger
	tx       transaction
	standing standingRead
	head     storedHead
	keys     *rowmac.Keys
}

// ErrOutdatedKeys says that other replicas have a key which this one lacks, so it cannot judge their rows.
var ErrOutdatedKeys = errors.New("other replicas have started with a newer key file")

// Inspect calls look with an Inspection, which is good until it returns. An error of its own comes back as it is.
func (l *Ledger) Inspect(ctx context.Context, look func(*Inspection) error) (failure error) {
	// These keys are no later than the moment that is inspected.
	i := &Inspection{ledger: l, keys: l.rowKeys.Load()}
	err := withConn(ctx, l.general, func(conn *pgxpool.Conn) error {
		i.tx = transaction{conn}
		i.LogReader = LogReader{db: i.tx, belowHead: i.tx}
		failure = i.begin(ctx)
		if failure == nil {
			failure = look(i)
		}
		_, err := conn.Exec(ctx, `ROLLBACK`)
		return err
	})
	if failure != nil {
		return failure
	}
	return while("inspecting the tables", err)
}

func (i *Inspection) begin(ctx context.Context) error {
	b := &pgx.Batch{}
	b.Queue(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
	b.Queue(`SELECT set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`)
	// A row that has been deleted is read as an empty one, which no MAC vouches for.
	b.Queue(selectInstallation).Query(ifAny(i.standing.scan))
	b.Queue(`SELECT head, mac FROM log_head`).Query(ifAny(i.head.scan))
	if err := i.tx.send(ctx, b); err != nil {
		return while("inspecting the tables", err)
	}
	stored, err := i.ledger.unsealRowKeys(&i.standing.installationRow)
	switch {
	case err == nil && stored.Version > i.keys.Version:
		i.keys = stored
	case err != nil && !errors.Is(i.keys.Check(i.standing.mac, i.standing.digest()), rowmac.ErrForged) && i.standing.keyVersion == i.keys.Version:
		// Only a replica can have sealed it under another key, since the MAC covers it.
		return ErrOutdatedKeys
	}
	return nil
}

func ifAny(scan func(pgx.Row) error) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		if rows.Next() {
			return scan(rows)
		}
		return rows.Err()
	}
}

// Head is the head of the log, or ErrForeignHead.
func (i *Inspection) Head() (receipts.Checkpoint, error) { return i.ledger.verifyHead(i.head) }

// vouchedFor reports whether a replica made the MAC of this digest.
func (i *Inspection) vouchedFor(mac []byte, d rowmac.Digest) bool { return i.keys.Check(mac, d) == nil }

const putSearchState = `INSERT INTO tamper_search (state) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET state = excluded.state`

// SearchState is what the search for tampering keeps between its turns, and between replicas.
type SearchState struct {
	// Content is empty in a new installation. If Forged is set, the row is gone or no replica wrote it.
	Content []byte
	Forged  bool

	sealed []byte
}

// SearchState reads the state.
func (i *Inspection) SearchState(ctx context.Context) (s SearchState, err error) {
	s.sealed, err = first(ctx, i.tx, pgx.RowTo[[]byte], `SELECT state FROM tamper_search WHERE only_row`)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return s, err
	}
	i.ledger.learnRowKeys(&i.standing.installationRow)
	s.Content, err = i.keys.Unseal(s.sealed)
	s.Forged = err != nil
	return s, nil
}

// ErrOvertaken says that another replica has saved the search's state meanwhile.
var ErrOvertaken = errors.New("another replica has taken over the search for tampering")

// SaveSearchState replaces the state, if it is still the one that was read, and updates that to match.
func (l *Ledger) SaveSearchState(ctx context.Context, s *SearchState, content []byte) error {
	sealed := l.rowKeys.Load().Seal(content)
	_, err := first(ctx, l.db, pgx.RowTo[bool], putSearchState+` WHERE tamper_search.state = $2 RETURNING true`, sealed, s.sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrOvertaken
	}
	if err != nil {
		return while("saving the search for tampering", err)
	}
	*s = SearchState{Content: content, sealed: sealed}
	return nil
}
