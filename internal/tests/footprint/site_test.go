//go:build slow

// Package footprint_test gives the real binary more than it can hold, inside every stated limit, and
// judges it by its peak resident memory and by the bank's books.
package footprint_test

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var binary = flag.String("binary", "", "test this remit, not one built from the tree")

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	allowedMiB = 700
	// killedMiB is where the shipped limit would end the process.
	killedMiB = 1024
	patience  = 10 * time.Minute
)

// site is one replica in a process of its own, with its bank.
type site struct {
	t    *testing.T
	bank *bank.Bank
	// padding, if set, is a list of records that the bank adds to its answers to requests with paddedMethod.
	padding      atomic.Pointer[string]
	paddedMethod string

	// ctx ends when the replica has been killed.
	ctx      context.Context
	dir      string
	env      []string
	pid      int
	grpcAddr string
	httpAddr string
	conn     *grpc.ClientConn
	tokens   map[string]string

	intents   remitv1.IntentServiceClient
	authority remitv1.AuthorityServiceClient
	audit     remitv1.AuditServiceClient
}

// withItems lets a payment have line items, which are sent to the bank.
var withItems = []tb.Edit{
	tb.Replace("        to: {type: string}\n", `        to: {type: string}
        items:
          type: array
          items: {type: object, properties: {sku: {type: string}, n: {type: integer}, cents: {type: integer}}}
`),
	tb.Replace(`"cents": params.cents}'`, `"cents": params.cents, "params": params}'`),
}

func newSite(t *testing.T, edits ...tb.Edit) *site {
	s := &site{t: t, dir: t.TempDir(), bank: bank.New(bank.Options{Token: tb.BankToken}), tokens: map[string]string{}}
	target := httptest.NewServer(s)
	t.Cleanup(target.Close)
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "REMIT_") || strings.HasPrefix(v, "GOMEMLIMIT=") || strings.HasPrefix(v, "GOGC=")
	})
	s.env = append(s.env, "REMIT_DATABASE_URL="+pgtest.URL(t), "REMIT_KEY_FILE=remit.key", "BANK_URL="+target.URL, "BANK_TOKEN="+tb.BankToken)
	s.must(os.Mkdir(filepath.Join(s.dir, "bundle"), 0o700))
	for name, content := range tb.Bundle(t, edits...) {
		s.must(os.WriteFile(filepath.Join(s.dir, "bundle", name), content, 0o600))
	}
	s.remit("key", "new", "remit.key")
	s.tokens["operator"] = s.remit("bootstrap", "bundle", "--principal", "operator")
	s.serve()
	for _, name := range []string{"payer", "stranger", "auditor", "approver-a", "approver-b"} {
		s.tokens[name] = s.remit("token", "create", name, "--addr", s.grpcAddr, "--token", s.tokens["operator"])
	}
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	padding := s.padding.Load()
	if padding == nil || r.Method != s.paddedMethod {
		s.bank.ServeHTTP(w, r)
		return
	}
	answer := httptest.NewRecorder()
	s.bank.ServeHTTP(answer, r)
	w.WriteHeader(answer.Code)
	before, after, isPage := strings.Cut(answer.Body.String(), `"payments":[`)
	switch {
	case !isPage:
		fmt.Fprint(w, `{"history":[`, *padding, "],", before[1:])
	case strings.HasPrefix(after, "]"):
		fmt.Fprint(w, before, `"payments":[`, *padding, after)
	default:
		fmt.Fprint(w, before, `"payments":[`, *padding, ",", after)
	}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	program := *binary
	if program == "" {
		program = filepath.Join(s.dir, "remit")
	}
	if _, err := os.Stat(program); err != nil && *binary == "" {
		if out, err := exec.Command("go", "build", "-o", program, "../../../cmd/remit").CombinedOutput(); err != nil {
			s.t.Fatalf("building remit: %v\n%s", err, out)
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	return cmd
}

func (s *site) remit(args ...string) string {
	s.t.Helper()
	var problems strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("remit %s: %v\n%s", args[0], err, &problems)
	}
	return strings.TrimSpace(string(out))
}

