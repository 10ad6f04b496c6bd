package patroni

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"
)

// patience allows for a failover and a rewind on a loaded machine.
const patience = 4 * time.Minute

// Cluster is three nodes and their etcd. Call its methods from the test's own goroutine.
type Cluster struct {
	Nodes []*Node

	t        testing.TB
	shipped  string
	folder   *folder
	password string
}

// Start runs the files in the folder shipped, with only their addresses, paths and secrets replaced,
// until the test ends. It returns once the cluster is whole.
func Start(t testing.TB, shipped string) *Cluster {
	t.Helper()
	if _, err := os.Stat(programs + "/usr/bin/patroni"); err != nil {
		t.Fatalf("%v; `.ci/run patroni` unpacks it", err)
	}
	c := &Cluster{t: t, shipped: shipped, folder: newFolder(t), password: rand.Text()}
	for i := range 3 {
		n := &Node{
			Name: fmt.Sprintf("db-%d", i+1), cluster: c,
			postgres: reserve(t), api: reserve(t), etcdClient: reserve(t), etcdPeer: reserve(t),
		}
		n.relay = startRelay(t, n.postgres)
		c.Nodes = append(c.Nodes, n)
	}
	for _, n := range c.Nodes {
		file := n.Name + "-etcd.yaml"
		c.folder.write(file, c.etcdFile(n))
		c.folder.start(n.Name+"-etcd.log", programs+"/usr/bin/etcd", "--config-file", c.folder.path(file))
	}
	for _, n := range c.Nodes {
		c.await("etcd", func() bool { return answers(n.etcdClient, "/health") })
		c.folder.write(n.Name+".yaml", c.patroniFile(n))
		n.Start()
	}
	c.AwaitWhole()
	return c
}

// AwaitLeader returns the node that holds the leader's key and takes writes.
func (c *Cluster) AwaitLeader() (leader *Node) {
	c.t.Helper()
	c.await("a leader", func() bool {
		leader = c.find("/primary")
		return leader != nil
	})
	return leader
}

// AwaitWhole waits until both standbys stream from the leader, and Patroni would promote one of them.
func (c *Cluster) AwaitWhole() (leader, synchronous *Node) {
	c.t.Helper()
	c.await("a leader with two standbys, one of them synchronous", func() bool {
		leader = c.find("/primary")
		synchronous = c.Successor()
		if leader == nil || synchronous == nil {
			return false
		}
		streaming, err := leader.Query(`SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming' ORDER BY 1`)
		return err == nil && fmt.Sprint(streaming) == "[async sync]"
	})
	return leader, synchronous
}

// Successor is the standby that Patroni would promote. It is nil if none is known to have every
// acknowledged commit, and then only the leader itself can lead again.
func (c *Cluster) Successor() *Node { return c.find("/synchronous") }

// find returns a node that passes one of Patroni's health checks, or nil.
func (c *Cluster) find(check string) *Node {
	for _, n := range c.Nodes {
		if answers(n.api, check) {
			return n
		}
	}
	return nil
}

func (c *Cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(end) {
			c.folder.showLogs()
			c.t.Fatalf("still waiting for %s", what)
		}
	}
}

var checker = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func answers(address, path string) bool {
	response, err := checker.Get("http://" + address + path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
