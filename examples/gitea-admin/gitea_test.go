//go:build integration

package giteaadmin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/giteatest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	addCollaborator = "gitea.repoAddCollaborator"
	deleteBranch    = "gitea.repoDeleteBranch"
)

func TestGitea(t *testing.T) {
	forge := giteatest.Start(t)
	document := forge.URL + "/swagger.v1.json"
	env := map[string]string{"GITEA_URL": forge.Proxy.URL, "GITEA_AUTHORIZATION": "token " + forge.Tokens["acme"]}

	t.Run("nearly every operation can be drafted", func(t *testing.T) {
		dir, draft := tb.Draft(t, document, "*")
		all := len(draft.Actions) + len(draft.LeftOut)
		if all < 400 || len(draft.Actions)*100 < all*95 {
			t.Errorf("%d of %d were drafted; left out:\n%s", len(draft.Actions), all, strings.Join(draft.LeftOut, "\n"))
		}
		forge.NewRepo(t, "read")
		read := tb.Asking("gitea.repoListBranches", "a", `{"owner":"acme","repo":"read","limit":1}`)
		tb.Is(t, tb.Serve(t, dir, env).As("agent").Execute(read), v1.State_STATE_SUCCEEDED)
	})
	t.Run("a fresh draft", func(t *testing.T) {
		dir, _ := tb.Draft(t, document, "repoAddCollaborator", "repoDeleteBranch")
		oneEffectEach(t, forge.NewRepo(t, "fresh"), tb.Serve(t, dir, env, addReadbacks))
	})
	t.Run("the example", func(t *testing.T) {
		bed := tb.Serve(t, ".", env)
		oneEffectEach(t, forge.NewRepo(t, "example"), bed)
		tb.Is(t, bed.As("agent").Propose(tb.Asking(addCollaborator, "again", adding("example"))), v1.State_STATE_DENIED)
	})
}

// addReadbacks gives each fresh action the readback of the example's, which ends its file.
func addReadbacks(t testing.TB, files bundle.Files) {
	example, err := bundle.Read(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, action := range []string{addCollaborator, deleteBranch} {
		file := "actions/" + action + ".yaml"
		_, readback, _ := strings.Cut(string(example[file]), "    readback:\n")
		// In a fresh draft the permission is optional.
		readback = strings.ReplaceAll(readback, "params.body.permission", `object.get(params, ["body", "permission"], "write")`)
		files[file] = append(files[file], "    readback:\n"+readback...)
	}
}

func adding(repo string) string {
	return fmt.Sprintf(`{"owner":"acme","repo":%q,"collaborator":"bot","body":{"permission":"write"}}`, repo)
}

func oneEffectEach(t *testing.T, r giteatest.Repo, bed tb.Example) {
	lose := func(method, path, action, params string, reasons ...string) {
		t.Helper()
		lost := make(chan bool, 1)
		r.Proxy.LoseReply(method, r.Path+path, func() { lost <- true })
		id := bed.Approved(action, params)
		tb.Is(t, bed.As("agent").ExecuteID(id, tb.Patience), v1.State_STATE_SUCCEEDED, reasons...)
		if sent := r.Proxy.Seen(method, r.Path+path); sent != 1 || len(lost) != 1 {
			t.Errorf("%s was sent %d times, and %d replies were lost", action, sent, len(lost))
		}
	}
	lose("PUT", "/collaborators/bot", addCollaborator, adding(r.Name))
	if n := r.Count("/collaborators?", `"login":"bot"`); n != 1 {
		t.Errorf("Gitea lists the collaborator %d times", n)
	}

	for _, branch := range []string{"fix/old", "fix/kept"} {
		r.Call("bot", "POST", "/branches", fmt.Sprintf(`{"new_branch_name":%q}`, branch), nil)
	}
	lose("DELETE", "/branches/fix/old", deleteBranch, fmt.Sprintf(`{"owner":"acme","repo":%q,"branch":"fix/old"}`, r.Name), "RESTS_ON_ABSENCE")
	if r.Count("/branches?", `"fix/old"`) != 0 || r.Count("/branches?", `"fix/kept"`) != 1 {
		t.Error("Gitea does not list just the branch that was to be kept")
	}
}
