package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// keeperName, as a process's first argument, turns any program that links this package into a keeper.
const keeperName = "localpg-keeper"

func init() {
	if len(os.Args) != 3 || os.Args[0] != keeperName {
		return
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	socket, _ := io.ReadAll(os.Stdin) // ends when the owner calls Stop or dies
	if err := leave(folder(os.Args[1]), os.NewFile(3, ownersLock), string(socket), os.Args[2] == "true"); err != nil {
		fmt.Fprint(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

// keeper is an owner's side of its keeper process.
type keeper struct {
	lifeline io.Writer // takes the socket's folder, once that is known
	leave    func() error
}

// startKeeper makes this process an owner of the cluster.
func startKeeper(ctx context.Context, dir folder, temporary bool) (*keeper, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	owners, err := dir.lock(ctx, ownersLock, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer owners.Close() // the keeper's copy holds the lock

	var complaint bytes.Buffer
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{keeperName, string(dir), strconv.FormatBool(temporary)},
		Dir:         "/",
		Stderr:      &complaint,
		ExtraFiles:  []*os.File{owners},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of a kill of the owner's group
	}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Waiting at once also keeps the lifeline from the garbage collector.
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return &keeper{lifeline, sync.OnceValue(func() error {
		_ = lifeline.Close()
		if err := <-exited; err != nil {
			return fmt.Errorf("stopping the private Postgres: %w: %s", err, &complaint)
		}
		return nil
	})}, nil
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // and a kill by the program's name then spares the keeper
	}
	return os.Executable()
}

// leave gives up one hold on the cluster, and cleans up if it was the last.
func leave(dir folder, owners *os.File, socket string, temporary bool) error {
	defer unlock(owners)
	last := false
	err := dir.exclusively(context.Background(), func() (err error) {
		if !dir.holds(owners) {
			return fs.ErrNotExist
		}
		defer func() { _ = syscall.Flock(int(owners.Fd()), syscall.LOCK_UN) }() // before the next owner looks
		last, err = tryLock(owners, syscall.LOCK_EX)
		if !last {
			return err
		}
		return dir.close(temporary)
	})
	if errors.Is(err, fs.ErrNotExist) || last && err == nil { // the folder may also vanish meanwhile
		return abandon(socket)
	}
	return err
}

// holds is false once the folder has been deleted, even if another cluster has taken its name.
func (f folder) holds(owners *os.File) bool {
	ours, ourErr := owners.Stat()
	named, namedErr := os.Stat(f.path(ownersLock))
	return ourErr == nil && namedErr == nil && os.SameFile(ours, named)
}

func (f folder) close(temporary bool) error {
	mode := fast
	if temporary {
		mode = immediate
	}
	if err := f.shutDown(mode); err != nil {
		return err
	}
	if err := f.removeSocket(); err != nil || !temporary {
		return err
	}
	return os.RemoveAll(string(f))
}

// abandon ends a server whose folder was deleted under it, and which only its socket still leads to.
func abandon(socket string) error {
	if socket == "" {
		return nil
	}
	if conn, err := net.Dial("unix", socket+socketName); err == nil { // so its process id is not stale
		_ = conn.Close()
		if pid, _ := readLockFile(socket + socketName + ".lock"); pid != 0 {
			_ = syscall.Kill(pid, immediate)
		}
	}
	return os.RemoveAll(socket)
}