// serve starts the replica, with no GOMEMLIMIT, and judges its peak when the test ends.
func (s *site) serve() {
	cmd := s.command("serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", "--rate", "0", "--allow-env", "BANK_URL", "--allow-env", "BANK_TOKEN")
	log, err := cmd.StderrPipe()
	s.must(err)
	s.must(cmd.Start())
	s.pid = cmd.Process.Pid
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 1<<20)
	for s.grpcAddr == "" && lines.Scan() {
		var record struct{ Msg, GRPC, HTTP string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Msg == "serving" {
			s.grpcAddr = record.GRPC
			s.httpAddr = record.HTTP
		}
	}
	var stop context.CancelFunc
	s.ctx, stop = context.WithTimeout(s.t.Context(), patience)
	var watching sync.WaitGroup
	watching.Go(func() {
		for lines.Scan() {
			if strings.Contains(lines.Text(), `"level":"ERROR"`) {
				s.t.Errorf("the replica logged: %.500s", lines.Text())
			}
		}
	})
	watching.Go(func() {
		for s.ctx.Err() == nil && s.peakMiB() < killedMiB {
			time.Sleep(50 * time.Millisecond)
		}
		peak := s.peakMiB()
		s.t.Logf("peak: %d MiB", peak)
		if peak == 0 || peak > allowedMiB {
			s.t.Errorf("the replica has died, or passed %d MiB", allowedMiB)
		}
		stop()
		_ = cmd.Process.Kill()
	})
	s.t.Cleanup(func() {
		watching.Wait()
		_ = cmd.Wait()
	})
	if s.grpcAddr == "" {
		s.t.Fatal("the replica did not start")
	}
	s.conn = s.dial()
	s.intents = remitv1.NewIntentServiceClient(s.conn)
	s.authority = remitv1.NewAuthorityServiceClient(s.conn)
	s.audit = remitv1.NewAuditServiceClient(s.conn)
}

// dial gives a connection that takes in little more than its caller reads.
func (s *site) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient(s.grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), grpc.WithStaticConnWindowSize(16<<20), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	s.must(err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *site) peakMiB() int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	_, rest, _ := strings.Cut(string(text), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib >> 10
}

// as gives the context for a principal's calls. One who has no token sends a bad one.
func (s *site) as(principal string) context.Context {
	return metadata.AppendToOutgoingContext(s.ctx, "authorization", s.bearer(principal))
}

func (s *site) bearer(principal string) string {
	if token, ok := s.tokens[principal]; ok {
		return "Bearer " + token
	}
	return "Bearer not-a-token"
}

// atOnce makes n calls at the same time, and counts their codes. Any but those allowed fails the test.
func (s *site) atOnce(n int, call func(i int) error, allowed ...codes.Code) map[codes.Code]int {
	s.t.Helper()
	failures := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { failures[i] = call(i) })
	}
	calls.Wait()
	counts := map[codes.Code]int{}
	for _, err := range failures {
		if !slices.Contains(allowed, status.Code(err)) {
			s.t.Fatalf("a call failed: %.300v", err)
		}
		counts[status.Code(err)]++
	}
	s.t.Logf("%d calls at once: %v", n, counts)
	return counts
}

// insisting repeats a call that is refused for overload.
func (s *site) insisting(call func() error) error {
	for {
		err := call()
		if status.Code(err) != codes.ResourceExhausted || s.ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Second)
	}
}

func (s *site) execute(p *remitv1.Proposal, wait time.Duration) error {
	_, err := s.intents.Execute(s.as("payer"), tb.Executing(p, wait))
	return err
}

// count is the number of intents in these states, or in any.
func (s *site) count(states ...remitv1.State) int {
	s.t.Helper()
	n := 0
	request := &remitv1.ListIntentsRequest{States: states, PageSize: 1000}
	for {
		page, err := s.intents.ListIntents(s.as("auditor"), request)
		s.must(err)
		n += len(page.GetIntents())
		request.PageToken = page.GetNextPageToken()
		if request.PageToken == "" {
			return n
		}
	}
}

// allPaid waits until n intents have succeeded, and checks that the bank paid each once.
func (s *site) allPaid(n int) {
	s.t.Helper()
	for s.count(remitv1.State_STATE_SUCCEEDED) < n {
		if ended := s.count(remitv1.State_STATE_FAILED, remitv1.State_STATE_DENIED, remitv1.State_STATE_ESCALATED); ended > 0 {
			s.t.Fatalf("%d intents have failed, been denied or escalated", ended)
		}
		time.Sleep(2 * time.Second)
	}
	references := map[string]bool{}
	for _, p := range s.bank.Payments() {
		references[p.Reference] = true
	}
	if len(references) != n || len(s.bank.Payments()) != n {
		s.t.Fatalf("the bank has %d payments for %d intents; want %d", len(s.bank.Payments()), len(references), n)
	}
}

// lineItems are 50 kB as JSON.
var lineItems = sync.OnceValue(func() *structpb.Value {
	var items []any
	for i := range 1330 {
		items = append(items, map[string]any{"sku": fmt.Sprintf("SKU-%05d", i), "n": 1, "cents": 100})
	}
	value, _ := structpb.NewValue(items) // they are all JSON
	return value
})

func largePayment(i int) *remitv1.Proposal {
	p := tb.Payment(fmt.Sprint("large-", i), 1)
	p.Params.Fields["items"] = lineItems()
	return p
}

// hold makes the bank wait before it pays, until the result is called.
func (s *site) hold() (release func()) {
	released := make(chan struct{})
	s.bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(released) })
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)
	return release
}
