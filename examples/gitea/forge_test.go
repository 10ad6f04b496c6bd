//go:build integration

package gitea_test

import (
	"net/http"
	"testing"

	"github.com/remit/remit/internal/tests/giteatest"
	"github.com/remit/remit/internal/tests/lossy"
)

// repo is one test's repository, in which the bot may write. Its faults strike POSTs.
type repo struct {
	giteatest.Repo
	t *testing.T
}

func newRepo(t *testing.T, f *giteatest.Forge, name string) repo {
	r := repo{f.NewRepo(t, name), t}
	r.Call("acme", "PUT", "/collaborators/bot", `{"permission":"write"}`, nil)
	return r
}

func (r repo) fail(path string, fault lossy.Fault) { r.Proxy.Fail(http.MethodPost, r.Path+path, fault) }

func (r repo) loseReply(path string, meanwhile func()) {
	r.Proxy.LoseReply(http.MethodPost, r.Path+path, meanwhile)
}

func (r repo) posted(path string) int { return r.Proxy.Seen(http.MethodPost, r.Path+path) }
