package mcpclient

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
)

const (
	// startLimit is for the handshake. It goes on past the call that began it, so that a slow starter serves a later one.
	startLimit = 2 * time.Minute
	// stopLimit is how long a process has to end by itself once its input is closed.
	stopLimit = 2 * time.Second
	// maxStderr is how much is kept, to explain a failure to start.
	maxStderr = 8 << 10
)

// process is one run of a command: the transport over standard input and output.
type process struct {
	session *Session
	stdin   *os.File
	output  *lines
	stderr  head
	writing chan struct{} // held for one message
	// replying bounds the replies to the server's requests that wait to be written.
	replying chan struct{}

	started  chan struct{} // closed once the handshake is over, or startErr is set
	startErr error
	// alive ends when the process is to be killed.
	alive  context.Context
	kill   context.CancelFunc
	silent chan struct{} // closed when its output has ended
	exited chan struct{}

	mu      sync.Mutex
	waiting map[int64]*waiter
	// doubt is set while the process is suspected of hanging.
	doubt *doubt
}

// StartError says that a command did not become an MCP server.
type StartError struct {
	Cause error
	// Stderr is the start of what it wrote there. It may hold a credential.
	Stderr string
}

func (e *StartError) Error() string {
	return fmt.Sprintf("the command did not start an MCP server (%v)", e.Cause)
}

func (e *StartError) Unwrap() error { return e.Cause }

// Start runs a command. It does not wait for the handshake: Session.Ready does.
func Start(words, environment []string, options Options) (*Session, error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	s := newSession(options)
	p := &process{
		session: s, stdin: stdin, output: newLines(stdout, options.Owner), waiting: map[int64]*waiter{},
		writing: make(chan struct{}, 1), replying: make(chan struct{}, 16),
		started: make(chan struct{}), silent: make(chan struct{}), exited: make(chan struct{}),
	}
	s.transport = p
	s.stateful = true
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
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	p.alive, p.kill = context.WithCancel(context.Background())
	go p.listen()
	go p.supervise(cmd)
	go p.begin()
	return s, nil
}

func (p *process) begin() {
	defer close(p.started)
	ctx, cancel := context.WithTimeout(p.alive, startLimit)
	defer cancel()
	if err := p.session.handshake(ctx, Caller{}); err != nil {
		p.session.End()
		<-p.exited // by then its last words have been read
		p.startErr = &StartError{Cause: err, Stderr: p.stderr.String()}
	}
}

// supervise waits for the process to end, and kills it if it must.
func (p *process) supervise(cmd *exec.Cmd) {
	defer close(p.exited)
	spare := context.AfterFunc(p.alive, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	select {
	case <-p.silent:
	case <-p.alive.Done():
	}
	// Until it is waited for, no other process can get its id.
	_ = cmd.Wait()
	if p.alive.Err() == nil {
		spare()
	}
	p.kill()
	p.output.pipe.Close()
}

func (p *process) ready(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("the command has not started yet: %w", ctx.Err())
	case <-p.started:
	}
	if p.startErr != nil {
		return p.startErr
	}
	return p.awaitVerdict(ctx)
}

// close ends the process's input, which is how MCP asks a server to end.
func (p *process) close() {
	p.stdin.Close()
	time.AfterFunc(stopLimit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.doubt == nil { // otherwise it may be finishing slow work, and the doubt's end kills it
			p.kill()
		}
	})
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
