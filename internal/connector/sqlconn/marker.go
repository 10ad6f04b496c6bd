package sqlconn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/connector"
)

const createMarkers = `CREATE TABLE IF NOT EXISTS %s (
	intent_id  text PRIMARY KEY,
	fenced     integer NOT NULL,  -- attempts up to this one are refused
	action     text,
	result     text,              -- set exactly when the effect has happened
	updated_at timestamptz NOT NULL DEFAULT now()
)`

// A SELECT would miss a row that is not yet committed; inserting its key waits for it. It also
// fails on a standby, whose answer could lag.
const lockMarker = `INSERT INTO %s AS m (intent_id, fenced) VALUES ($1, $2)
	ON CONFLICT (intent_id) DO UPDATE SET fenced = greatest(m.fenced, excluded.fenced), updated_at = now()
	RETURNING fenced, result`

const recordMarker = `UPDATE %s SET action = $2, result = $3 WHERE intent_id = $1 RETURNING 1`

// markers is a target's marker table.
type markers struct{ table string }

type marker struct {
	fenced int
	result json.RawMessage // nil unless the effect has happened
}

func newMarkers(name string) markers {
	return markers{pgx.Identifier(strings.Split(cmp.Or(name, "remit_markers"), ".")).Sanitize()}
}

func (m markers) create(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, fmt.Sprintf(createMarkers, m.table))
	return err
}

func (m markers) lock(ctx context.Context, pool *pgxpool.Pool, how mode, id string, fence int) (*transaction, marker, error) {
	tx, err := begin(ctx, pool, how)
	if err != nil {
		return nil, marker{}, err
	}
	row, err := tx.oneRow(ctx, fmt.Sprintf(lockMarker, m.table), id, strconv.Itoa(fence))
	var mark marker
	if err == nil {
		mark.result = row[1]
		mark.fenced, err = strconv.Atoi(string(row[0]))
	}
	if err != nil {
		tx.end()
		return nil, marker{}, fmt.Errorf("locking the marker: %w", err)
	}
	return tx, mark, nil
}

func (m markers) record(ctx context.Context, tx *transaction, env connector.Envelope, result json.RawMessage) error {
	if _, err := tx.oneRow(ctx, fmt.Sprintf(recordMarker, m.table), env.IntentID, env.Action, string(result)); err != nil {
		return fmt.Errorf("writing the marker: %w", err)
	}
	return nil
}
