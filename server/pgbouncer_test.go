//go:build integration

package server_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/identitytest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

func TestThroughPgBouncerInTransactionModeOverTLS(t *testing.T) {
	t.Parallel()
	direct := must(pgx.ParseConfig(pgtest.URL(t)))
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()

	// PgBouncer will not run as root, so its files are where another user can read them.
	dir := must(os.MkdirTemp("", "remit-pgbouncer"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	conntest.Must(t, os.Chmod(dir, 0o755))
	ca := identitytest.NewCA(t)
	certificate := ca.Issue(time.Hour)
	for name, text := range map[string]string{
		"tls.crt": string(must(os.ReadFile(certificate.File))), "tls.key": string(must(os.ReadFile(certificate.KeyFile))),
		"users": fmt.Sprintf("%q %q\n", direct.User, direct.Password),
		"pgbouncer.ini": fmt.Sprintf(`[databases]
remit = host=%s port=%d dbname=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = transaction
default_pool_size = 8
auth_type = scram-sha-256
auth_file = users
client_tls_sslmode = require
client_tls_cert_file = tls.crt
client_tls_key_file = tls.key
`, direct.Host, direct.Port, direct.Database, port),
	} {
		conntest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	bouncer := exec.CommandContext(t.Context(), "pgbouncer", "pgbouncer.ini")
	if os.Geteuid() == 0 {
		// Only Postgres's own user may enter the folder of its socket.
		bouncer.Args = append(bouncer.Args, "--user", must(user.LookupId(fmt.Sprint(must(os.Stat(direct.Host)).Sys().(*syscall.Stat_t).Uid))).Username)
	}
	bouncer.Dir = dir
	conntest.Must(t, bouncer.Start())
	t.Cleanup(func() { _ = bouncer.Wait() })

	url := fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/remit?sslmode=verify-full&sslrootcert=%s&default_query_exec_mode=cache_describe", direct.User, direct.Password, port, ca.File)
	tb.Eventually(t, "PgBouncer", func() bool {
		conn, err := pgx.Connect(t.Context(), url)
		if err != nil && !strings.Contains(err.Error(), "refused") {
			t.Fatal(err)
		}
		return err == nil && conn.Close(context.Background()) == nil
	})
	exercise(t, url)
}
