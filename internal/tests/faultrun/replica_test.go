//go:build integration || slow

package faultrun_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	tb "github.com/remit/remit/internal/tests/testbed"
)

const (
	// memoryCap is the limit in deploy/kubernetes, and memoryBound what a replica must stay under.
	memoryCap   = 1 << 30
	memoryBound = 700 << 20
)

// replica is a place for one `remit serve` after another.
type replica struct {
	site *site
	cmd  *exec.Cmd
	// logged is closed once the process's log has ended.
	logged chan struct{}
	conn   atomic.Pointer[grpc.ClientConn]
	paused atomic.Bool
	// peak is the most memory that any of its processes has had.
	peak int
}

// start is a supervisor: a replica exits if it meets a fault while it starts.
func (r *replica) start() {
	tb.Eventually(r.site.t, "a replica to start", func() bool {
		r.cmd = r.site.command("serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", "--rate", "0", "--allow-env", "BANK_URL")
		log, err := r.cmd.StderrPipe()
		must(r.site.t, err)
		must(r.site.t, r.cmd.Start())
		must(r.site.t, capMemory(r.cmd.Process.Pid, memoryCap))
		serving := make(chan string, 1)
		r.logged = make(chan struct{})
		go r.read(log, serving)
		addr, ok := <-serving
		if !ok {
			_ = r.wait()
			return false
		}
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
		must(r.site.t, err)
		r.conn.Store(conn)
		return true
	})
}

// read follows the log. Faults may fill it with warnings, but not with bugs or breaks.
func (r *replica) read(log io.Reader, serving chan<- string) {
	defer close(r.logged)
	defer close(serving)
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 1<<20)
	served := false
	for lines.Scan() {
		var record struct{ Msg, GRPC, Kind string }
		err := json.Unmarshal(lines.Bytes(), &record)
		switch {
		case record.Msg == "serving":
			served = true
			serving <- record.GRPC
		case err != nil && !served:
			r.site.t.Logf("a replica did not start: %s", lines.Text())
		case record.Kind == "left_standing": // the bank may refuse an undo, and judgeJobs holds the batch to its books
		case strings.HasPrefix(lines.Text(), "panic"), strings.HasPrefix(lines.Text(), "fatal error"), record.Msg == "a call failed", record.Msg == "a break was opened":
			r.site.t.Errorf("a replica logged: %s", lines.Text())
		}
	}
}

func (r *replica) signal(s syscall.Signal) { _ = r.cmd.Process.Signal(s) }

func (r *replica) measure() { r.peak = max(r.peak, peakMemory(r.cmd.Process.Pid)) }

func (r *replica) wait() error {
	<-r.logged
	if conn := r.conn.Load(); conn != nil {
		defer conn.Close()
	}
	return r.cmd.Wait()
}

func (r *replica) kill() {
	r.measure()
	r.signal(syscall.SIGKILL)
	_ = r.wait()
	if state := r.cmd.ProcessState; state != nil && state.Exited() {
		r.site.t.Errorf("a replica had ended by itself: %v", state)
	}
}

// call asks any replica, and others after it, until one gives an answer. It gives up after a time
// in which any outage is long over.
func call[Response any](s *site, token string, ask func(context.Context, *grpc.ClientConn) (Response, error)) (Response, error) {
	for end, wait := time.Now().Add(2*tb.Patience), 5*time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		ctx, cancel := context.WithTimeout(signed(s.t.Context(), token), 10*time.Second)
		resp, err := ask(ctx, s.balance())
		cancel()
		switch status.Code(err) {
		case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted:
			if time.Now().Before(end) && s.t.Context().Err() == nil {
				time.Sleep(wait)
				continue
			}
		}
		return resp, err
	}
}

func signed(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// balance passes over a paused replica, as a load balancer soon would.
func (s *site) balance() *grpc.ClientConn {
	i := rand.IntN(len(s.replicas))
	if s.replicas[i].paused.Load() {
		i = (i + 1) % len(s.replicas)
	}
	return s.replicas[i].conn.Load()
}
