package cli

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/testbed"
)

// site is an installation with a Postgres server of its own, on which replicas have only the serving role.
type site struct {
	*shell
	tokens  map[string]string
	replica *process
}

func newSite(t *testing.T) (*site, *localpg.Cluster) {
	if testing.Short() {
		t.Skip("it starts two Postgres servers")
	}
	sh := inventoried(t, testbed.Recovery(testbed.Fence), testbed.Timeout("4s"))
	s := &site{shell: sh.with("REMIT_KEY_FILE=remit.key", "REMIT_ALLOW_ENV=BANK_*"), tokens: map[string]string{}}
	primary := s.newServer()
	s.run(exitOK, "key new remit.key")
	s.bash(`remit migrate --database-url "$OWNER_URL" --serving-role remit_serve`).exits(exitOK)
	for _, principal := range []string{"operator", "payer", "auditor"} {
		s.tokens[principal] = s.run(exitOK, "bootstrap bundle --principal", principal).stdout.String()
	}
	return s, primary
}

func (s *site) startPostgres(standbyOf *localpg.Cluster) *localpg.Cluster {
	c, err := localpg.Start(s.t.Context(), localpg.Options{StandbyOf: standbyOf})
	s.must(err)
	s.t.Cleanup(func() { _ = c.Stop() })
	return c
}

// newServer starts a Postgres with the roles and an empty database, and points the URLs at it.
func (s *site) newServer() *localpg.Cluster {
	c := s.startPostgres(nil)
	s.pointAt(c)
	s.sql(c, `CREATE ROLE remit_owner LOGIN PASSWORD '...';
		CREATE ROLE remit_serve LOGIN PASSWORD '...';
		CREATE DATABASE remit OWNER remit_owner;`)
	return c
}

func (s *site) pointAt(clusters ...*localpg.Cluster) {
	var hosts []string
	for _, c := range clusters {
		u, err := url.Parse(c.URL())
		s.must(err)
		hosts = append(hosts, u.Query().Get("host"))
	}
	rest := ":...@/remit?port=5432&target_session_attrs=read-write&host=" + strings.Join(hosts, ",")
	s.shell = s.with("OWNER_URL=postgres://remit_owner"+rest, "REMIT_DATABASE_URL=postgres://remit_serve"+rest, "PATH="+clusters[0].Bin("")+":"+os.Getenv("PATH"))
}

func (s *site) sql(c *localpg.Cluster, statements string) string {
	s.t.Helper()
	return s.with("URL="+c.URL(), "SQL="+statements).bash(`psql -XAt -v ON_ERROR_STOP=1 "$URL" <<<"$SQL"`).exits(exitOK).stdout.String()
}

func (s *site) startReplica() { s.shell, s.replica = s.serve("") }

func (s *site) as(principal string) *shell { return s.with("REMIT_TOKEN=" + s.tokens[principal]) }

func (s *site) pay(code int, invoice, cents, key string) *process {
	s.t.Helper()
	return s.as("payer").run(code, ownPayment+"--json invoice="+invoice+" cents:="+cents+" --key "+key)
}

func TestNoSecondEffectAfterTheLedgerGoesBack(t *testing.T) {
	// Each way keeps the ledger as it is now, and returns how to go back to that.
	for name, keep := range map[string]func(*site, *localpg.Cluster) func(){
		"a backup": func(s *site, _ *localpg.Cluster) func() {
			s.bash(`pg_dump --format=custom --file remit.dump "$OWNER_URL"`).exits(exitOK)
			return func() {
				s.newServer()
				s.bash(`pg_restore --single-transaction --dbname "$OWNER_URL" remit.dump`).exits(exitOK)
			}
		},
		"an asynchronous standby": func(s *site, primary *localpg.Cluster) func() {
			standby := s.startPostgres(primary)
			s.must(standby.Crash()) // so that it hears of nothing more
			return func() {
				s.must(standby.Restart(s.t.Context()))
				s.sql(standby, "SELECT pg_promote()")
				s.pointAt(standby)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, primary := newSite(t)
			s.startReplica()
			s.pay(exitOK, "before", "100", "before")
			waiting := s.pay(exitWaiting, "large", "90000", "large").field("id")
			s.as("auditor").run(exitOK, "checkpoint --out earlier")
			goBack := keep(s, primary)
			forgotten := s.pay(exitOK, "forgotten", "200", "forgotten").field("id")
			s.as("auditor").run(exitOK, "checkpoint --out later")
			s.replica.terminate().exits(exitOK)
			s.must(primary.Crash())

			goBack()
			s.run(exitOK, "restored").says("1 open intent UNKNOWN", "remit restored finish")
			s.startReplica()
			s.as("payer").start(ownPayment + "invoice=forgotten cents:=200 --key forgotten").says("was restored")
			s.as("payer").run(exitDenied, "restored finish")
			s.as("operator").run(exitOK, "restored finish").says("The restore is finished.").omits("disagree with")
			s.as("operator").run(exitError, "restored finish").says("no restore is marked")

			s.pay(exitOK, "forgotten", "200", "forgotten").says(forgotten, "RECOVERED")
			s.pay(exitDuplicate, "forgotten", "200", "planned-again").says(forgotten)
			s.as("payer").start("watch", waiting).says("AWAITING_APPROVAL")
			s.pay(exitOK, "after", "400", "after")
			s.paid(3)
			s.as("payer").run(exitOK, "grant budgets").says("EUR 7.00 EUR 0.00 EUR 49,993.00")
			s.as("auditor").run(exitOK, "reconcile")
			s.as("auditor").run(exitOK, "export --out log")
			s.run(exitOK, "verify log --key remit.key.pub --checkpoint earlier").says("has been restored since")
			s.run(exitError, "verify log --key remit.key.pub --checkpoint later").says("restore")
		})
	}
}

func TestFinishWaitsForEarlierRequests(t *testing.T) {
	sh := inventoried(t, testbed.Timeout("10m")).withDatabase()
	sh = sh.tokenFrom("bootstrap bundle --principal operator")
	sh.run(exitOK, "restored --json").says(`"marked":0`)
	sh, _ = sh.serve("--allow-env BANK_*")
	sh.start("restored finish").says("Waiting", "can land").terminate().exits(exitError).says("not finished")
}

func TestAnEmptyDatabaseIsNotARestoredOne(t *testing.T) {
	production(t).run(exitError, "restored").says("never had a bundle")
}

func TestReplicasFollowAFailoverToASynchronousStandby(t *testing.T) {
	s, primary := newSite(t)
	standby := s.startPostgres(primary)
	s.sql(primary, "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
	testbed.Eventually(t, "the standby", func() bool { return s.sql(primary, "SELECT sync_state FROM pg_stat_replication") == "sync\n" })
	s.pointAt(standby, primary)
	s.startReplica()
	first := s.pay(exitOK, "before", "100", "before").field("id")

	s.must(primary.Crash())
	s.sql(standby, "SELECT pg_promote()")
	testbed.Eventually(t, "the replica to reconnect", func() bool {
		p := s.as("payer").start(ownPayment + "invoice=after cents:=100 --key after")
		<-p.done
		return p.cmd.ProcessState.Success()
	})
	s.pay(exitOK, "before", "100", "before").says(first)
	s.paid(2)
	s.as("auditor").run(exitOK, "export --out log")
	s.run(exitOK, "verify log --key remit.key.pub --complete")
}
