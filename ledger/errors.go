package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrNotFound says that there is no such row.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable says that the database did not answer, or cannot do what was asked just now.
	// After a write, the write may or may not have committed.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrStatement says that the database is there, and that asking again will not help: a right is
	// missing, say, or a row cannot be read.
	ErrStatement = errors.New("a statement failed")
)

// Failed reports whether err is the store's trouble, which says nothing about the request that met it.
func Failed(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrStatement)
}

// The codes of Postgres's errors that the ledger tells apart.
const (
	readOnly         = "25006"
	stalled          = "25P03"
	uniqueViolation  = "23505"
	deadlock         = "40P01"
	noPrivilege      = "42501"
	undefinedTable   = "42P01"
	undefinedColumn  = "42703"
	lockNotAvailable = "55P03"
)

// transientStates begin the codes of trouble that can pass: with connections, other transactions, the
// machine's resources or an administrator.
var transientStates = []string{"08", "40", "53", "57", "58", readOnly, stalled, uniqueViolation, lockNotAvailable}

// classify says of what kind an error on an open connection is.
func classify(err error) error {
	if err == nil || errors.Is(err, pgx.ErrNoRows) || Failed(err) {
		return err
	}
	// A context that has ended before a statement is sent leaves the connection open.
	cutShort := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if cutShort || slices.ContainsFunc(transientStates, func(state string) bool { return strings.HasPrefix(sqlState(err), state) }) {
		return unavailable(err)
	}
	return fmt.Errorf("%w: %w", ErrStatement, err)
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

// while says what was being done when err, which may be nil, occurred.
func while(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgx.ErrNoRows):
		return ErrNotFound
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// sqlState is the code of an error that Postgres itself reported, or empty.
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
