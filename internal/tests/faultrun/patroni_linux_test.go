//go:build integration || slow

package faultrun_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/tests/patroni"
	"github.com/remit/remit/internal/tests/pgproxy"
)

// threeNodes is the set-up of deploy/patroni. Patroni alone decides when to fail over, and to which node.
type threeNodes struct {
	*patroni.Cluster
	// faults strike in this order.
	faults  []nodeFault
	proxied []*pgproxy.Proxy
}

// nodeFault strikes a whole cluster. The nodes that it stops may still be rejoining when it returns.
type nodeFault struct {
	name   string
	strike func(r *run, c *patroni.Cluster)
}

func (d *threeNodes) prepare(s *site) string {
	d.Cluster = patroni.Start(s.t, "../../../deploy/patroni")
	password := rand.Text()
	leader := d.AwaitLeader()
	for _, sql := range []string{
		fmt.Sprintf(`CREATE ROLE remit_owner LOGIN PASSWORD '%s'`, password),
		fmt.Sprintf(`CREATE ROLE remit_serve LOGIN PASSWORD '%s'`, password),
		`CREATE DATABASE remit OWNER remit_owner`,
	} {
		_, err := leader.Query(sql)
		must(s.t, err)
	}
	serving := d.ServingURL(password, func(n *patroni.Node) string {
		proxy := pgproxy.Start(s.t, n.URL())
		d.proxied = append(d.proxied, proxy)
		address, err := url.Parse(proxy.URL())
		must(s.t, err)
		return address.Host
	})
	owner := strings.Replace(serving, "remit_serve", "remit_owner", 1)
	s.remit("migrate", "--database-url", owner, "--serving-role", "remit_serve")
	return serving
}

func (d *threeNodes) proxies() []*pgproxy.Proxy { return d.proxied }

// addFaults spreads its own evenly, so that a node rejoins while the others strike.
func (d *threeNodes) addFaults(r *run, others []fault) []fault {
	r.shuffle(others)
	list := slices.Clone(others)
	for i, f := range d.faults {
		place := i + (i+1)*len(others)/(len(d.faults)+1)
		list = slices.Insert(list, place, r.outage(f.name, func() { f.strike(r, d.Cluster) }))
	}
	return list
}

func (d *threeNodes) awaitRecovery() { d.AwaitWhole() }

var (
	leaderKilled     = nodeFault{"SIGKILL of the leader", func(r *run, c *patroni.Cluster) { replaceLeader(r, c, (*patroni.Node).Kill) }}
	leaderTerminated = nodeFault{"SIGTERM of the leader", func(r *run, c *patroni.Cluster) { replaceLeader(r, c, (*patroni.Node).Terminate) }}
	standbyKilled    = nodeFault{"SIGKILL of the synchronous standby", replaceStandby}
)

func replaceLeader(r *run, c *patroni.Cluster, stop func(*patroni.Node)) {
	leader, _ := c.AwaitWhole()
	stop(leader)
	c.AwaitLeader()
	r.figures.add("automatic failovers", 1)
	leader.Start()
}

func replaceStandby(r *run, c *patroni.Cluster) {
	_, standby := c.AwaitWhole()
	standby.Kill()
	// This commits only once Patroni has made the third node synchronous.
	r.withdraw(grantRevocation)
	standby.Start()
}
