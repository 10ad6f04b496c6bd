//go:build integration

package server_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

// realRedis is a redis-server with the users that docs/redis.md shows. Its methods panic on an error.
type realRedis struct {
	t         *testing.T
	addr, dir string
	process   *exec.Cmd
	admin     *redis.Client
}

// newRedis prepares a server, with users for these agents and for two replicas, remit and remit2.
func newRedis(t *testing.T, agents ...string) *realRedis {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	r := &realRedis{t: t, addr: listener.Addr().String(), dir: t.TempDir()}
	page := string(must(os.ReadFile("../docs/redis.md")))
	documented := func(user string) string { return regexp.MustCompile(`(?m)^user ` + user + ` .*$`).FindString(page) }
	users := []string{
		documented("default"),
		documented("remit"),
		strings.Replace(documented("remit"), "remit on >remit", "remit2 on >remit2", 1),
		"user admin on >admin-secret ~* +@all",
	}
	for _, agent := range agents {
		users = append(users, strings.ReplaceAll(documented("asker"), "asker", agent))
	}
	must(0, os.WriteFile(filepath.Join(r.dir, "users.acl"), []byte(strings.Join(users, "\n")), 0o600))
	r.admin = r.as("admin")
	t.Cleanup(func() { r.admin.Close() })
	t.Cleanup(r.kill)
	return r
}

// start loads what an earlier start has kept, if both have persistence.
func (r *realRedis) start(persistence bool) *realRedis {
	_, port, _ := net.SplitHostPort(r.addr)
	args := []string{"--bind", "127.0.0.1", "--port", port, "--dir", r.dir, "--aclfile", filepath.Join(r.dir, "users.acl"), "--save", ""}
	if persistence {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always")
	}
	r.process = exec.Command("redis-server", args...)
	must(0, r.process.Start())
	tb.Eventually(r.t, "Redis", func() bool { return r.admin.Ping(r.t.Context()).Err() == nil })
	return r
}

func (r *realRedis) kill() {
	if r.process != nil {
		_ = r.process.Process.Kill()
		_ = r.process.Wait()
		r.process = nil
	}
}

func (r *realRedis) as(user string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: r.addr, Username: user, Password: user + "-secret", ReadTimeout: tb.Patience})
}

// readBy has a replica read the outboxes of some senders, as one of Redis's users.
func (r *realRedis) readBy(user string, senders ...string) func(*server.Config) {
	return func(c *server.Config) {
		c.RelayURL = "redis://" + user + ":" + user + "-secret@" + r.addr
		c.RedisSenders = senders
	}
}

// add writes an entry to an agent's outbox, as that agent.
func (r *realRedis) add(agent string, pairs ...string) string {
	client := r.as(agent)
	defer client.Close()
	return must(client.XAdd(r.t.Context(), &redis.XAddArgs{Stream: "remit:outbox:" + agent, Values: pairs}).Result())
}

// result adds an entry with a task's result.
func (r *realRedis) result(agent, run, parent, payload string, more ...string) string {
	return r.add(agent, append([]string{"swarm_id", run, "parent_id", parent, "type", "result", "payload", payload}, more...)...)
}

func (r *realRedis) backlog(agent string) int64 {
	return must(r.admin.XLen(r.t.Context(), "remit:outbox:"+agent).Result())
}

func (r *realRedis) awaitSettled(agent string) {
	r.t.Helper()
	tb.Eventually(r.t, "the outbox of "+agent+" to empty", func() bool { return r.backlog(agent) == 0 })
}

// letter is an entry of an inbox.
type letter struct {
	ID      string `json:"msg_id"`
	Parent  string `json:"parent_id"`
	Type    string `json:"type"`
	Payload string `json:"payload"`
}

// inbox lists an agent's entries of one type, without repeats, as that agent reads them.
func (r *realRedis) inbox(agent, kind string) (letters []letter) {
	client := r.as(agent)
	defer client.Close()
	for _, entry := range must(client.XRange(r.t.Context(), "remit:inbox:"+agent, "-", "+").Result()) {
		var l letter
		must(0, json.Unmarshal(must(json.Marshal(entry.Values)), &l))
		if l.Type == kind && !slices.Contains(letters, l) {
			letters = append(letters, l)
		}
	}
	return letters
}

func (r *realRedis) await(agent, kind string, n int) (letters []letter) {
	r.t.Helper()
	tb.Eventually(r.t, "a "+kind+" for "+agent, func() bool {
		letters = r.inbox(agent, kind)
		return len(letters) >= n
	})
	return letters
}

// refused settles an agent's outbox, and fails the test unless its refusals have exactly these codes.
func (r *realRedis) refused(agent string, codes ...string) []letter {
	r.t.Helper()
	r.awaitSettled(agent)
	letters := r.inbox(agent, "refusal")
	same := func(l letter, code string) bool { return strings.Contains(l.Payload, `"code":"`+code+`"`) }
	if !slices.EqualFunc(letters, codes, same) {
		r.t.Fatalf("%s was refused %v; want %v", agent, letters, codes)
	}
	return letters
}
