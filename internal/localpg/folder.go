package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// folder is the absolute path of a cluster's folder. Its owners coordinate through file locks,
// which the kernel frees when a process dies.
type folder string

const (
	changeLock   = "change.lock" // held by whoever starts, stops or leaves the cluster
	ownersLock   = "owners.lock" // held shared by every keeper
	serverDir    = "server"      // belongs to the server's account; locked by all of its processes
	dataDir      = "server/data"
	passwordFile = "password"
	socketLink   = "socket" // points to the socket's folder, which needs a short path
	logFile      = "postgres.log"
)

// Postgres's shutdown modes.
const (
	fast      = syscall.SIGINT
	immediate = syscall.SIGQUIT
)

const (
	pollInterval  = 10 * time.Millisecond
	startLimit    = 5 * time.Minute // recovery after a crash may be long
	shutdownLimit = time.Minute
)

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// poll calls done until it says true or fails, for at most limit.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// unlock frees the lock even if a child that is being forked has a copy of the file.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}

func (f folder) lock(ctx context.Context, name string, how int) (*os.File, error) {
	file, err := os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := poll(ctx, startLimit, func() (bool, error) { return tryLock(file, how) }); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("waiting for %s: %w", file.Name(), err)
	}
	return file, nil
}

func (f folder) exclusively(ctx context.Context, change func() error) error {
	file, err := f.lock(ctx, changeLock, syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock(file)
	return change()
}

// idle says that no process of the server is left. A process id could not: it may be reused.
func (f folder) idle() (bool, error) {
	dir, err := os.Open(f.path(serverDir))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer unlock(dir)
	return tryLock(dir, syscall.LOCK_EX)
}

// postmaster reads the server's process id, or zero, and whether it takes connections.
func (f folder) postmaster() (pid int, ready bool) {
	return readLockFile(f.path(dataDir + "/postmaster.pid"))
}

func readLockFile(path string) (pid int, ready bool) {
	const statusLine = 7
	text, _ := os.ReadFile(path) // absent while starting and stopping
	lines := strings.Split(string(text), "\n")
	pid, _ = strconv.Atoi(lines[0])
	if pid <= 1 || syscall.Kill(pid, 0) != nil {
		return 0, false
	}
	return pid, len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready"
}

// shutDown returns once every process of the server is gone. A fast shutdown that hangs becomes immediate.
func (f folder) shutDown(mode syscall.Signal) error {
	err := poll(context.Background(), shutdownLimit, func() (bool, error) {
		idle, err := f.idle()
		if pid, _ := f.postmaster(); err == nil && !idle && pid != 0 {
			_ = syscall.Kill(pid, mode) // it may have just exited
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
		return idle, err
	})
	if err != nil && mode == fast {
		return f.shutDown(immediate)
	}
	if err != nil {
		return fmt.Errorf("stopping Postgres in %s: %w", f, err)
	}
	return nil
}

// logTail is the end of the server's log, which says why it did not start.
func (f folder) logTail() string {
	text, _ := os.ReadFile(f.path(logFile)) // no log, no detail
	return strings.TrimSpace(string(text[max(0, len(text)-2000):]))
}
