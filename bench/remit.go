package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	// The benchmark runs in its own folder, inside the product's.
	productDir = ".."
	bundleDir  = productDir + "/examples/payments"
	// With a fixed window gRPC does not ping the server, to size it, after nearly every reply.
	window = 4 << 20
)

// remit is the real binary, with default settings but for the rate limit.
type remit struct {
	replicas []*replica
	tokens   map[string]string
	approval bool
	turn     atomic.Uint64
}

type replica struct {
	process *exec.Cmd
	conn    *grpc.ClientConn
	remitv1.IntentServiceClient
}

func openRemit(ctx context.Context, r *rig, replicas int) (*remit, error) {
	if r.tokens == nil {
		if err := r.installRemit(ctx); err != nil {
			return nil, err
		}
	}
	s := &remit{tokens: r.tokens}
	for range replicas {
		started, err := r.startReplica(ctx)
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.replicas = append(s.replicas, started)
	}
	return s, nil
}

// openApproving gives a Remit whose policy asks for one approval of every payment.
func openApproving(ctx context.Context, r *rig) (*remit, error) {
	r.edits = []string{`"count": 2} if input.params.cents > 50000`, `"count": 1} if input.params.cents > 0`}
	s, err := openRemit(ctx, r, 1)
	if err == nil {
		s.approval = true
	}
	return s, err
}

func (r *rig) remitCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(r.dir, "remit"), args...)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "REMIT_DATABASE_URL="+r.databases["remit"], "REMIT_KEY_FILE=remit.key", "BANK_TOKEN=the-bank-token")
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// installRemit builds the binary and applies the example bundle, pointed at the target.
func (r *rig) installRemit(ctx context.Context) error {
	edits := append([]string{"http://127.0.0.1:9090", r.target.URL}, r.edits...)
	for _, name := range []string{"remit.yaml", "payments.rego"} {
		text, err := os.ReadFile(filepath.Join(bundleDir, name))
		if err != nil {
			return err
		}
		edited := []byte(strings.NewReplacer(edits...).Replace(string(text)))
		if err := errors.Join(os.MkdirAll(filepath.Join(r.dir, "bundle"), 0o700), os.WriteFile(filepath.Join(r.dir, "bundle", name), edited, 0o600)); err != nil {
			return err
		}
	}
	if _, err := r.database(ctx, "remit"); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "-C", productDir, "build", "-o", filepath.Join(r.dir, "remit"), "./cmd/remit")
	for _, cmd := range []*exec.Cmd{build, r.remitCommand(ctx, "key", "new", "remit.key")} {
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	r.tokens = map[string]string{}
	for _, principal := range []string{"payer", "approver-a"} {
		token, err := output(r.remitCommand(ctx, "bootstrap", "bundle", "--principal", principal))
		if err != nil {
			return err
		}
		r.tokens[principal] = "Bearer " + token
	}
	return nil
}

func (r *rig) startReplica(ctx context.Context) (*replica, error) {
	cmd := r.remitCommand(ctx, "serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", "--allow-env", "BANK_TOKEN", "--rate", "0")
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	log := bufio.NewReader(stderr)
	var entry struct{ GRPC string }
	for entry.GRPC == "" {
		if line, err := log.ReadBytes('\n'); err != nil || json.Unmarshal(line, &entry) != nil {
			return nil, errors.Join(fmt.Errorf("remit serve said %q", line), cmd.Process.Kill(), cmd.Wait())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	conn, err := grpc.NewClient(entry.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	return &replica{process: cmd, conn: conn, IntentServiceClient: remitv1.NewIntentServiceClient(conn)}, err
}

func (s *remit) as(ctx context.Context, principal string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", s.tokens[principal])
}

func (s *remit) pay(ctx context.Context, p payment) error {
	server := s.replicas[s.turn.Add(1)%uint64(len(s.replicas))]
	proposal := &remitv1.Proposal{
		Action: "payment.send", IdempotencyKey: p.Invoice, Purpose: "invoices",
		Params: &structpb.Struct{Fields: map[string]*structpb.Value{
			"invoice": structpb.NewStringValue(p.Invoice), "from": structpb.NewStringValue(p.From),
			"to": structpb.NewStringValue(p.To), "cents": structpb.NewNumberValue(float64(p.Cents)),
		}},
	}
	request := &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_Proposal{Proposal: proposal}}
	if s.approval {
		proposed, err := server.Propose(s.as(ctx, "payer"), &remitv1.ProposeRequest{Proposal: proposal})
		if err != nil {
			return err
		}
		in := proposed.GetIntent()
		if _, err := server.Approve(s.as(ctx, "approver-a"), &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()}); err != nil {
			return err
		}
		request.Subject = &remitv1.ExecuteRequest_IntentId{IntentId: in.GetId()}
	}
	response, err := server.Execute(s.as(ctx, "payer"), request)
	if in := response.GetIntent(); err == nil && in.GetState() != remitv1.State_STATE_SUCCEEDED {
		return fmt.Errorf("the intent is %v: %v", in.GetState(), in.GetReasons())
	}
	return err
}

// memoryMB reads a line of the first replica's status, which only Linux has.
func (s *remit) memoryMB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.replicas[0].process.Process.Pid))
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0, errors.Join(fmt.Errorf("the server's status has no %s", field), err)
	}
	kilobytes, err := strconv.ParseFloat(string(found[1]), 64)
	return kilobytes * 1024 / 1e6, err
}

func (s *remit) close() (err error) {
	for _, r := range s.replicas {
		err = errors.Join(err, r.conn.Close(), r.process.Process.Signal(syscall.SIGTERM), r.process.Wait())
	}
	return err
}
