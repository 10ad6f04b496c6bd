package patroni

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeperName, as a process's first argument, turns any program that links this package into a keeper.
const keeperName = "patroni-keeper"

// grace is how long Postgres has to free its shared memory when the test is over.
const grace = 5 * time.Second

func init() {
	if len(os.Args) < 2 || os.Args[0] != keeperName {
		return
	}
	if err := keep(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// process is the test's side of a keeper.
type process struct {
	// lifeline takes a signal's number for the program. It closes when the test ends or dies.
	lifeline io.WriteCloser
	// ended is closed once the program and all its descendants are gone.
	ended chan struct{}
}

func (p *process) signal(s syscall.Signal) {
	_, _ = p.lifeline.Write([]byte{byte(s)}) // it may have ended
}

func (p *process) stop() {
	_ = p.lifeline.Close()
	<-p.ended
}

// keep runs a program, and returns once nothing that descends from it is left. Postgres leaves its
// parent and its process group, so the keeper asks the kernel to hand it every orphan.
func keep(command []string) error {
	syscall.CloseOnExec(folderHold)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	owner, err := account()
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	if err := cmd.Start(); err != nil {
		return err
	}
	signals := make(chan syscall.Signal)
	go readSignals(signals)
	for running := true; running; {
		select {
		case s, open := <-signals:
			if !open {
				_ = cmd.Process.Kill()
				endChildren(syscall.SIGQUIT, grace)
				running = false
				break
			}
			_ = cmd.Process.Signal(s)
		case <-time.After(10 * time.Millisecond):
			reap()
			running = cmd.Process.Signal(syscall.Signal(0)) == nil
		}
	}
	endChildren(syscall.SIGKILL, time.Minute)
	return nil
}

func readSignals(signals chan<- syscall.Signal) {
	defer close(signals)
	number := make([]byte, 1)
	for {
		if _, err := os.Stdin.Read(number); err != nil {
			return
		}
		signals <- syscall.Signal(number[0])
	}
}

// endChildren signals one generation after another, as each is orphaned.
func endChildren(s syscall.Signal, limit time.Duration) {
	for end := time.Now().Add(limit); reap() && time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		for _, pid := range children() {
			_ = syscall.Kill(pid, s) // a child's id stays its own until it is reaped
		}
	}
}

// reap collects the children that have ended, and reports whether any are left.
func reap() bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
	}
}

func children() (pids []int) {
	parent := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	files, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is well formed
	for _, file := range files {
		status, _ := os.ReadFile(file) // it may have ended
		if bytes.Contains(status, parent) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// account is whom the programs run as, since Postgres refuses root. Nil means the current user.
func account() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		return nil, fmt.Errorf("finding a user to run Postgres as: %w", err)
	}
	uid, _ := strconv.ParseUint(u.Uid, 10, 32) // always decimal on Linux
	gid, _ := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
