//go:build integration

package gitea_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/giteatest"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestGitea(t *testing.T) {
	f := giteatest.Start(t)
	for name, test := range map[string]func(*testing.T, repo, tb.Example){
		"issue-on-page-three": issueOnPageThree, "lost-request": lostRequest, "drill": drill,
		"merge": merge, "merge-later": mergeLater, "head-moves": headMoves, "merged-by-another": mergedByAnother,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRepo(t, f, name), tb.Serve(t, ".", map[string]string{"GITEA_URL": f.Proxy.URL, "GITEA_TOKEN": f.Tokens["bot"]}))
		})
	}
}

const allIssues = "/issues?state=all&type=issues"

func (r repo) opening(key, owner string) *v1.Proposal {
	return tb.Asking("issue.open", key, fmt.Sprintf(`{"owner":%q,"repo":%q,"topic":"disk","title":" Disk \"a\" is full ","body":"é\r\n"}`, owner, r.Name))
}

func issueOnPageThree(t *testing.T, r repo, bed tb.Example) {
	r.loseReply("/issues", func() {
		time.Sleep(time.Second) // Gitea sorts by the second
		for range 4 {
			r.Call("bot", "POST", "/issues", `{"title":"newer"}`, nil)
		}
		r.Call("acme", "PATCH", "/issues/1", `{"state":"closed"}`, nil)
	})
	in := tb.Is(t, bed.As("coder").Execute(r.opening("a", "acme")), v1.State_STATE_SUCCEEDED)
	tb.Is(t, bed.As("coder").Execute(r.opening("b", "ACME")), v1.State_STATE_DUPLICATE)
	if n, number := r.Count(allIssues, in.GetId()), in.GetResult().GetStructValue().AsMap()["number"]; n != 1 || number != 1.0 || r.posted("/issues") != 1 {
		t.Errorf("%d issues from %d requests; the result is number %v", n, r.posted("/issues"), number)
	}
}

func lostRequest(t *testing.T, r repo, bed tb.Example) {
	r.fail("/issues", func(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) })
	coder := bed.As("coder")
	id := coder.Start(r.opening("a", "acme")).GetId()
	// Another user's copy of the mark must not pass for the effect.
	r.Call("acme", "POST", "/issues", `{"title":"Disk \"a\" is full","body":"<!-- remit `+id+` -->"}`, nil)
	tb.Eventually(t, "an empty readback", func() bool {
		return slices.ContainsFunc(coder.Receipts(id), func(r *v1.Receipt) bool { return r.GetOutcome() == "empty" })
	})
	tb.Is(t, coder.ExecuteID(id, 2*time.Second), v1.State_STATE_UNKNOWN)
	if n := r.Count(allIssues, id); n != 1 || r.posted("/issues") != 1 {
		t.Errorf("%d issues from %d requests", n, r.posted("/issues"))
	}
}

func drill(t *testing.T, r repo, bed tb.Example) {
	bed.Drill("issue.open", `{"owner":"acme","repo":"drill","topic":"{trial}","title":"A drill","body":""}`)
	if n := r.Count(allIssues, "A drill"); n != 1 {
		t.Errorf("the drill opened %d issues", n)
	}
}

type pull struct {
	Merged, Mergeable bool
	Commit            string `json:"merge_commit_sha"`
	Head              struct{ SHA string }
}

func (r repo) pull() (p pull) {
	r.Call("acme", "GET", "/pulls/1", "", &p)
	return p
}

func (r repo) awaitMergeable() {
	tb.Eventually(r.t, "Gitea's check for conflicts", func() bool { return r.pull().Mergeable })
}

// proposeMerge opens a pull request, and has the coder ask to merge it.
func (r repo) proposeMerge(bed tb.Example) *v1.Intent {
	r.Call("acme", "POST", "/contents/a", `{"content":"YQ==","new_branch":"change"}`, nil)
	r.Call("acme", "POST", "/pulls", `{"title":"A change","head":"change","base":"main"}`, nil)
	r.awaitMergeable()
	params := fmt.Sprintf(`{"owner":"acme","repo":%q,"number":1,"head":%q}`, r.Name, r.pull().Head.SHA)
	return tb.Is(r.t, bed.As("coder").Execute(tb.Asking("pull.merge", "a", params)), v1.State_STATE_AWAITING_APPROVAL)
}

// merged checks by the history of main that the intent made exactly one merge.
func (r repo) merged(in *v1.Intent) {
	r.t.Helper()
	p, n := r.pull(), r.Count("/commits?sha=main", "Remit-Intent: "+in.GetId())
	if got := in.GetResult().GetStructValue().AsMap()["merge_commit_sha"]; !p.Merged || n != 1 || got != p.Commit {
		r.t.Errorf("%+v with %d merge commits; the result names %v", p, n, got)
	}
}

func merge(t *testing.T, r repo, bed tb.Example) {
	in := r.proposeMerge(bed)
	lost := make(chan int, 1)
	r.loseReply("/pulls/1/merge", func() { lost <- r.posted("/pulls/1/merge") })
	bed.As("maintainer").Approve(in)
	r.merged(bed.As("coder").Await(in.GetId(), v1.State_STATE_SUCCEEDED))
	if n := r.posted("/pulls/1/merge") - <-lost; n != 0 {
		t.Errorf("%d requests followed the one that merged", n)
	}
}

// mergeLater has Gitea itself say "later": it does so while the pull request conflicts with its base.
func mergeLater(t *testing.T, r repo, bed tb.Example) {
	in := r.proposeMerge(bed)
	var clash struct{ Content struct{ SHA string } }
	r.Call("acme", "POST", "/contents/a", `{"content":"Yg=="}`, &clash)
	tb.Eventually(t, "the conflict", func() bool { return !r.pull().Mergeable })
	r.fail("/pulls/1/merge", func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
		pass(w)
		r.Call("acme", "DELETE", "/contents/a", `{"sha":"`+clash.Content.SHA+`"}`, nil)
		r.awaitMergeable()
	})
	bed.As("maintainer").Approve(in)
	r.merged(bed.As("coder").Await(in.GetId(), v1.State_STATE_SUCCEEDED))
	if n := r.posted("/pulls/1/merge"); n < 2 {
		t.Errorf("%d requests", n)
	}
}

// headMoves pushes after the last look at the facts, so that only Gitea can keep the unapproved commit out.
func headMoves(t *testing.T, r repo, bed tb.Example) {
	in := r.proposeMerge(bed)
	r.fail("/pulls/1/merge", func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
		r.Call("acme", "POST", "/contents/b", `{"content":"Yg==","branch":"change"}`, nil)
		r.awaitMergeable()
		pass(w)
	})
	bed.As("maintainer").Approve(in)
	bed.As("coder").Await(in.GetId(), v1.State_STATE_FAILED)
	if r.pull().Merged {
		t.Error("it was merged")
	}
}

func mergedByAnother(t *testing.T, r repo, bed tb.Example) {
	in := r.proposeMerge(bed)
	r.fail("/pulls/1/merge", func(http.ResponseWriter, func(http.ResponseWriter)) {
		r.Call("acme", "POST", "/pulls/1/merge", `{"Do":"merge"}`, nil)
		panic(http.ErrAbortHandler)
	})
	bed.As("maintainer").Approve(in)
	tb.Is(t, bed.As("coder").Await(in.GetId(), v1.State_STATE_ESCALATED), v1.State_STATE_ESCALATED, "RECORDS_CONFLICT")
}
