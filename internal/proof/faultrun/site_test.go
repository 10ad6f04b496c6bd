package faultrun_test

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/bank"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/proof/pgproxy"
	tb "github.com/remit/remit/internal/testbed"
)

// site is an installation, set up as an operator would: three replicas, and Postgres with a
// synchronous standby.
type site struct {
	t                *testing.T
	dir              string
	env              []string
	primary, standby *localpg.Cluster
	proxy            *pgproxy.Proxy
	replicas         [3]*replica
	tokens           map[string]string
}

func newSite(t *testing.T, b *bank.Bank, budget int64) *site {
	s := &site{t: t, dir: t.TempDir(), tokens: map[string]string{}}
	if out, err := exec.Command("go", "build", "-o", s.path("remit"), "../../../cmd/remit").CombinedOutput(); err != nil {
		t.Fatalf("building remit: %v\n%s", err, out)
	}
	s.startPostgres()
	target := httptest.NewServer(b)
	t.Cleanup(target.Close)
	s.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REMIT_") }),
		"REMIT_DATABASE_URL="+s.proxy.URL(), "REMIT_KEY_FILE=remit.key", "BANK_URL="+target.URL)
	s.writeBundle(budget)
	s.remit("key", "new", "remit.key")
	s.tokens["operator"] = s.remit("bootstrap", "bundle", "--principal", "operator")
	for i := range s.replicas {
		s.replicas[i] = &replica{site: s}
		s.replicas[i].start()
		t.Cleanup(s.replicas[i].kill)
	}
	for _, name := range []string{"payer", "frugal", "chilly", "lead", "approver-a", "approver-b", "auditor"} {
		s.tokens[name] = s.as("operator", "token", "create", name)
	}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) writeBundle(budget int64) {
	s.must(os.CopyFS(s.path("bundle"), os.DirFS("testdata")))
	file, err := os.Create(s.path("bundle/remit.yaml"))
	s.must(err)
	defer file.Close()
	s.must(template.Must(template.ParseFiles("testdata/remit.yaml.tmpl")).Execute(file, map[string]any{"Budget": budget, "Levels": levels}))
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.path("remit"), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// remit runs a command that must succeed, and returns its output.
func (s *site) remit(args ...string) string {
	s.t.Helper()
	var problems strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("remit %s: %v\n%s%s", args[0], err, out, &problems)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) as(principal string, args ...string) string {
	s.t.Helper()
	return s.remit(append(args, "--addr", s.replicas[0].conn.Load().Target(), "--token", s.tokens[principal])...)
}

func (s *site) startPostgres() {
	start := func(standbyOf *localpg.Cluster) *localpg.Cluster {
		// Only processes crash here, so the kernel's cache is as good as the disk.
		c, err := localpg.Start(context.Background(), localpg.Options{StandbyOf: standbyOf, Settings: map[string]string{
			"max_connections": "200", "wal_keep_size": "256MB", "max_wal_size": "256MB", "wal_retrieve_retry_interval": "100ms",
		}})
		s.must(err)
		s.t.Cleanup(func() { _ = c.Stop() })
		return c
	}
	s.primary = start(nil)
	s.standby = start(s.primary)
	s.sql(s.primary, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	s.sql(s.primary, `SELECT pg_reload_conf()`)
	s.awaitStandby()
	s.proxy = pgproxy.Start(s.t, s.primary.URL())
}

func (s *site) awaitStandby() {
	tb.Eventually(s.t, "a synchronous standby", func() bool {
		return s.sql(s.primary, `SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`) == 1
	})
}

// sql returns the number of rows.
func (s *site) sql(c *localpg.Cluster, sql string) int64 {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), c.URL())
	s.must(err)
	defer conn.Close(s.t.Context())
	tag, err := conn.Exec(s.t.Context(), sql)
	s.must(err)
	return tag.RowsAffected()
}

func (s *site) crashPostgres() {
	s.must(s.primary.Crash())
	s.must(s.primary.Restart(s.t.Context()))
	if s.standby != nil {
		s.awaitStandby()
	}
}

func (s *site) failOver() {
	s.must(s.primary.Crash())
	s.sql(s.standby, `SELECT pg_promote()`)
	s.primary, s.standby = s.standby, nil
	s.proxy.PointAt(s.primary.URL())
}

// verify is the check that an auditor runs.
func (s *site) verify() {
	s.as("auditor", "export", "--out", "log.export")
	s.t.Log(s.remit("verify", "log.export", "--key", "remit.key.pub"))
}
