package patroni

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// programs is where `.ci/run patroni` unpacks Debian's packages.
const programs = "/var/tmp/remit-patroni"

// folderHold is the descriptor under which a keeper inherits folder.hold.
const folderHold = 3

// folder holds the files and logs of one cluster, and runs its programs.
type folder struct {
	t   testing.TB
	dir string
	// hold is a pipe that the test and every keeper keep open. The folder is removed when none does.
	hold *os.File
}

func newFolder(t testing.TB) *folder {
	// TMPDIR may be closed to Postgres's user, or too long for a socket's path.
	dir, err := os.MkdirTemp("/tmp", "remit-patroni-")
	must(t, err)
	released, hold, err := os.Pipe()
	must(t, err)
	defer released.Close()
	remover := exec.Command("sh", "-c", `read -r nothing; rm -rf "$0"`, dir)
	remover.Stdin = released
	remover.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, remover.Start())
	t.Cleanup(func() {
		_ = hold.Close()
		if err := remover.Wait(); err != nil {
			t.Errorf("removing %s: %v", dir, err)
		}
	})
	owner, err := account()
	must(t, err)
	if owner != nil {
		must(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return &folder{t: t, dir: dir, hold: hold}
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) write(name, text string) {
	must(f.t, os.WriteFile(f.path(name), []byte(text), 0o644))
}

// start runs a program under a keeper until the test ends, and appends its output to a log.
func (f *folder) start(logName string, command ...string) *process {
	log, err := os.OpenFile(f.path(logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(f.t, err)
	defer log.Close()
	keeper := &exec.Cmd{
		Path: "/proc/self/exe",
		Args: append([]string{keeperName}, command...),
		Dir:  f.dir,
		// The test's own variables could steer Patroni, etcd or Postgres elsewhere.
		Env:         []string{"LC_ALL=C.UTF-8", "PATH=/usr/bin:/bin", "HOME=" + f.dir, "PYTHONPATH=" + programs + "/usr/lib/python3/dist-packages"},
		Stdout:      log,
		Stderr:      log,
		ExtraFiles:  []*os.File{f.hold},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of a kill of the test's group
	}
	lifeline, err := keeper.StdinPipe()
	must(f.t, err)
	must(f.t, keeper.Start())
	p := &process{lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = keeper.Wait() // its complaint is in the log
	}()
	f.t.Cleanup(p.stop)
	return p
}

// showLogs prints the end of each log, which says why a cluster did not come right.
func (f *folder) showLogs() {
	logs, _ := filepath.Glob(f.path("*.log")) // the pattern is well formed
	for _, log := range logs {
		text, _ := os.ReadFile(log) // no log, no detail
		lines := strings.Split(string(text), "\n")
		f.t.Logf("the end of %s:\n%s", filepath.Base(log), strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
