package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// RunFilter picks runs. A field that is empty picks all.
type RunFilter struct {
	Topology string
	// States must list at least one.
	States []string
	// Subjects are hashes, as in Append.
	Subjects []string
	// Participant picks the runs that it takes part in, and those of the Reviewed topologies that an intent cites.
	Participant string
	Reviewed    []string
	// Inspected has patterns for the topologies whose runs are picked whoever takes part.
	Inspected []string
}

// NumberedRun is a run with its place in the order of opening, from 1.
type NumberedRun struct {
	Number int64
	ID     string
}

// Latest reads the runs before a number, or the very latest if that is zero, newest first. They include
// all that match, and some others whose index is out of date.
func (r *Runs) Latest(ctx context.Context, f RunFilter, before int64, limit int) ([]NumberedRun, error) {
	if before == 0 {
		before = 1 << 62
	}
	var q query
	page := q.bind(` AND -number > ? ORDER BY -number LIMIT ?`, -before, limit)
	var sql string
	if f.Subjects != nil {
		// A subject has few runs, so they are sorted, and not sought in the order of all.
		sql = q.bind(`SELECT number, id FROM (SELECT * FROM runs WHERE subject = ANY(?) OFFSET 0) r WHERE NOT erased`, f.Subjects) + page
	} else {
		sql = f.ofTeams(&q, page)
	}
	list, err := collect(ctx, byIndex{r.db}, pgx.RowToStructByPos[NumberedRun], sql, q.args...)
	return list, while("listing runs", err)
}

// ofTeams takes a page from each team in each state, so its cost does not depend on how many runs there are.
// Only a reviewer has to pass over some: those of its topologies that no intent cites.
func (f RunFilter) ofTeams(q *query, page string) string {
	takesPart := q.bind(`(? = '' OR ? = ANY(t.principals) OR t.topology LIKE ANY(?::text[]))`, f.Participant, f.Participant, likeAny(f.Inspected))
	teams := q.bind(`t.task = '' AND ? IN ('', t.topology)`, f.Topology)
	reviews := q.bind(`t.topology = ANY(?::text[])`, f.Reviewed)
	states := q.bind(`unnest(?::text[]) s (state)`, f.States)
	return fmt.Sprintf(`SELECT number, id FROM (
		SELECT r.* FROM teams t, %[1]s, LATERAL (SELECT number, id FROM runs WHERE team = t.id AND state = s.state %[5]s) r
			WHERE %[2]s AND %[3]s
		UNION SELECT r.* FROM teams t, %[1]s, LATERAL (SELECT number, id FROM runs WHERE team = t.id AND state = s.state
				AND EXISTS (SELECT FROM citations WHERE run = runs.id) %[5]s) r
			WHERE %[2]s AND %[4]s AND NOT %[3]s
		UNION SELECT r.number, r.id FROM (SELECT number, id, team FROM runs WHERE due <= now() OFFSET 0) r JOIN teams t ON t.id = r.team
			WHERE %[2]s AND (%[3]s OR %[4]s)
		UNION (SELECT number, id FROM runs WHERE indexed <> receipts %[5]s)
	) found WHERE true %[5]s`, states, teams, takesPart, reviews, page)
}

// Topologies lists the names under which runs have been opened.
func (r *Runs) Topologies(ctx context.Context) ([]string, error) {
	names, err := collect(ctx, byIndex{r.db}, pgx.RowTo[string], `SELECT DISTINCT topology FROM teams`)
	return names, while("listing topologies", err)
}

// OpenBundles lists bundles that open runs of a topology have pinned, one for each way in which its tasks are
// owned. It leaves out those in which the principal takes no part.
func (r *Runs) OpenBundles(ctx context.Context, topology, principal string) ([]string, error) {
	digests, err := collect(ctx, byIndex{r.db}, pgx.RowTo[string], `SELECT r.bundle FROM teams t,
		LATERAL (SELECT bundle FROM runs WHERE team = t.id AND state = 'OPEN' ORDER BY -number LIMIT 1) r
		WHERE t.topology = $1 AND t.base_task = '' AND $2 = ANY(t.principals)`, topology, principal)
	return digests, while("looking for open runs", err)
}
