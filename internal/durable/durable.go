// Package durable makes a commit in Postgres mean that a failover cannot take it back.
//
// With a synchronous standby, Postgres first commits on the primary and then waits for the standby.
// Three things make its "COMMIT" worth less than it seems:
//
//   - The server, database or role may set synchronous_commit to wait for less. Settings undoes that.
//   - A cancel request, an administrator or a restart can end the wait. The transaction is then
//     visible to everyone, and its client gets a success with a warning. Watch and Check notice that.
//   - A transaction that writes nothing waits for nobody, even if it has read such a change. Whoever
//     acts on a read must therefore write something in the same transaction. The standby receives
//     changes in order, so once it has that write, it has all that was read.
package durable

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// Settings is a select list that must run in every transaction whose commit is relied on.
const Settings = `
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true),
	set_config('client_min_messages', 'warning', true)`

// ErrUnreplicated says that a transaction committed on the primary, and may be lost in a failover.
var ErrUnreplicated = errors.New("the wait for the synchronous standby was cancelled")

const cancelled = "remit.unreplicated"

// Watch prepares connections for Check.
func Watch(config *pgconn.Config) {
	config.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		// The warning has no code of its own, and its text is translated.
		if notice.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[cancelled] = true
		}
	}
}

// Check must follow every commit. It returns ErrUnreplicated if the standby did not acknowledge it.
func Check(conn *pgconn.PgConn) error {
	if conn.CustomData()[cancelled] == nil {
		return nil
	}
	delete(conn.CustomData(), cancelled)
	return ErrUnreplicated
}
