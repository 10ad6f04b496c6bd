//go:build integration || slow

package faultrun_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	tb "github.com/remit/remit/internal/tests/testbed"
)

// site is an installation, set up as an operator would: three replicas and their database.
type site struct {
	t        *testing.T
	dir      string
	env      []string
	replicas [3]*replica
	tokens   map[string]string
}

func newSite(t *testing.T, db database, bank http.Handler, budget int64) *site {
	s := &site{t: t, dir: t.TempDir(), tokens: map[string]string{}}
	if *binary == "" {
		if out, err := exec.Command("go", "build", "-o", s.path("remit"), "../../../cmd/remit").CombinedOutput(); err != nil {
			t.Fatalf("building remit: %v\n%s", err, out)
		}
	}
	target := httptest.NewServer(bank)
	t.Cleanup(target.Close)
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REMIT_") })
	url := db.prepare(s)
	s.env = append(s.env, "REMIT_DATABASE_URL="+url, "REMIT_KEY_FILE=remit.key", "BANK_URL="+target.URL)
	s.writeBundle(budget)
	s.remit("key", "new", "remit.key")
	s.tokens["operator"] = s.remit("bootstrap", "bundle", "--principal", "operator")
	for i := range s.replicas {
		s.replicas[i] = &replica{site: s}
		s.replicas[i].start()
		t.Cleanup(s.replicas[i].kill)
	}
	for _, name := range []string{"payer", "frugal", "chilly", "lead", "checkout", "approver-a", "approver-b", "auditor"} {
		s.tokens[name] = s.as("operator", "token", "create", name)
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) writeBundle(budget int64) {
	must(s.t, os.CopyFS(s.path("bundle"), os.DirFS("testdata")))
	file, err := os.Create(s.path("bundle/remit.yaml"))
	must(s.t, err)
	defer file.Close()
	must(s.t, template.Must(template.ParseFiles("testdata/remit.yaml.tmpl")).Execute(file, map[string]any{"Budget": budget, "Levels": levels, "Steps": steps, "Fence": tb.Fence}))
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(*binary, s.path("remit")), args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	cmd.SysProcAttr = diesWithTest()
	return cmd
}

// remit runs a command that must succeed, and returns its output.
func (s *site) remit(args ...string) string {
	s.t.Helper()
	var problems strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("remit %s: %v\n%s%s", args[0], err, out, &problems)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) as(principal string, args ...string) string {
	s.t.Helper()
	return s.remit(append(args, "--addr", s.replicas[0].conn.Load().Target(), "--token", s.tokens[principal])...)
}
