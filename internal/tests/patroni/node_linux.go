package patroni

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Node is one Patroni and its Postgres.
type Node struct {
	Name string

	cluster *Cluster
	patroni *process
	relay   *relay
	// These are addresses on loopback.
	postgres, api, etcdClient, etcdPeer string
}

// URL reaches this node's Postgres as the superuser, even while the node is cut off.
func (n *Node) URL() string {
	return fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", n.cluster.password, n.postgres)
}

// Query runs SQL as the superuser, and returns the first column of its rows as text.
func (n *Node) Query(sql string) (column []string, err error) {
	ctx, cancel := context.WithTimeout(n.cluster.t.Context(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, n.URL())
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			column = append(column, string(row[0]))
		}
	}
	return column, err
}

// Start starts a node that is down, with its network mended. It rejoins by itself.
func (n *Node) Start() {
	n.relay.reset()
	f := n.cluster.folder
	n.patroni = f.start(n.Name+".log", "/usr/bin/python3", programs+"/usr/bin/patroni", f.path(n.Name+".yaml"))
}

// Kill sends SIGKILL to Patroni and to every process of Postgres. The leader's key is left to expire.
func (n *Node) Kill() {
	n.end(syscall.SIGKILL)
	n.relay.reset()
}

// Terminate sends SIGTERM to Patroni, which stops Postgres and gives up the leader's key.
func (n *Node) Terminate() { n.end(syscall.SIGTERM) }

func (n *Node) end(s syscall.Signal) {
	n.patroni.signal(s)
	n.cluster.await(n.Name+" to end", func() bool {
		select {
		case <-n.patroni.ended:
			return true
		default:
			return false
		}
	})
}

// Hang stops Patroni with SIGSTOP until the node is killed. Its Postgres goes on, even once another leads.
func (n *Node) Hang() { n.patroni.signal(syscall.SIGSTOP) }

// CutOff silences the network between this node's Postgres and the other nodes. No connection
// closes, so Postgres notices only after wal_sender_timeout, which is a minute.
func (n *Node) CutOff() { n.relay.silent.Store(true) }

// KillBackend sends SIGKILL to a process that this node's pg_stat_activity has just listed.
func (n *Node) KillBackend(pid int) {
	_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
}
