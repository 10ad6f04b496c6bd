//go:build integration

package server_test

import (
	"net"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestTheRelayCatchesUpWithARealRedis(t *testing.T) {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	addr := listener.Addr().String()
	listener.Close()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.RelayURL = "redis://" + addr }}, tb.File("team.yaml", smallTeam))
	run := openRun(bed, "asker", "team", "s")
	handle := run.do("asker", "ask", `{"text": "sent while Redis is away"}`)

	_, port, _ := net.SplitHostPort(addr)
	process := exec.CommandContext(t.Context(), "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	must(0, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	streams := redis.NewClient(&redis.Options{Addr: addr})
	defer streams.Close()
	first := func(principal string) (fields map[string]any) {
		tb.Eventually(t, "an entry for "+principal, func() bool {
			for _, entry := range streams.XRangeN(t.Context(), "remit:inbox:"+principal, "-", "+", 1).Val() {
				fields = entry.Values
			}
			return fields != nil
		})
		return fields
	}
	got := first("replier")
	if got["msg_id"] != handle || got["swarm_id"] != run.id || got["payload"] != `{"text":"sent while Redis is away"}` || len(got) != 9 {
		t.Fatalf("the stream holds %v", got)
	}
	if keys := streams.Keys(t.Context(), "*").Val(); len(keys) != 1 {
		t.Errorf("a dormant task's owner has a stream: %v", keys)
	}

	// The entry's own fields, changed as an agent would, are a valid answer.
	got["parent_id"], got["msg_id"], got["from_agent"], got["to_agent"], got["type"] = got["msg_id"], "m2", "replier", "asker", "query"
	must(streams.XAdd(t.Context(), &redis.XAddArgs{Stream: "remit:inbox:checker", Values: got}).Result())
	must(run.as("replier").Send(t.Context(), &remitv1.SendRequest{Envelopes: []*structpb.Struct{must(structpb.NewStruct(got))}}))
	if back := first("asker"); back["type"] != "query" || back["from_agent"] != "replier" {
		t.Errorf("the asker's stream holds %v", back)
	}
	if n := run.get("asker").GetMessages(); n != 2 {
		t.Errorf("the run has %d messages; what was put straight into Redis must not count", n)
	}
}

func TestAnInboxThatRefusesDoesNotFillTheOthersWithRepeats(t *testing.T) {
	bed, run, streams := outboxBed(t)
	streams.start(false)
	must(streams.admin.Set(t.Context(), "remit:inbox:asker", "no stream", 0).Result())
	run.do("asker", "ask", hello)
	run.revise("replier", "reply", "ask")
	bed.Start(streams.readBy("remit"))
	streams.await("replier", "result", 1)
	run.do("asker", "ask", `{"text": "past the one that is stuck"}`)
	streams.await("replier", "result", 2)

	must(streams.admin.Del(t.Context(), "remit:inbox:asker").Result())
	streams.await("asker", "query", 1)
	if n := streams.admin.XLen(t.Context(), "remit:inbox:replier").Val(); n != 2 {
		t.Errorf("two messages made %d entries", n)
	}
}
