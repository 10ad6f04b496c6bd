package cli

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/testbed"
)

// reader follows the manual in one bash, so that variables and background jobs last from step to step.
// It departs from a page only where the page names a port, a database server or a program to compile.
type reader struct {
	*shell
	terminal *process
	keyboard io.Writer
	// scratch holds programs and output, out of the reader's sight.
	scratch string
	typed   int
	names   names
	// sockets maps each host name of a Postgres server to the socket of the server that plays it.
	sockets map[string]string
}

const anyPort = "127.0.0.1:0"

var (
	postgresURL = regexp.MustCompile(`(postgres://[^@ ]+@)([\w.-]+)(/\w+)`)
	goRun       = regexp.MustCompile(`go run (\./\S+)`)
	exampleDir  = regexp.MustCompile(`\bexamples/[\w-]+`)
)

func newReader(t *testing.T) *reader {
	// The starters' target, for the pages on which `remit dev` does not serve it.
	toyBank := httptest.NewServer(bank.New(bank.Options{Dedupe: true}))
	t.Cleanup(toyBank.Close)
	r := &reader{
		shell:   newShell(t).with("BANK_URL=" + toyBank.URL),
		scratch: t.TempDir(),
		names:   names{},
		sockets: map[string]string{},
	}
	// The prepared process is remit. It goes on the PATH, and bash runs in its place.
	r.terminal = r.prepare("")
	bash := r.terminal.cmd
	r.must(os.Symlink(bash.Path, filepath.Join(r.scratch, "remit")))
	bash.Path = "/usr/bin/env"
	python, err := filepath.Abs("../../client/python")
	r.must(err)
	path := r.scratch + ":" + python + "/.venv/bin:" + os.Getenv("PATH")
	bash.Args = []string{"env", "PATH=" + path, "PYTHONPATH=" + python + "/src", "bash"}
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	keyboard, err := bash.StdinPipe()
	r.must(err)
	r.keyboard = keyboard
	r.terminal.start()
	r.enter("trap wait EXIT") // so that the shell outlasts its jobs
	return r
}

// leave stops the shell and its jobs. It must come before their databases go.
func (r *reader) leave() {
	_ = syscall.Kill(-r.terminal.cmd.Process.Pid, syscall.SIGTERM) // it may have ended
	<-r.terminal.done
}

// enter types a line, and returns its exit code.
func (r *reader) enter(line string) int {
	r.t.Helper()
	_, err := fmt.Fprintf(r.keyboard, "%s\necho $?\n", line)
	r.must(err)
	r.typed++
	var codes []string
	testbed.Eventually(r.t, "the end of "+line, func() bool {
		codes = strings.Fields(r.terminal.stdout.String())
		return len(codes) == r.typed || r.terminal.ended()
	})
	if len(codes) != r.typed {
		r.t.Fatalf("the shell ended at %s:\n%s", line, r.terminal.stderr.String())
	}
	code, err := strconv.Atoi(codes[r.typed-1])
	r.must(err)
	return code
}

// follow takes one step, and fails unless it goes as the page shows.
func (r *reader) follow(s step) {
	r.t.Helper()
	if s.file != "" {
		r.write(s.file, s.content)
		return
	}
	printed, exit := r.run(s)
	if exit != s.exit || !r.names.match(s.shown, printed) {
		r.t.Fatalf("%s: $ %s\nThe page shows, with exit code %d:\n%s\nIt printed, with exit code %d:\n%s", s.place, s.command, s.exit, s.shown, exit, printed)
	}
}

