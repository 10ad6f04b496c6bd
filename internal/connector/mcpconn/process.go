package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
)

const (
	// startLimit is for the handshake. It goes on past the call that began it, so that a slow starter serves a later one.
	startLimit = 2 * time.Minute
	// stopLimit is how long a process has to end by itself once its input is closed.
	stopLimit = 2 * time.Second
	// maxStderr is how much is kept, to explain a failure to start.
	maxStderr = 8 << 10
)

// process is one run of a command.
type process struct {
	stdin   *os.File
	stderr  head
	writing chan struct{} // held for one message

	ready   chan struct{} // closed once session or err is set
	session *mcp.ClientSession
	err     error

	life context.Context
	end  context.CancelFunc
}

func start(words, environment []string) (*process, error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	p := &process{stdin: stdin, writing: make(chan struct{}, 1), ready: make(chan struct{})}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = environment
	cmd.Stdin = theirIn
	cmd.Stdout = theirOut
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = stopLimit
	// In a group of its own, it outlasts a Ctrl-C for as long as Remit drains, and its children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	go p.supervise(cmd, stdout)
	return p, nil
}

// supervise makes the handshake, and clears up once the session is over.
func (p *process) supervise(cmd *exec.Cmd, stdout *os.File) {
	ctx, cancel := context.WithTimeout(p.life, startLimit)
	p.session, p.err = connect(ctx, &tap{guard: p.guard, transport: &mcp.IOTransport{Reader: stdout, Writer: p.stdin, MaxLineLength: connector.MaxReplyBytes}})
	cancel()
	if p.err == nil {
		close(p.ready)
		context.AfterFunc(p.life, func() { time.AfterFunc(stopLimit, func() { stdout.Close() }) })
		_ = p.session.Wait()
	} else {
		defer close(p.ready) // by then its last words have been read
	}
	p.stop()
	stdout.Close()
	kill := time.AfterFunc(stopLimit, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	_ = cmd.Wait()
	kill.Stop()
}

func (p *process) await(ctx context.Context, use *connector.Use) (*mcp.ClientSession, error) {
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("the command has not started yet: %w", ctx.Err())
	case <-p.ready:
	}
	if p.err != nil {
		return nil, fmt.Errorf("the command did not start an MCP server (%w); its standard error began %.300q", p.err, use.Redact(p.stderr.String()))
	}
	return p.session, nil
}

func (p *process) ended() bool { return p.life.Err() != nil }

// stop closes the process's input, which is how MCP asks a server to end.
func (p *process) stop() {
	p.end()
	p.stdin.Close()
}

// guard holds a write to its deadline, which the SDK does not once a process has stopped reading.
func (p *process) guard(ctx context.Context, x *exchange, write func(context.Context) error) error {
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	deadline, _ := ctx.Deadline()
	if err := errors.Join(connector.Expired(ctx), p.stdin.SetWriteDeadline(deadline)); err != nil {
		return err
	}
	if x != nil {
		x.written.Store(true)
	}
	err := write(context.WithoutCancel(ctx))
	if err != nil {
		p.stop() // half a message may be in the pipe
	}
	return err
}

// head keeps the start of what is written to it.
type head struct {
	mu   sync.Mutex
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, p[:min(len(p), maxStderr-len(h.text))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.TrimSpace(string(h.text))
}
