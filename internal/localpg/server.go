package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

const (
	superuser  = "postgres"
	port       = "5432" // only part of the socket's name
	socketName = "/.s.PGSQL." + port
)

func (c *Cluster) prepareAndServe(ctx context.Context) (err error) {
	c.account, err = c.folder.serverAccount()
	if err != nil {
		return err
	}
	version, err := os.ReadFile(c.folder.path(dataDir + "/PG_VERSION"))
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	c.binaries, err = findBinaries(ctx, strings.TrimSpace(string(version)), c.account)
	if err != nil {
		return err
	}
	if fresh {
		if err := c.initialize(ctx); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(c.folder.path(passwordFile))
	if err != nil {
		return err
	}
	c.password = string(password)
	c.socket, err = c.folder.makeSocket(c.account)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(c.keeper.lifeline, c.socket); err != nil {
		return err
	}
	return c.serve(ctx)
}

// initialize builds the data folder under another name, so that a kill leaves it whole or absent.
func (c *Cluster) initialize(ctx context.Context) error {
	const draft = "draft"
	if err := c.folder.shutDown(immediate); err != nil { // a dead owner's initdb may still be running
		return err
	}
	if err := os.RemoveAll(c.folder.path(serverDir + "/" + draft)); err != nil {
		return err
	}
	password := rand.Text()
	program := "initdb"
	args := []string{"--username", superuser, "--pwfile", "/dev/fd/4", "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C"}
	if primary := c.options.StandbyOf; primary != nil {
		password = primary.password
		program = "pg_basebackup"
		args = []string{"--host", primary.socket, "--port", port, "--username", superuser, "--write-recovery-conf", "--checkpoint", "fast"}
	}
	if !c.options.Fsync {
		args = append(args, "--no-sync")
	}
	file, err := c.writePassword(password)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := c.command(program, append(args, "--pgdata", c.inServerDir(draft))...)
	cmd.Env = append(cmd.Env, "PGPASSWORD="+password)
	if err := c.spawn(cmd, file); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) })()
	if err := cmd.Wait(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("%s: %w: %s", program, err, c.folder.logTail()))
	}
	return os.Rename(c.folder.path(serverDir+"/"+draft), c.folder.path(dataDir))
}

// writePassword returns the file open for reading, and readable by the server's account.
func (c *Cluster) writePassword(password string) (*os.File, error) {
	path := c.folder.path(passwordFile)
	if err := errors.Join(os.WriteFile(path, []byte(password), 0o600), give(path, c.account)); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err == nil && c.options.Fsync {
		err = file.Sync()
	}
	return file, err
}

// serve starts the server unless it is running, and waits until it is ready.
func (c *Cluster) serve(ctx context.Context) error {
	launched := false
	return poll(ctx, startLimit, func() (bool, error) {
		idle, err := c.folder.idle()
		switch {
		case err != nil:
			return false, err
		case !idle:
			_, ready := c.folder.postmaster()
			return ready, nil
		case launched:
			return false, fmt.Errorf("postgres exited: %s", c.folder.logTail())
		}
		launched = true
		return false, c.launch()
	})
}

func (c *Cluster) launch() error {
	// No server is running, so these are stale; Postgres would believe them if their process id was reused.
	err := errors.Join(remove(c.folder.path(dataDir+"/postmaster.pid")), remove(c.socket+socketName+".lock"))
	if err != nil {
		return err
	}
	args := []string{"-D", c.inServerDir("data"), "-c", "fsync=" + strconv.FormatBool(c.options.Fsync)}
	for name, value := range c.options.Settings {
		args = append(args, "-c", name+"="+value)
	}
	cmd := c.command("postgres", append(args, "-h", "", "-k", c.socket, "-p", port)...)
	if err := c.spawn(cmd); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // only to reap it: the folder's lock says when it is gone
	return nil
}

// inServerDir is a path for a program that spawn starts. When that runs as another user, it may not
// be able to enter the folder's parents, so it goes through the descriptor that it inherits.
func (c *Cluster) inServerDir(name string) string {
	if c.account != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return c.folder.path(serverDir + "/" + name)
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	return command(c.Bin(program), c.account, args...)
}

// command passes on none of our variables: they may hold credentials, or steer Postgres elsewhere.
func command(path string, account *syscall.Credential, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: account}
	return cmd
}

// spawn starts cmd with the server's folder as descriptor 3, locked until cmd and all its children are gone.
func (c *Cluster) spawn(cmd *exec.Cmd, files ...*os.File) error {
	dir, err := os.Open(c.folder.path(serverDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_SH); err != nil {
		return err
	}
	log, err := os.OpenFile(c.folder.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.ExtraFiles = append([]*os.File{dir}, files...)
	return cmd.Start()
}
