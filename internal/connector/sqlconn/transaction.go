package sqlconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/durable"
	"github.com/remit/remit/internal/intent"
)

type mode string

const (
	asConfigured  mode = "BEGIN" // the statement may rely on its database's isolation level
	readCommitted mode = "BEGIN ISOLATION LEVEL READ COMMITTED"
	readOnly      mode = "BEGIN READ ONLY"
)

const (
	defaultLimit  = time.Minute // for a call with no deadline
	commitLimit   = time.Minute
	rollbackLimit = time.Second
)

// The limits free the locks of a replica that is paused or cut off, which would block every fence.
// And a commit that a crash or a failover can take back is no answer.
const prelude = `%s; SET LOCAL statement_timeout = %[2]d; SET LOCAL idle_in_transaction_session_timeout = %[2]d;
	SELECT ` + durable.Settings

// transaction is an open transaction, until commit or end.
type transaction struct{ conn *pgxpool.Conn }

func begin(ctx context.Context, pool *pgxpool.Pool, how mode) (*transaction, error) {
	conn, err := acquire(ctx, pool)
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	limit := timeLeft(ctx)
	tx := &transaction{conn}
	if err := tx.wire().Exec(ctx, fmt.Sprintf(prelude, how, min(max(limit.Milliseconds(), 1), 1<<30))).Close(); err != nil {
		tx.end()
		return nil, err
	}
	return tx, nil
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return defaultLimit
}

var errAllInUse = &connector.ReplyError{Reply: intent.Reply{Busy: true, Message: "every connection to the database is in use"}}

// acquire gives errAllInUse if no connection is free, in our pool or on the server. It waits for other
// calls for only a tenth of its time: a statement that began late would time out through no fault of its own.
func acquire(ctx context.Context, pool *pgxpool.Pool) (*pgxpool.Conn, error) {
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	look := time.AfterFunc(timeLeft(ctx)/10, func() {
		if stat := pool.Stat(); stat.TotalConns() == stat.MaxConns() && stat.AcquiredConns() > 0 {
			giveUp(errAllInUse)
		}
	})
	defer look.Stop()
	conn, err := pool.Acquire(waiting)
	if err != nil && (code(err) == tooManyConnections || errors.Is(context.Cause(waiting), errAllInUse)) {
		return nil, errAllInUse
	}
	return conn, err
}

func (tx *transaction) wire() *pgconn.PgConn { return tx.conn.Conn().PgConn() }

func (tx *transaction) oneRow(ctx context.Context, sql string, args ...string) ([][]byte, error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	result := tx.wire().ExecParams(ctx, sql, values, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	if len(result.Rows) != 1 {
		return nil, errors.New("a trigger, rule or row policy hides it")
	}
	return result.Rows[0], nil
}

// end rolls back, unless commit has taken the connection.
func (tx *transaction) end() {
	if tx.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), rollbackLimit)
	defer cancel()
	_ = tx.wire().Exec(ctx, "ROLLBACK").Close() // if it fails, the pool closes the connection
	tx.conn.Release()
	tx.conn = nil
}

// commit gives errInDoubt unless it knows the transaction's fate. It returns when ctx is done but
// does not cancel: a cancelled commit is visible without waiting for a synchronous standby.
func (tx *transaction) commit(ctx context.Context) error {
	if err := connector.Expired(ctx); err != nil {
		return err
	}
	conn := tx.conn
	wire := tx.wire()
	done := make(chan error, 1)
	tx.conn = nil
	go func() {
		defer conn.Release()
		detached, cancel := context.WithTimeout(context.Background(), commitLimit)
		defer cancel()
		results, err := wire.Exec(detached, "COMMIT").ReadAll()
		done <- judgeCommit(results, cmp.Or(durable.Check(wire), err))
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", errInDoubt, ctx.Err())
	}
}

func judgeCommit(results []*pgconn.Result, err error) error {
	switch {
	case err == nil && len(results) == 1 && results[0].CommandTag.String() == "COMMIT":
		return nil
	case err == nil:
		return errInDoubt
	case code(err) == serializationFailure, code(err) == deadlock:
		return err
	case isFinal(err): // a deferred constraint or trigger
		return refusal{err}
	}
	return fmt.Errorf("%w: %w", errInDoubt, err)
}
