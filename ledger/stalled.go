package ledger

import "context"

// writerName is the application_name of a session while it is in a transaction that prepareWrite began.
const writerName = "remit (writing)"

// EndStalled ends the transactions of replicas that fell silent in the middle of a batch, and counts
// them. Postgres does not take such a transaction for idle, so its locks would stop every commit
// until the replica woke or TCP gave up on it. One that waits for its client has not begun to commit.
func (l *Ledger) EndStalled(ctx context.Context) (int, error) {
	var n int
	err := database{l.authority, confirmWrites}.row(ctx, `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = $1
		AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - interval '10 seconds'`, writerName).Scan(&n)
	if err != nil {
		return 0, while("ending stalled transactions", err)
	}
	return n, nil
}
