package server_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	watchIntents = "IntentService/WatchIntents"
	heartbeat    = `{"heartbeat":{}}` + "\n"
	streamEnd    = `{"end":{}}` + "\n"
)

func heartbeatEvery(seconds string) http.Header { return http.Header{"Remit-Heartbeat": {seconds}} }

func watching(in *remitv1.Intent) string { return `{"intentIds": ["` + in.GetId() + `"]}` }

// isLine reports whether a line is whole, has the key, and holds the text.
func isLine(line, key, text string) bool {
	return strings.HasPrefix(line, `{"`+key+`":`) && strings.HasSuffix(line, "\n") && strings.Contains(line, text)
}

func withoutHeartbeats(lines []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return line == heartbeat })
}

func TestAJSONStreamHasHeartbeatsAndAnEndOnlyIfAsked(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	c := newJSONClient(t, bed)
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	plain := c.call("payer", watchIntents, watching(in), nil)
	asked := c.call("payer", watchIntents, watching(in), heartbeatEvery("1"))
	for line := asked.next(); !isLine(line, "result", "STATE_AWAITING_APPROVAL"); line = asked.next() {
		if line != heartbeat {
			t.Fatalf("the stream began with %q", line)
		}
	}
	for range 2 {
		if line := asked.next(); line != heartbeat {
			t.Fatalf("the idle stream sent %q", line)
		}
	}
	must(bed.As("payer").Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: in.GetId()}))

	lines := withoutHeartbeats(asked.rest())
	if len(lines) != 2 || !isLine(lines[0], "result", "STATE_CANCELLED") || lines[1] != streamEnd {
		t.Errorf("with the header it ended with %q", lines)
	}
	lines = plain.rest()
	if len(lines) != 2 || !isLine(lines[0], "result", "STATE_AWAITING_APPROVAL") || !isLine(lines[1], "result", "STATE_CANCELLED") {
		t.Errorf("without the header it was %q", lines)
	}
	if plain.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("nginx would buffer a stream with the headers %v", plain.Header)
	}
}

func TestAJSONStreamMayBeEmpty(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	c := newJSONClient(t, bed)
	paid := bed.As("payer").Execute(tb.Payment("a", 100))
	request := `{"states": ["STATE_FAILED"], "intentIds": ["` + paid.GetId() + `"]}`
	plain := c.call("payer", watchIntents, request, nil)
	if lines := plain.rest(); len(lines) != 0 || plain.StatusCode != http.StatusOK || plain.Header.Get("Content-Type") != "application/json" {
		t.Errorf("got %s %v %q", plain.Status, plain.Header, lines)
	}
	if lines := c.call("payer", watchIntents, request, heartbeatEvery("3600")).rest(); !slices.Equal(lines, []string{streamEnd}) {
		t.Errorf("with the header it was %q", lines)
	}
}

func TestAnErrorBeforeAJSONStreamsFirstLineHasItsStatus(t *testing.T) {
	t.Parallel()
	c := newJSONClient(t, tb.New(t, tb.Options{}))
	const missing = `{"intentIds": ["in_none"]}`
	for name, refused := range map[string]struct {
		principal string
		request   string
		header    http.Header
		status    int
		wrapped   bool
	}{
		"no credential":        {"", `{}`, nil, 401, false},
		"bad JSON":             {"payer", `{`, nil, 400, false},
		"too large":            {"payer", strings.Repeat(" ", 6<<20), nil, 400, false},
		"a heartbeat of zero":  {"payer", `{}`, heartbeatEvery("0"), 400, false},
		"a heartbeat of 15s":   {"payer", `{}`, heartbeatEvery("15s"), 400, false},
		"too slow a heartbeat": {"payer", `{}`, heartbeatEvery("3601"), 400, false},
		"no intent":            {"payer", missing, nil, 404, true},
		"no intent, if asked":  {"payer", missing, heartbeatEvery("3600"), 404, true},
	} {
		answer := c.call(refused.principal, watchIntents, refused.request, refused.header)
		lines := answer.rest()
		if answer.StatusCode != refused.status || len(lines) != 1 || isLine(lines[0], "error", "") != refused.wrapped {
			t.Errorf("%s: got %s %q", name, answer.Status, lines)
		}
	}
}

func TestAStoppingReplicaEndsAJSONStreamWithAnError(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	c := newJSONClient(t, bed)
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	answers := []jsonAnswer{
		c.call("payer", watchIntents, watching(in), nil),
		c.call("auditor", "AuditService/WatchReceipts", `{"fromPosition": "0"}`, nil),
		// This one has nothing to send, so only a heartbeat brings its headers.
		c.call("stranger", watchIntents, `{}`, heartbeatEvery("1")),
	}
	bed.Stop(tb.Patience)
	for _, answer := range answers {
		lines := answer.rest()
		if answer.StatusCode != http.StatusOK || len(lines) < 2 || !isLine(lines[len(lines)-1], "error", "STOPPING") {
			t.Errorf("%s: got %s %q", answer.path, answer.Status, lines)
		}
	}
}

func TestAJSONStreamThatMeetsItsDeadlineHasNoEndLine(t *testing.T) {
	t.Parallel()
	c := newJSONClient(t, tb.New(t, tb.Options{}))
	header := heartbeatEvery("1")
	header.Set("Grpc-Timeout", "3S")
	answer := c.call("payer", watchIntents, `{}`, header)
	body := string(must(io.ReadAll(answer.lines)))
	if last := strings.ReplaceAll(body, heartbeat, ""); !isLine(last, "error", `"code":4`) || strings.Count(last, "\n") != 1 {
		t.Errorf("got %q", body)
	}
}
