package sqlconn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	credited = `{"rows":[{"cents":5}],"row_count":1}`
	nothing  = `{"records":[]}`
	found    = `{"records":[` + credited + `]}`
)

var credit = statement("UPDATE accounts SET cents = cents + $1 WHERE id = $2 RETURNING cents", `5`, `"a"`)

func statement(sql string, args ...string) connector.Request {
	req := &sqlconn.Request{SQL: sql, MinRows: 1, MaxRows: 1}
	for _, arg := range args {
		req.Args = append(req.Args, json.RawMessage(arg))
	}
	return req
}

func attempt(n int) connector.Envelope { return connector.Envelope{IntentID: "int_1", Attempt: n} }

type fixture struct {
	connector.Connector
	t     *testing.T
	url   string
	books *pgx.Conn
}

func connect(t *testing.T, url, table string) connector.Connector {
	target := connector.Target{Timeout: time.Minute, Kind: &sqlconn.Target{URL: "${DB}", MarkerTable: table}}
	c := target.Connect(conntest.Env(map[string]string{"DB": url}))
	t.Cleanup(c.Close)
	return c
}

func open(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, url: pgtest.URL(t)}
	var err error
	f.books, err = pgx.Connect(t.Context(), f.url)
	conntest.Must(t, err)
	t.Cleanup(func() { f.books.Close(context.Background()) })
	f.exec(`CREATE TABLE accounts (id text UNIQUE DEFERRABLE INITIALLY DEFERRED, cents bigint CHECK (cents >= 0));
		INSERT INTO accounts VALUES ('a', 0), ('b', 0)`)
	f.Connector = connect(t, f.url, "")
	return f
}

func (f *fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.books.Exec(f.t.Context(), sql)
	conntest.Must(f.t, err)
}

func (f *fixture) number(sql string) (n int) {
	f.t.Helper()
	conntest.Must(f.t, f.books.QueryRow(f.t.Context(), sql).Scan(&n))
	return n
}

func (f *fixture) expect(cents int, records string) {
	f.t.Helper()
	reply, err := f.Read(f.t.Context(), attempt(0), nil)
	if got := f.number("SELECT sum(cents) FROM accounts"); err != nil || got != cents || string(reply.Body) != records {
		f.t.Errorf("books %d, readback %s, %v; want %d, %s", got, reply.Body, err, cents, records)
	}
}

func TestRacingAttemptsActOnce(t *testing.T) {
	f := open(t)
	var group sync.WaitGroup
	for n := range 12 {
		group.Go(func() {
			reply := f.Send(t.Context(), attempt(n+1), credit)
			if reply.Outcome != intent.OutcomeSucceeded || string(reply.Body) != credited {
				t.Errorf("%s (%s): %s", reply.Outcome, reply.Message, reply.Body)
			}
		})
	}
	group.Wait()
	conntest.Must(t, f.Fence(t.Context(), attempt(20), nil))
	conntest.Expect(t, f.Send(t.Context(), attempt(1), credit), intent.OutcomeSucceeded, "")
	f.expect(5, found)
}

func TestCommitIsLost(t *testing.T) {
	f := open(t)
	cut := connect(t, conntest.CutCommit(t, f.url, func(_, _ func()) {}), "")
	conntest.Expect(t, cut.Send(t.Context(), attempt(1), credit), intent.OutcomeUnknown, "COMMIT")
	conntest.Must(t, cut.Fence(t.Context(), attempt(2), nil))
	conntest.Must(t, cut.Fence(t.Context(), attempt(1), nil))
	conntest.Expect(t, cut.Send(t.Context(), attempt(2), credit), intent.OutcomeRetry, "fenced")
	f.expect(0, nothing)
	conntest.Expect(t, cut.Send(t.Context(), attempt(3), credit), intent.OutcomeSucceeded, "")
	f.expect(5, found)
}

func TestCommitLandsAfterItsSenderIsCutOff(t *testing.T) {
	f := open(t)
	release := make(chan struct{})
	cut := connect(t, conntest.CutCommit(t, f.url, func(forward, hangUp func()) { hangUp(); <-release; forward() }), "")
	conntest.Expect(t, cut.Send(t.Context(), attempt(1), credit), intent.OutcomeUnknown, "COMMIT")

	// The marker is not committed yet, so neither a readback nor a fence may answer.
	var group sync.WaitGroup
	group.Go(func() {
		if reply, err := f.Read(t.Context(), attempt(0), nil); string(reply.Body) != found {
			t.Errorf("readback during the commit: %s, %v", reply.Body, err)
		}
	})
	group.Go(func() {
		if err := f.Fence(t.Context(), attempt(1), nil); err != nil {
			t.Error(err)
		}
	})
	const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	for limit := time.Now().Add(time.Minute); f.number(waiting) < 2 && !t.Failed(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Error("the readback and the fence did not wait for the marker")
		}
	}
	close(release)
	group.Wait()
	conntest.Expect(t, f.Send(t.Context(), attempt(2), credit), intent.OutcomeSucceeded, "")
	f.expect(5, found)
}