// run returns what a command printed. One that ends in & is given time to print what the page shows.
func (r *reader) run(s step) (printed string, exit int) {
	r.t.Helper()
	command, background := strings.CutSuffix(s.command, " &")
	if background {
		r.names.forgetAddresses(s.shown)
	}
	command = r.localize(command)
	log := filepath.Join(r.scratch, strconv.Itoa(r.typed)+".log")
	output := func() string {
		text, _ := os.ReadFile(log) // a job may not have opened it yet
		return string(text)
	}
	// A command goes to the server that the page started, and never to the default address.
	devAddr, _ := dataFolder(filepath.Join(r.dir, defaultData)).addr() // there may be none
	setAddr := "export REMIT_ADDR=" + cmp.Or(r.names[client.DefaultAddr], devAddr, anyPort)
	if !background {
		exit = r.enter(fmt.Sprintf("%s; { %s\n} </dev/null >%q 2>&1", setAddr, command, log))
		return output(), exit
	}
	exit = r.enter(fmt.Sprintf("%s; %s </dev/null >%q 2>&1 &", setAddr, command, log))
	for end := time.Now().Add(testbed.Patience); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		printed = output()
		if maps.Clone(r.names).match(s.shown, printed) {
			break
		}
	}
	return printed, exit
}

// localize fits a command, and the files that it may read, to this machine.
func (r *reader) localize(command string) string {
	r.t.Helper()
	command = goRun.ReplaceAllStringFunc(command, r.compile)
	for _, dir := range exampleDir.FindAllString(command, -1) {
		r.copyExample(dir)
	}
	r.readdressBundles()
	command = postgresURL.ReplaceAllStringFunc(command, func(address string) string {
		parts := postgresURL.FindStringSubmatch(address)
		return parts[1] + parts[3] + "?host=" + r.postgres(parts[2])
	})
	if strings.HasPrefix(command, "remit dev") {
		// A new database is far cheaper than a new private server.
		command += " --database-url " + shellWord(testbed.Database(r.t))
	}
	return r.names.apply(command)
}

// compile replaces `go run PACKAGE` by the program.
func (r *reader) compile(command string) string {
	r.t.Helper()
	pkg := strings.TrimPrefix(command, "go run ")
	program := path.Base(pkg)
	if program != "remit" {
		output, err := exec.Command("go", "build", "-C", "../..", "-o", filepath.Join(r.scratch, program), pkg).CombinedOutput()
		if err != nil {
			r.t.Fatalf("building %s: %v\n%s", pkg, err, output)
		}
	}
	return program
}

func (r *reader) copyExample(dir string) {
	r.t.Helper()
	copied := filepath.Join(r.dir, dir)
	if _, err := os.Stat(copied); err != nil {
		example, err := fs.Sub(repository, dir)
		r.must(err)
		r.must(os.CopyFS(copied, example))
	}
}

// readdressBundles points each bundle at the ports that its targets really have.
func (r *reader) readdressBundles() {
	r.t.Helper()
	moves := []string{"http://127.0.0.1:9090", "${BANK_URL}"}
	for shown, actual := range r.names {
		if loopback.MatchString(shown) {
			moves = append(moves, "address: "+shown, "address: "+actual)
		}
	}
	r.must(fs.WalkDir(os.DirFS(r.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(name) != "remit.yaml" {
			return err
		}
		text := r.read(name)
		if moved := strings.NewReplacer(moves...).Replace(text); moved != text {
			r.write(name, moved)
		}
		return nil
	}))
}

// postgres returns the socket of the server that plays a host. Like a managed service, it offers the
// role admin, which is no superuser.
func (r *reader) postgres(host string) string {
	r.t.Helper()
	if r.sockets[host] != "" {
		return r.sockets[host]
	}
	ctx := r.t.Context()
	cluster, err := localpg.Start(ctx, localpg.Options{})
	r.must(err)
	r.t.Cleanup(func() { _ = cluster.Stop() })
	conn, err := pgx.Connect(ctx, cluster.URL())
	r.must(err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD 'PASSWORD'")
	r.must(err)
	address, err := url.Parse(cluster.URL())
	r.must(err)
	r.enter("PATH=" + shellWord(cluster.Bin("")) + ":$PATH")
	r.sockets[host] = address.Query().Get("host")
	return r.sockets[host]
}
