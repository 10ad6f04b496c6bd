package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5"
)

// With this variable set, the test binary owns a cluster until it is killed.
const ownerVariable = "LOCALPG_TEST_OWNER"

func TestMain(m *testing.M) {
	if dir, ok := os.LookupEnv(ownerVariable); ok {
		c, err := Start(context.Background(), Options{Dir: dir})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(c.URL(), c.folder)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustStart(t *testing.T, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	return c
}

func try(url, sql string) (string, error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

func expect(t *testing.T, url, sql, want string) {
	t.Helper()
	if got, err := try(url, sql); err != nil || got != want {
		t.Fatalf("%s = %q, %v; want %q", sql, got, err, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if err := poll(t.Context(), 2*time.Minute, func() (bool, error) { return done(), nil }); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func gone(path string) bool {
	_, err := os.Lstat(path)
	return os.IsNotExist(err)
}

// startOwner starts another process that owns dir. kill ends its whole process group.
func startOwner(t *testing.T, cmd *exec.Cmd, dir string, account *syscall.Credential) (url string, f folder, kill func()) {
	t.Helper()
	cmd.Env = append(os.Environ(), ownerVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: account}
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	url, path, _ := strings.Cut(strings.TrimSpace(line), " ")
	return url, folder(path), kill
}

func TestDataSurvivesCrashAndStopUnderLongClosedParents(t *testing.T) {
	t.Parallel()
	closed := filepath.Join(t.TempDir(), strings.Repeat("long name ", 20))
	must(t, os.Mkdir(closed, 0o700))
	options := Options{Dir: filepath.Join(closed, "it's here"), Settings: map[string]string{"max_connections": "17"}}
	c := mustStart(t, options)
	expect(t, c.URL(), "SHOW max_connections", "17")
	url, err := c.CreateDatabase(t.Context(), `odd "name"`)
	must(t, err)
	expect(t, url, "CREATE TABLE kept AS SELECT 7 AS n", "")

	must(t, c.Crash())
	if _, err := try(url, "SELECT 1"); err == nil {
		t.Fatal("the server answers after Crash")
	}
	must(t, c.Restart(t.Context()))
	expect(t, url, "SELECT n FROM kept", "7")
	if log := c.folder.logTail(); !strings.Contains(log, "automatic recovery") {
		t.Errorf("no recovery after Crash:\n%s", log)
	}

	must(t, c.Stop())
	if !gone(c.socket) {
		t.Error("the socket's folder is left")
	}
	options.Fsync = true
	url, err = mustStart(t, options).CreateDatabase(t.Context(), `odd "name"`)
	must(t, err)
	expect(t, url, "SELECT n FROM kept", "7")
	expect(t, url, "SHOW fsync", "on")
	if info, _ := os.Stat(closed); info.Mode().Perm() != 0o700 {
		t.Errorf("the parent's mode is now %v", info.Mode())
	}
}

func TestLetsNobodyElseInAndFeedsAStandby(t *testing.T) {
	t.Parallel()
	c := mustStart(t, Options{Settings: map[string]string{"listen_addresses": "127.0.0.1"}})
	expect(t, c.URL(), "SHOW listen_addresses", "")
	if info, _ := os.Stat(c.socket); info.Mode().Perm() != 0o700 {
		t.Errorf("the socket's folder has mode %v", info.Mode())
	}
	if _, err := try(strings.Replace(c.URL(), c.password, "wrong", 1), "SELECT 1"); err == nil {
		t.Error("a wrong password was accepted")
	}

	standby := mustStart(t, Options{StandbyOf: c})
	expect(t, c.URL(), "CREATE TABLE copied AS SELECT 7 AS n", "")
	eventually(t, "the standby has the table", func() bool {
		n, _ := try(standby.URL(), "SELECT n FROM copied")
		return n == "7"
	})
	must(t, c.Stop())
	if !gone(string(c.folder)) {
		t.Error("the temporary folder is left")
	}
	expect(t, standby.URL(), "SELECT pg_promote()", "t")
}

func TestSharedClusterLivesUntilItsLastOwnerDies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var racing [2]*Cluster
	var errs [2]error
	var group sync.WaitGroup
	for i := range racing {
		group.Go(func() { racing[i], errs[i] = Start(t.Context(), Options{Dir: dir}) })
	}
	group.Wait()
	must(t, errs[0])
	must(t, errs[1])
	url, f, killFirst := startOwner(t, exec.Command(os.Args[0]), dir, nil)
	_, _, killLast := startOwner(t, exec.Command(os.Args[0]), dir, nil)
	since, err := try(url, "SELECT pg_postmaster_start_time()")
	must(t, err)

	killFirst()
	for _, c := range racing {
		must(t, c.Stop())
		expect(t, c.URL(), "SELECT pg_postmaster_start_time()", since)
	}
	killLast()
	eventually(t, "the server is gone", func() bool {
		idle, _ := f.idle()
		return idle && gone(racing[0].socket) && gone(f.path(socketLink))
	})
}

func TestKilledOrdinaryUserLeavesNothing(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(os.Args[0])
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		account = &syscall.Credential{Uid: 65534, Gid: 65534}
		open, err := os.MkdirTemp("/tmp", "localpg-test-")
		must(t, err)
		t.Cleanup(func() { os.RemoveAll(open) })
		program, err := os.ReadFile(os.Args[0])
		must(t, err)
		must(t, os.Chmod(open, 0o755))
		// A fork while the copy is open for writing would make it too busy to run.
		syscall.ForkLock.RLock()
		err = os.WriteFile(open+"/owner", program, 0o755)
		syscall.ForkLock.RUnlock()
		must(t, err)
		cmd = exec.Command("env", "TMPDIR=/tmp", open+"/owner")
		cmd.Dir = "/"
	}
	url, f, kill := startOwner(t, cmd, "", account)
	expect(t, url, "SELECT 1", "1")
	socket := f.socket()
	server, err := os.Open(f.path(serverDir))
	must(t, err)
	defer server.Close()
	kill()
	// The folders come first: holding the lock any sooner would look to the keeper like a running server.
	eventually(t, "the folders are gone", func() bool { return gone(string(f)) && gone(socket) })
	eventually(t, "the processes are gone", func() bool {
		free, _ := tryLock(server, syscall.LOCK_EX)
		return free
	})
}

func TestDeletedFolderLeavesNothingAndSparesItsSuccessor(t *testing.T) {
	t.Parallel()
	options := Options{Dir: t.TempDir()}
	old := mustStart(t, options)
	server, err := os.Open(old.folder.path(serverDir))
	must(t, err)
	defer server.Close()
	eventually(t, "the folder is deleted", func() bool { return os.RemoveAll(options.Dir) == nil })
	successor := mustStart(t, options)
	must(t, old.Stop())
	eventually(t, "the old server is gone", func() bool {
		free, _ := tryLock(server, syscall.LOCK_EX)
		return free && gone(old.socket)
	})
	expect(t, successor.URL(), "SELECT 1", "1")
}

func TestBadSettingIsNamed(t *testing.T) {
	t.Parallel()
	_, err := Start(t.Context(), Options{Settings: map[string]string{"no_such_setting": "1"}})
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Fatalf("got %v", err)
	}
}

func TestFailedDownloadNamesTheInstallCommand(t *testing.T) {
	t.Parallel()
	for cause, handler := range map[string]http.HandlerFunc{
		"404":      http.NotFound,
		"mismatch": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "not the pinned build") },
	} {
		mirror := httptest.NewServer(handler)
		defer mirror.Close()
		provider := embeddedpostgres.DownloadProvider{BaseURL: mirror.URL, CacheDir: t.TempDir()}
		_, err := chooseBinaries(t.Context(), nil, provider, "", nil)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), installCommand("")) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func TestDataOfAnotherVersionNamesIt(t *testing.T) {
	t.Parallel()
	_, err := chooseBinaries(t.Context(), installations(), embeddedpostgres.DownloadProvider{Offline: true}, "99", nil)
	if err == nil || !strings.Contains(err.Error(), installCommand("99")) {
		t.Fatalf("got %v", err)
	}
}