func TestStrandedAttemptDoesNotBlockItsFence(t *testing.T) {
	f := open(t)
	cut := connect(t, conntest.CutCommit(t, f.url, func(_, _ func()) { <-t.Context().Done() }), "")
	var reply connector.Reply
	for limit := 200 * time.Millisecond; reply.Outcome != intent.OutcomeUnknown && limit < time.Minute; limit *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), limit) // longer, until it gets as far as COMMIT
		reply = cut.Send(ctx, attempt(1), credit)
		cancel()
	}
	conntest.Expect(t, reply, intent.OutcomeUnknown, "COMMIT")
	conntest.Must(t, f.Fence(t.Context(), attempt(1), nil))
	f.expect(0, nothing)
}

func TestRefusalsChangeNothing(t *testing.T) {
	f := open(t)
	f.exec(`CREATE PROCEDURE sly() LANGUAGE plpgsql AS 'BEGIN UPDATE accounts SET cents = 9; COMMIT; END'`)
	for req, words := range map[connector.Request]string{
		statement("UPDATE accounts SET cents = 1"):                              "touched 2 rows",
		statement("UPDATE accounts SET cents = 1 WHERE id = $1", `"' OR ''='"`): "touched 0 rows",
		statement("UPDATE accounts SET cents = -1 WHERE id = 'a'"):              "23514 accounts_cents_check",
		statement("INSERT INTO accounts VALUES ('a', 1)"):                       "23505", // at COMMIT
		statement("UPDATE accounts SET cents = 1 WHERE id = 'a'; COMMIT"):       "multiple commands",
		statement("COMMIT"): "must be one",
		statement("/* /* */ SELECT */ -- x\rCOMMIT\nSELECT"):                      "must be one",
		statement("PREPARE TRANSACTION 'x'"):                                      "must be one",
		statement("CALL sly()"):                                                   "2D000",
		statement("SELECT $1::int"):                                               "1 parameters",
		statement("SELECT $1::int", `"private"`):                                  "22P02",
		statement("SELECT $1::text", `"\u0000"`):                                  "22021",
		statement("UPDATE accounts SET cents = 1 RETURNING repeat('x', 3000000)"): "larger",
		statement("SELECT repeat('x', 9000000)"):                                  "larger",
		nil:                                                                       "not an SQL request",
	} {
		reply := f.Send(t.Context(), attempt(1), req)
		conntest.Expect(t, reply, intent.OutcomeRefused, words)
		if strings.Contains(reply.Message, "private") {
			t.Errorf("the message quotes data: %s", reply.Message)
		}
	}
	if _, err := f.Read(t.Context(), attempt(0), credit); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("an UPDATE as a read: %v", err)
	}
	if _, err := f.Read(t.Context(), attempt(0), statement("SELECT generate_series(1, 2)")); err == nil || !strings.Contains(err.Error(), "2 rows") {
		t.Errorf("a read of too many rows: %v", err)
	}
	moved := connector.Envelope{IntentID: "int_1", Attempt: 1, Address: "postgres://elsewhere:5432/books"}
	conntest.Expect(t, f.Send(t.Context(), moved, credit), intent.OutcomeRefused, "address has changed")
	if err := f.Fence(t.Context(), moved, nil); !errors.Is(err, connector.ErrMoved) {
		t.Errorf("fencing a target that moved: %v", err)
	}
	conntest.Expect(t, f.Send(t.Context(), attempt(1), statement("SELECT pg_terminate_backend(pg_backend_pid())")), intent.OutcomeRetry, "")
	f.expect(0, nothing)
}

func TestValues(t *testing.T) {
	f := open(t)
	u, _ := url.Parse(f.url)
	password, _ := u.User.Password()
	for _, c := range []struct{ kind, arg, want string }{
		{"bigint", `9007199254740993`, ""}, {"numeric", `0.10`, ""}, {"numeric", `"NaN"`, ""}, {"bool", `true`, ""},
		{"text", `""`, ""}, {"text", `"é'\"\\"`, ""}, {"text", `null`, ""}, {"jsonb", `{"a":[1]}`, ""}, {"jsonb", `"{}"`, ""},
		{"text[]", `["a\",\"b",null,"NULL"]`, `"{\"a\\\",\\\"b\",NULL,\"NULL\"}"`},
		{"timestamptz", `"2030-01-01T02:00:00+02:00"`, `"2030-01-01T00:00:00Z"`},
		{"text", `"` + password + `"`, `"[redacted]"`},
	} {
		if c.want == "" {
			c.want = c.arg
		}
		reply, err := f.Read(t.Context(), attempt(0), statement("-- a comment\n(select $1::"+c.kind+" AS v);", c.arg))
		if want := `{"rows":[{"v":` + c.want + `}],"row_count":1}`; string(reply.Body) != want {
			t.Errorf("%s: %s, %v; want %s", c.kind, reply.Body, err, want)
		}
	}
}

