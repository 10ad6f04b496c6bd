//go:build unix

// Package giteatest runs a real Gitea on loopback, behind a proxy that can lose replies.
package giteatest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/lossy"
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

// Forge is a Gitea with pages of two items. Remit reaches it through the proxy; tests go round that.
type Forge struct {
	URL   string
	Proxy *lossy.Proxy
	// Tokens are those of acme, who owns the repositories, and of bot.
	Tokens map[string]string
}

// Start runs a Gitea until the test ends.
func Start(t *testing.T) *Forge {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	address := listener.Addr().(*net.TCPAddr)
	f := &Forge{URL: "http://" + address.String(), Tokens: map[string]string{}}
	f.Proxy = lossy.Start(t, f.URL)

	gitea := install(t, func(dir string) string { return fmt.Sprintf(settings, dir, address.Port, f.Proxy.URL) })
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
		f.Tokens[name] = run("admin user generate-access-token --raw --username " + name + " --scopes " + scopes)
	}
	web := gitea("web")
	web.Stdout = t.Output()
	web.Stderr = t.Output()
	listener.Close()
	conntest.Must(t, web.Start())
	t.Cleanup(func() { _ = syscall.Kill(-web.Process.Pid, syscall.SIGKILL); _ = web.Wait() })
	tb.Eventually(t, "Gitea to start", func() bool {
		response, err := http.Get(f.URL + "/api/healthz")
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

// Repo is one test's repository.
type Repo struct {
	*Forge
	Name string
	// Path is its path in the API.
	Path string
	t    *testing.T
}

// NewRepo makes a private repository of acme's, with a branch main.
func (f *Forge) NewRepo(t *testing.T, name string) Repo {
	r := Repo{Forge: f, Name: name, Path: "/api/v1/user/repos", t: t}
	r.Call("acme", "POST", "", fmt.Sprintf(`{"name":%q,"auto_init":true,"private":true,"default_branch":"main"}`, name), nil)
	r.Path = "/api/v1/repos/acme/" + name
	return r
}

// Call asks Gitea directly, for as long as it says "later".
func (r Repo) Call(user, method, path, body string, into any) {
	r.t.Helper()
	tb.Eventually(r.t, method+" "+path, func() bool { return r.try(user, method, path, body, into) })
}

func (r Repo) try(user, method, path, body string, into any) bool {
	request, err := http.NewRequest(method, r.URL+r.Path+path, strings.NewReader(body))
	conntest.Must(r.t, err)
	request.Header = http.Header{"Authorization": {"token " + r.Tokens[user]}, "Content-Type": {"application/json"}}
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

// Count says how often text stands in all the pages of a list.
func (r Repo) Count(list, text string) (n int) {
	for page := 1; ; page++ {
		var items []json.RawMessage
		r.Call("acme", "GET", fmt.Sprintf("%s&page=%d", list, page), "", &items)
		if len(items) == 0 {
			return n
		}
		for _, item := range items {
			n += strings.Count(string(item), text)
		}
	}
}
