package patroni

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// unreplaced finds a variable, or a path that lies outside the cluster's folder.
var unreplaced = regexp.MustCompile(`\$\{\w+\}|/var/(lib|run)/|/dev/`)

// fill reads a shipped file and replaces each old text with its new one.
func (c *Cluster) fill(name string, oldNew ...string) string {
	shipped, err := os.ReadFile(filepath.Join(c.shipped, name))
	must(c.t, err)
	text := strings.NewReplacer(oldNew...).Replace(string(shipped))
	if left := unreplaced.FindString(text); left != "" {
		c.t.Fatalf("the test does not know what to put for %s in %s", left, name)
	}
	return text
}

// everyNode pairs each node's address at this port in the shipped files with its address here.
func (c *Cluster) everyNode(port int, address func(*Node) string) (oldNew []string) {
	for i, n := range c.Nodes {
		oldNew = append(oldNew, fmt.Sprintf("${DB%d}:%d", i+1, port), address(n))
	}
	return oldNew
}

func (c *Cluster) etcdFile(n *Node) string {
	return c.fill("etcd.yaml", append(c.everyNode(2380, func(n *Node) string { return n.etcdPeer }),
		"${NAME}", n.Name,
		"${ADDRESS}:2379", n.etcdClient,
		"${ADDRESS}:2380", n.etcdPeer,
		"/var/lib/etcd/remit", c.folder.path(n.Name+"-etcd"),
	)...)
}

func (c *Cluster) patroniFile(n *Node) string {
	return c.fill("patroni.yaml", append(c.everyNode(2379, func(n *Node) string { return n.etcdClient }),
		"${NAME}", n.Name,
		"${ADDRESS}:8008", n.api,
		"connect_address: ${ADDRESS}:5432", "connect_address: "+n.relay.address,
		"${ADDRESS}:5432", n.postgres,
		"${NETWORK}", "127.0.0.1/32",
		"${PATRONI_PASSWORD}", c.password,
		"${POSTGRES_PASSWORD}", c.password,
		"${REPLICATOR_PASSWORD}", c.password,
		"/usr/lib/postgresql/15/bin", c.postgresPrograms(),
		"/var/lib/postgresql/remit", c.folder.path(n.Name),
		"/var/run/postgresql", c.folder.dir,
		"/dev/watchdog", c.folder.path("no-watchdog"),
	)...)
}

func (c *Cluster) postgresPrograms() string {
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // the pattern is well formed
	if len(servers) == 0 {
		c.t.Fatal("Debian's Postgres is not installed; install it with `apt-get install postgresql`")
	}
	return filepath.Dir(servers[len(servers)-1])
}

// ServingURL is the shipped URL for Remit's replicas, with this password and these addresses for the nodes.
func (c *Cluster) ServingURL(password string, address func(*Node) string) string {
	text := c.fill("remit.env", append(c.everyNode(5432, address), "${SERVE_PASSWORD}", password)...)
	_, rest, found := strings.Cut(text, "REMIT_DATABASE_URL=")
	if !found {
		c.t.Fatal("remit.env sets no REMIT_DATABASE_URL")
	}
	url, _, _ := strings.Cut(rest, "\n")
	return url
}
