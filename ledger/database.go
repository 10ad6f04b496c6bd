package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/durable"
)

const (
	// A transaction that takes longer than this is given up. If it wrote, it is in doubt.
	transactionTimeout = 30 * time.Second
	// searchTimeout is for a query whose cost depends on what a caller asks for.
	searchTimeout = 2 * time.Minute
)

// The last statement of a transaction. After either, what it wrote is durable when it returns.
const (
	// confirmReads also waits until no failover can take back what it read.
	confirmReads = `SELECT confirm_reads(), ` + durable.Settings
	// confirmWrites spares an idle database that wait. It is for reads that only say where to look next.
	confirmWrites = `SELECT ` + durable.Settings
)

// database runs each statement or batch as one transaction, within a time limit, and ends it with confirm.
type database struct {
	pool    *pgxpool.Pool
	confirm string
}

// onlyIndexScans has the rest of a transaction planned once, and walk indexes in their order. A queue's table
// can grow a thousandfold before its statistics say so, and a plan that goes by them reads and sorts it all.
const onlyIndexScans = `SELECT
	set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('enable_seqscan', 'off', true),
	set_config('enable_bitmapscan', 'off', true),
	set_config('jit', 'off', true)`

// byIndex is a database whose statements are planned with onlyIndexScans.
type byIndex struct{ db database }

func (x byIndex) send(ctx context.Context, b *pgx.Batch) error {
	b.QueuedQueries = slices.Insert(b.QueuedQueries, 0, &pgx.QueuedQuery{SQL: onlyIndexScans})
	return x.db.send(ctx, b)
}

func (x byIndex) query(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	b := &pgx.Batch{}
	b.Queue(sql, args...).Query(read)
	return x.send(ctx, b)
}

func (x byIndex) exec(ctx context.Context, sql string, args ...any) error {
	b := &pgx.Batch{}
	b.Queue(sql, args...)
	return x.send(ctx, b)
}

func (x byIndex) row(ctx context.Context, sql string, args ...any) pgx.Row {
	return rowOf(ctx, x, sql, args)
}

// withConn lends use a connection, and classifies its error. Every query of a replica goes through it.
// If use returns inside a transaction, the pool closes the
// connection and Postgres rolls back.
func withConn(ctx context.Context, pool *pgxpool.Pool, use func(*pgxpool.Conn) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer conn.Release()
	err = use(conn)
	if doubt := durable.Check(conn.Conn().PgConn()); doubt != nil {
		return unavailable(doubt)
	}
	if err != nil && (conn.Conn().IsClosed() || ctx.Err() != nil) && !Failed(err) {
		return unavailable(err)
	}
	return classify(err)
}

// send runs a batch.
func (db database) send(ctx context.Context, b *pgx.Batch) error {
	b.Queue(db.confirm)
	return db.run(ctx, b)
}

// sendAtOneMoment runs a batch whose statements all see the same snapshot.
func (db database) sendAtOneMoment(ctx context.Context, b *pgx.Batch) error {
	b.QueuedQueries = slices.Insert(b.QueuedQueries, 0, &pgx.QueuedQuery{SQL: `BEGIN ISOLATION LEVEL REPEATABLE READ`})
	b.Queue(db.confirm)
	b.Queue(`COMMIT`)
	return db.run(ctx, b)
}

func (db database) run(ctx context.Context, b *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	return withConn(ctx, db.pool, func(conn *pgxpool.Conn) error { return conn.SendBatch(ctx, b).Close() })
}

// exec runs a statement that gives no rows.
func (db database) exec(ctx context.Context, sql string, args ...any) error {
	b := &pgx.Batch{}
	b.Queue(sql, args...)
	return db.send(ctx, b)
}

// query calls read with the rows of a statement. They count only if it returns nil.
func (db database) query(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	if len(args) > 0 && args[0] == pgx.QueryExecModeExec {
		return db.search(ctx, read, sql, args)
	}
	b := &pgx.Batch{}
	b.Queue(sql, args...).Query(read)
	return db.send(ctx, b)
}

// search is query for a statement that is planned for its very arguments, which a batch cannot do.
func (db database) search(ctx context.Context, read func(pgx.Rows) error, sql string, args []any) error {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	return withConn(ctx, db.pool, func(conn *pgxpool.Conn) error {
		// Compiling a plan can take longer than a page may.
		if _, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off`); err != nil {
			return err
		}
		if err := (transaction{conn}).query(ctx, read, sql, args...); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, db.confirm+`; COMMIT`)
		return err
	})
}

// row runs a statement when its one row is scanned.
func (db database) row(ctx context.Context, sql string, args ...any) pgx.Row {
	return rowOf(ctx, db, sql, args)
}

func rowOf(ctx context.Context, db querier, sql string, args []any) pgx.Row {
	return rowFunc(func(targets ...any) error {
		found, err := collect(ctx, db, func(row pgx.CollectableRow) (bool, error) { return true, row.Scan(targets...) }, sql, args...)
		if err == nil && len(found) == 0 {
			return pgx.ErrNoRows
		}
		return err
	})
}

type rowFunc func(targets ...any) error

func (f rowFunc) Scan(targets ...any) error { return f(targets...) }

// transaction is a connection inside one.
type transaction struct{ conn *pgxpool.Conn }

func (tx transaction) query(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	rows, _ := tx.conn.Query(ctx, sql, args...) // rows carries the error
	defer rows.Close()
	return tx.classify(read(rows))
}

func (tx transaction) send(ctx context.Context, b *pgx.Batch) error {
	return tx.classify(tx.conn.SendBatch(ctx, b).Close())
}

func (tx transaction) classify(err error) error {
	if err != nil && tx.conn.Conn().IsClosed() {
		return unavailable(err)
	}
	return classify(err)
}

// inTransaction calls do inside a transaction, and commits if it returns nil. An error of its own comes
// back as it is. No caller can cancel it, since that could leave it in doubt.
func inTransaction(ctx context.Context, pool *pgxpool.Pool, doing string, do func(context.Context, transaction) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transactionTimeout)
	defer cancel()
	var refusal error
	err := withConn(ctx, pool, func(conn *pgxpool.Conn) error {
		if _, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; `+prepareWrite); err != nil {
			return err
		}
		refusal = do(ctx, transaction{conn})
		end := `COMMIT`
		if refusal != nil {
			end = `ROLLBACK` // if it fails, the pool closes the connection
		}
		_, err := conn.Exec(ctx, end)
		return err
	})
	if refusal != nil {
		return refusal
	}
	return while(doing, err)
}

// querier is a database or a transaction.
type querier interface {
	query(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error
}

// collect gives all the rows of a statement.
func collect[T any](ctx context.Context, db querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	var list []T
	if err := db.query(ctx, into(&list, scan), sql, args...); err != nil {
		return nil, err
	}
	return list, nil
}

// first gives the first row of a statement, or pgx.ErrNoRows.
func first[T any](ctx context.Context, db querier, scan pgx.RowToFunc[T], sql string, args ...any) (T, error) {
	list, err := collect(ctx, db, scan, sql, args...)
	if len(list) == 0 {
		return *new(T), cmp.Or(err, pgx.ErrNoRows)
	}
	return list[0], nil
}

func into[T any](list *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*list, err = pgx.CollectRows(rows, scan)
		return err
	}
}

func intoMap[Value any](m map[string]Value) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var key string
		var value Value
		_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
			m[key] = value
			return nil
		})
		return err
	}
}
