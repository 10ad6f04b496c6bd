package localpg

import (
	"bytes"
	"context"
	"fmt"
	"io"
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
	_, _ = io.Copy(io.Discard, os.Stdin) // ends when the owner calls Stop or dies
	if err := leave(folder(os.Args[1]), os.NewFile(3, ownersLock), os.Args[2] == "true"); err != nil {
		fmt.Fprint(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

// startKeeper makes this process an owner of the cluster. The function returned ends that.
func startKeeper(ctx context.Context, dir folder, temporary bool) (func() error, error) {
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
	keeper := &exec.Cmd{
		Path:        self,
		Args:        []string{keeperName, string(dir), strconv.FormatBool(temporary)},
		Dir:         "/",
		Stderr:      &complaint,
		ExtraFiles:  []*os.File{owners},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of a kill of the owner's group
	}
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	// Waiting at once also keeps the lifeline from the garbage collector.
	exited := make(chan error, 1)
	go func() { exited <- keeper.Wait() }()
	return sync.OnceValue(func() error {
		_ = lifeline.Close()
		if err := <-exited; err != nil {
			return fmt.Errorf("stopping the private Postgres: %w: %s", err, &complaint)
		}
		return nil
	}), nil
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // and a kill by the program's name then spares the keeper
	}
	return os.Executable()
}

// leave gives up one hold on the cluster, and cleans up if it was the last.
func leave(dir folder, owners *os.File, temporary bool) error {
	return dir.exclusively(context.Background(), func() error {
		defer unlock(owners)
		if last, err := tryLock(owners, syscall.LOCK_EX); !last {
			return err
		}
		mode := fast
		if temporary {
			mode = immediate
		}
		if err := dir.shutDown(mode); err != nil {
			return err
		}
		if err := dir.removeSocket(); err != nil || !temporary {
			return err
		}
		return os.RemoveAll(string(dir))
	})
}
