//go:build integration

package gitea_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

const settings = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = %[3]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`

// forge is a real Gitea on loopback, with pages of two items. Remit reaches it through a proxy; tests go round that.
type forge struct {
	direct, proxied string
	tokens          map[string]string

	mu sync.Mutex
	// faults and posts are by path.
	faults map[string]fault
	posts  map[string]int
}

// fault takes the place of one POST. Calling pass sends it on to Gitea.
type fault func(w http.ResponseWriter, pass func(http.ResponseWriter))

func startForge(t *testing.T) *forge {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	address := listener.Addr().(*net.TCPAddr)
	f := &forge{direct: "http://" + address.String(), tokens: map[string]string{}, faults: map[string]fault{}, posts: map[string]int{}}
	proxy := httptest.NewServer(f.proxy(&url.URL{Scheme: "http", Host: address.String()}))
	t.Cleanup(proxy.Close)
	f.proxied = proxy.URL

	gitea := install(t, func(dir string) string { return fmt.Sprintf(settings, dir, address.Port, f.proxied) })
	run := func(args string) string {
		out, err := gitea(strings.Fields(args)...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %s: %v\n%s", args, err, out)
		}
		words := strings.Fields("none " + string(out))
		return words[len(words)-1]
	}
	run("migrate")
	for name, scopes := range map[string]string{"acme": "all", "bot": "read:user,write:issue,write:repository"} {
		run("admin user create --random-password --must-change-password=false --username " + name + " --email " + name + "@example.test")
		f.tokens[name] = run("admin user generate-access-token --raw --username " + name + " --scopes " + scopes)
	}
	web := gitea("web")
	web.Stdout, web.Stderr = t.Output(), t.Output()
	listener.Close()
	conntest.Must(t, web.Start())
	t.Cleanup(func() { _ = syscall.Kill(-web.Process.Pid, syscall.SIGKILL); _ = web.Wait() })
	tb.Eventually(t, "Gitea to start", func() bool {
		response, err := http.Get(f.direct + "/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return f
}

// install makes a folder for Gitea, and gives its commands. Gitea refuses to run as root.
func install(t *testing.T, config func(dir string) string) func(args ...string) *exec.Cmd {
	binary, err := exec.LookPath("gitea")
	if err != nil {
		t.Fatalf("%v; `.ci/run install` installs it", err)
	}
	dir, err := os.MkdirTemp("", "remit-gitea-") // only its owner may enter t.TempDir's parent
	conntest.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	file := filepath.Join(dir, "app.ini")
	conntest.Must(t, os.WriteFile(file, []byte(config(dir)), 0o600))
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		account = &syscall.Credential{Uid: nobody, Gid: nobody}
		conntest.Must(t, os.Chown(dir, nobody, nobody))
		conntest.Must(t, os.Chown(file, nobody, nobody))
		program, err := os.ReadFile(binary) // it may lie under root's home
		conntest.Must(t, err)
		binary = filepath.Join(dir, "gitea")
		conntest.Must(t, os.WriteFile(binary, program, 0o755))
	}
	return func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, append([]string{"--config", file}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account, Setpgid: true}
		return cmd
	}
}

func (f *forge) proxy(to *url.URL) http.HandlerFunc {
	forward := httputil.NewSingleHostReverseProxy(to)
	return func(w http.ResponseWriter, r *http.Request) {
		var strike fault
		if r.Method == http.MethodPost {
			f.mu.Lock()
			strike = f.faults[r.URL.Path]
			delete(f.faults, r.URL.Path)
			f.posts[r.URL.Path]++
			f.mu.Unlock()
		}
		if strike == nil {
			forward.ServeHTTP(w, r)
			return
		}
		strike(w, func(w http.ResponseWriter) { forward.ServeHTTP(w, r) })
	}
}

// repo is one test's repository, in which the bot may write.
type repo struct {
	*forge
	t          *testing.T
	name, path string
}

func (f *forge) newRepo(t *testing.T, name string) repo {
	r := repo{f, t, name, "/api/v1/user/repos"}
	r.call("acme", "POST", "", fmt.Sprintf(`{"name":%q,"auto_init":true,"private":true,"default_branch":"main"}`, name), nil)
	r.path = "/api/v1/repos/acme/" + name
	r.call("acme", "PUT", "/collaborators/bot", `{"permission":"write"}`, nil)
	return r
}

func (r repo) fail(path string, strike fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[r.path+path] = strike
}

// loseReply waits for a POST on which Gitea acts, runs meanwhile, and then drops the connection.
func (r repo) loseReply(path string, meanwhile func()) {
	r.fail(path, func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
		reply := httptest.NewRecorder()
		if pass(reply); reply.Code < 300 {
			meanwhile()
			panic(http.ErrAbortHandler)
		}
		r.loseReply(path, meanwhile)
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}

func (r repo) posted(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.posts[r.path+path]
}

// call asks Gitea directly, for as long as it says "later".
func (r repo) call(user, method, path, body string, into any) {
	r.t.Helper()
	tb.Eventually(r.t, method+" "+path, func() bool { return r.try(user, method, path, body, into) })
}

func (r repo) try(user, method, path, body string, into any) bool {
	request, err := http.NewRequest(method, r.direct+r.path+path, strings.NewReader(body))
	conntest.Must(r.t, err)
	request.Header = http.Header{"Authorization": {"token " + r.tokens[user]}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	conntest.Must(r.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if strings.Contains(string(answer), "try again later") {
		return false
	}
	if err != nil || response.StatusCode >= 300 {
		r.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	if into != nil {
		conntest.Must(r.t, json.Unmarshal(answer, into))
	}
	return true
}

// count says how often text stands in all the pages of a list.
func (r repo) count(list, text string) (n int) {
	for page := 1; ; page++ {
		var items []json.RawMessage
		if r.call("acme", "GET", fmt.Sprintf("%s&page=%d", list, page), "", &items); len(items) == 0 {
			return n
		}
		for _, item := range items {
			n += strings.Count(string(item), text)
		}
	}
}
