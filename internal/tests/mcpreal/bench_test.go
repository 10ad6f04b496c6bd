//go:build integration

package mcpreal

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/testbed"
)

// BenchmarkRead reports the median time of one read made directly, of the same read through /mcp, and the
// difference. The client and Remit share this process, and Postgres flushes every commit.
func BenchmarkRead(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as `remit serve` does
	b.Run("filesystem server by command", func(b *testing.B) {
		root, command := filesystemServer(b)
		path := filepath.Join(root, "notes.txt")
		content := strings.Repeat("0123456789", 100)
		check(b, os.WriteFile(path, []byte(content), 0o644))
		read := &mcp.CallToolParams{Name: "read_text_file", Arguments: object{"path": path}}
		direct := &mcp.CommandTransport{Command: exec.Command(command[0], command[1:]...)}
		timeReads(b, direct, strings.Join(command, " "), read, content)
	})
	b.Run("fixture by URL", func(b *testing.B) {
		tools := newFixture(b)
		read := &mcp.CallToolParams{Name: "test_simple_text", Arguments: object{}}
		timeReads(b, &mcp.StreamableClientTransport{Endpoint: tools.url}, tools.url, read, simpleText)
	})
}

func timeReads(b *testing.B, toServer mcp.Transport, target string, read *mcp.CallToolParams, want string) {
	cluster, err := localpg.Start(context.Background(), localpg.Options{Fsync: true})
	check(b, err)
	b.Cleanup(func() { _ = cluster.Stop() })
	bed := serve(b, testbed.Options{DatabaseURL: cluster.URL(), Files: draft(b, target, read.Name)}, target)
	toRemit := &mcp.StreamableClientTransport{Endpoint: mcpURL(bed), HTTPClient: &http.Client{Transport: bearer(bed.Token("agent"))}}
	readDirectly := timer(b, toServer, read, want)
	readThrough := timer(b, toRemit, read, want)

	const warmUp = 100
	for range warmUp {
		readDirectly()
		readThrough()
	}
	// The two take turns, so that whatever else the machine does slows both.
	var direct, through []time.Duration
	for b.Loop() {
		direct = append(direct, readDirectly())
		through = append(through, readThrough())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMilliseconds(direct), "direct-ms")
	b.ReportMetric(medianMilliseconds(through), "through-ms")
	b.ReportMetric(medianMilliseconds(through)-medianMilliseconds(direct), "added-ms")
}

// timer connects, and gives a function that makes the read and says how long it took.
func timer(b *testing.B, transport mcp.Transport, read *mcp.CallToolParams, want string) func() time.Duration {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "benchmark", Version: "1"}, nil).Connect(b.Context(), transport, nil)
	check(b, err)
	b.Cleanup(func() { session.Close() })
	return func() time.Duration {
		// The SDK adds its revision to the params that it is given.
		params := *read
		began := time.Now()
		result, err := session.CallTool(b.Context(), &params)
		took := time.Since(began)
		check(b, err)
		if text, ok := result.Content[0].(*mcp.TextContent); !ok || text.Text != want {
			b.Fatalf("the read gave %+v", result.Content[0])
		}
		return took
	}
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// bearer sends requests with a token.
type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}