func TestRoleWithFewRightsUsesTheOperatorsTable(t *testing.T) {
	f := open(t)
	u, _ := url.Parse(f.url)
	role := u.Path[1:]
	f.exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD 'it''s a \'; ALTER ROLE %[1]s SET synchronous_commit = off;
		CREATE SCHEMA ops; GRANT USAGE ON SCHEMA ops TO %[1]s; GRANT SELECT, UPDATE ON accounts TO %[1]s`, role))
	u.User = url.UserPassword(role, `it's a \`)
	limited := connect(t, u.String(), "ops.marks")
	conntest.Expect(t, limited.Send(t.Context(), attempt(1), credit), intent.OutcomeRetry, "create it")
	conntest.Must(t, connect(t, f.url, "ops.marks").Fence(t.Context(), attempt(1), nil))
	f.exec("GRANT SELECT, INSERT, UPDATE ON ops.marks TO " + role)
	durable := statement("UPDATE accounts SET cents = 5 WHERE id = 'a' AND current_setting('synchronous_commit') = 'on'")
	conntest.Expect(t, limited.Send(t.Context(), attempt(2), durable), intent.OutcomeSucceeded, "")
}

func TestServersOwnIdentityIsNeverUsed(t *testing.T) {
	dir := t.TempDir()
	rules, err := os.CreateTemp("/tmp", "hba") // where the server's account can read it
	conntest.Must(t, err)
	defer os.Remove(rules.Name())
	_, _ = rules.WriteString("local template1 all trust\nlocal all all scram-sha-256\n")
	conntest.Must(t, errors.Join(rules.Chmod(0o644), rules.Close()))
	cluster, err := localpg.Start(t.Context(), localpg.Options{Settings: map[string]string{"hba_file": rules.Name()}})
	conntest.Must(t, err)
	t.Cleanup(func() { conntest.Must(t, cluster.Stop()) })
	u, _ := url.Parse(cluster.URL())
	password, _ := u.User.Password()
	conntest.Must(t, os.WriteFile(dir+"/pgpass", []byte("*:*:*:*:"+password), 0o600))
	for name, value := range map[string]string{
		"PGHOST": u.Query().Get("host"), "PGUSER": "postgres", "PGPASSWORD": password, "PGPASSFILE": dir + "/pgpass",
		"PGDATABASE": "postgres", "PGOPTIONS": "-c no_such_setting=1", "PGTZ": "Nowhere",
	} {
		t.Setenv(name, value)
	}
	for target, words := range map[string]string{
		"postgres://postgres@/postgres?" + u.RawQuery:                "password authentication failed",
		"postgres://postgres:x@/template1?" + u.RawQuery:             "require_auth",
		"postgres:///postgres?" + u.RawQuery:                         "must name",
		"postgres://postgres@/postgres":                              "must name",
		cluster.URL() + "&passfile=" + dir + "/pgpass":               "cannot be set",
		cluster.URL() + "&sslkey=" + dir + "/pgpass":                 "allowed folders",
		"postgres://u:" + password + "@127.0.0.1/d?sslmode=sideways": "sslmode",
	} {
		reply := connect(t, target, "").Send(t.Context(), attempt(1), statement("SELECT 1"))
		conntest.Expect(t, reply, intent.OutcomeRetry, words)
		if strings.Contains(reply.Message, password) {
			t.Errorf("the password is in %s", reply.Message)
		}
	}
	c := connect(t, cluster.URL(), "")
	conntest.Expect(t, c.Send(t.Context(), attempt(1), statement("SELECT 1")), intent.OutcomeSucceeded, "")
	if address, err := c.Address(); err != nil || strings.Contains(address, password) || !strings.Contains(address, "remit-socket") {
		t.Errorf("address %s, %v", address, err)
	}
}

func TestAnotherRoleHasTheSameAddressOnlyIfItMustFindTheSameMarkers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		table, login string
		same         bool
	}{{"", "blue:new", true}, {"", "green:old", false}, {"markers", "green:old", false}, {"remit.markers", "green:new", true}} {
		before, beforeErr := connect(t, "postgres://blue:old@db.test/books", c.table).Address()
		after, afterErr := connect(t, "postgres://"+c.login+"@db.test/books", c.table).Address()
		if err := errors.Join(beforeErr, afterErr); err != nil || (before == after) != c.same {
			t.Errorf("with the table %q, %s became %s, %v", c.table, before, after, err)
		}
	}
}

func TestWaitingForAConnectionDoesNotUseUpAStatementsTime(t *testing.T) {
	f := open(t)
	c := connect(t, f.url+"&pool_max_conns=1", "")
	slow := statement("SELECT pg_sleep(2)")
	replies := make(chan connector.Reply, 2)
	for i := range cap(replies) {
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 3900*time.Millisecond)
			defer cancel()
			replies <- c.Send(ctx, connector.Envelope{IntentID: fmt.Sprint(i), Attempt: 1}, slow)
		}()
	}
	if first, second := <-replies, <-replies; !first.Throttled() || second.Outcome != intent.OutcomeSucceeded {
		t.Errorf("got %+v and then %+v", first, second)
	}
}
