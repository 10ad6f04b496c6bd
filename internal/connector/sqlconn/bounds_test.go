package sqlconn_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

func sendAsTeam(t *testing.T, url, pattern string) connector.Reply {
	bounds := &connector.Bounds{Team: "billing", Addresses: []string{pattern}}
	c := connector.Target{Timeout: time.Minute, Bounds: bounds, Kind: &sqlconn.Target{URL: url}}.Connect(connector.Secrets{Dirs: []string{"/"}})
	defer c.Close()
	return c.Send(t.Context(), attempt(1), credit)
}

func TestATeamReachesOnlyItsOwnDatabaseAndFiles(t *testing.T) {
	f := open(t)
	config := f.books.Config()
	socket := fmt.Sprintf("?host=%s&port=%d", config.Host, config.Port)
	own := "postgres:///" + config.Database + socket
	target := fmt.Sprintf("postgres://%s@/%s?port=%d", url.UserPassword(config.User, config.Password), config.Database, config.Port)
	host := "&host=" + config.Host
	key := t.TempDir() + "/key"
	conntest.Must(t, os.WriteFile(key, []byte("another's"), 0o600))
	for query, want := range map[string]string{
		host + "&dbname=postgres":                          "may not dial this database",
		host + "&application_name=a%00database%00postgres": "zero byte",
		"&host=" + t.TempDir():                             "may not dial this Unix socket",
		host + "&sslkey=" + key:                            "may not read",
	} {
		conntest.Expect(t, sendAsTeam(t, target+query, own), intent.OutcomeRefused, want)
	}
	conntest.Expect(t, sendAsTeam(t, target+host, "postgres://another@/"+socket), intent.OutcomeRefused, "as this role")
	conntest.Expect(t, sendAsTeam(t, target+host, "*:*"), intent.OutcomeRefused, "Unix socket")
	conntest.Expect(t, sendAsTeam(t, target+host, own), intent.OutcomeSucceeded, "")
}

func TestATeamIsLetInWithoutAPasswordOnlyAsANamedRole(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	defer listener.Close()
	var spokenTo atomic.Bool
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			trusting := pgproto3.NewBackend(conn, conn)
			_, _ = trusting.ReceiveStartupMessage()
			trusting.Send(&pgproto3.AuthenticationOk{})
			trusting.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
			_ = trusting.Flush()
			if _, err := trusting.Receive(); err == nil {
				spokenTo.Store(true)
			}
			_ = conn.Close()
		}
	}()
	address := listener.Addr().String()
	target := "postgres://billing@" + address + "/db?sslmode=disable"
	conntest.Expect(t, sendAsTeam(t, target, address), intent.OutcomeRetry, "require_auth")
	if spokenTo.Load() {
		t.Error("the team got in with no password")
	}
	sendAsTeam(t, target, "postgres://billing@"+address)
	if !spokenTo.Load() {
		t.Error("the named role did not get in")
	}
}
