//go:build integration

package minio_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/lossy"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// archive is one Remit, which reaches the bucket through a proxy of its own.
type archive struct {
	bucket
	bed      tb.Example
	proxy    *lossy.Proxy
	reporter *tb.Caller
}

func TestMinIO(t *testing.T) {
	server := startMinIO(t)
	for name, test := range map[string]func(*testing.T, archive){
		"lost-replies": lostReplies, "lost-request": lostRequest, "deleted-meanwhile": deletedMeanwhile,
		"lost-deletion": lostDeletion, "refusals": refusals, "drill": drill,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := lossy.Start(t, server)
			bed := tb.Serve(t, ".", map[string]string{"MINIO_URL": proxy.URL, "MINIO_ACCESS_KEY": accessKey, "MINIO_SECRET_KEY": secretKey})
			test(t, archive{bucket{t, server}, bed, proxy, bed.As("reporter")})
		})
	}
	t.Run("a-query-in-a-session", func(t *testing.T) { queryInASession(t, bucket{t, server}) })
}

const listing = `actions:
  object.list:
    target: store
    policy: objects
    read_only: true
    params: {required: [prefix], properties: {prefix: {type: string}}}
    resource: '"reports/"'
    call: {method: GET, path: "/?start-after=a;b&list-type=2", query: {prefix: params.prefix}}
`

// queryInASession signs what the example has no use for: a session's token, and a query that is out of order and needs escapes.
func queryInASession(t *testing.T, b bucket) {
	const key = "x y+z;é/found"
	b.call(http.MethodPut, objectPath(key), "")
	session := b.session()
	bed := tb.Serve(t, ".",
		map[string]string{"MINIO_URL": b.server, "MINIO_ACCESS_KEY": session.ID, "MINIO_SECRET_KEY": session.Secret, "TOKEN": session.Token},
		tb.Replace("service: s3", "service: s3\n          session_token: ${TOKEN}"), tb.File("list.yaml", listing))
	in := tb.Is(t, bed.As("reporter").Execute(tb.Asking("object.list", "a", `{"prefix":"x y+z;é/"}`)), v1.State_STATE_SUCCEEDED)
	if got := in.GetResult().GetStringValue(); !strings.Contains(got, "<Key>"+key+"</Key>") || !strings.Contains(got, "<StartAfter>a;b</StartAfter>") {
		t.Errorf("the list is %s", got)
	}
}

const notText = "\x00\xff\xfe\x89PNG\r\n\xc3("

func putting(key, content string) *v1.Proposal {
	return tb.Asking("object.put", "", fmt.Sprintf(`{"key":%q,"content":%q}`, key, base64.StdEncoding.EncodeToString([]byte(content))))
}

func labelling(key, label string) *v1.Proposal {
	return tb.Asking("object.label", "", fmt.Sprintf(`{"key":%q,"label":%q}`, key, label))
}

// start gives each proposal a key of its own.
func (a archive) start(p *v1.Proposal) string {
	a.t.Helper()
	p.IdempotencyKey = rand.Text()
	return a.reporter.Start(p).GetId()
}

func (a archive) ends(p *v1.Proposal, state v1.State) *v1.Intent {
	a.t.Helper()
	return a.reporter.Await(a.start(p), state)
}

func (a archive) approvedDeletion(key string) string {
	a.t.Helper()
	in := a.ends(tb.Asking("object.delete", "", fmt.Sprintf(`{"key":%q}`, key)), v1.State_STATE_AWAITING_APPROVAL)
	return a.bed.As("archivist").Approve(in).GetId()
}

// staysUnknown waits out several readbacks.
func (a archive) staysUnknown(id, key string) {
	a.t.Helper()
	tb.Eventually(a.t, "readbacks", func() bool { return a.proxy.Seen(http.MethodHead, "/reports/"+key) >= 5 })
	tb.Is(a.t, a.reporter.Get(id), v1.State_STATE_UNKNOWN)
}

func lostReplies(t *testing.T, a archive) {
	for key, content := range map[string]string{
		"plain.png":                          notText,
		"with  spaces ":                      "",
		"c++/a+b c":                          `{"a": 1, "a": 2}`,
		"2030/März/報告 🙂.txt":                 "é",
		`odd/%2F%20?a=b&c#;:@,$!'()*~"<>[]\`: strings.Repeat(notText, 4000),
	} {
		path := "/reports/" + key
		a.proxy.LoseReply(http.MethodPut, path, nil)
		a.ends(putting(key, content), v1.State_STATE_SUCCEEDED)
		if got := a.call(http.MethodGet, objectPath(key), ""); got != content {
			t.Errorf("%s holds %.40q", key, got)
		}

		a.proxy.LoseReply(http.MethodPut, path, nil)
		a.ends(labelling(key, "Q1 + Q2"), v1.State_STATE_SUCCEEDED)
		if got := a.call(http.MethodGet, objectPath(key)+"?tagging", ""); !strings.Contains(got, ">Q1 + Q2<") {
			t.Errorf("%s has the tags %s", key, got)
		}

		a.proxy.LoseReply(http.MethodDelete, path, nil)
		in := a.reporter.Await(a.approvedDeletion(key), v1.State_STATE_SUCCEEDED)
		tb.Is(t, in, v1.State_STATE_SUCCEEDED, "RESTS_ON_ABSENCE")
		a.recorded(key, 1, 1)
		if puts := a.proxy.Seen(http.MethodPut, path); puts != 2 {
			t.Errorf("storing and labelling %s took %d requests", key, puts)
		}
	}
}

func lostRequest(t *testing.T, a archive) {
	const path = "/reports/lost"
	a.proxy.Fail(http.MethodPut, path, func(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) })
	in := a.ends(putting("lost", notText), v1.State_STATE_SUCCEEDED)
	a.recorded("lost", 1, 0)
	if in.GetAttempts() != 2 {
		t.Errorf("it took %d attempts", in.GetAttempts())
	}
}

func deletedMeanwhile(_ *testing.T, a archive) {
	a.proxy.LoseReply(http.MethodPut, "/reports/brief", func() { a.call(http.MethodDelete, "/brief", "") })
	a.staysUnknown(a.start(putting("brief", notText)), "brief")
	a.recorded("brief", 1, 1)
}

// lostDeletion also has the proxy answer the first readback with a 404 of its own.
func lostDeletion(_ *testing.T, a archive) {
	a.call(http.MethodPut, "/kept", notText)
	a.proxy.Fail(http.MethodDelete, "/reports/kept", func(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) })
	a.proxy.Fail(http.MethodHead, "/reports/kept", func(w http.ResponseWriter, _ func(http.ResponseWriter)) { w.WriteHeader(http.StatusNotFound) })
	a.staysUnknown(a.approvedDeletion("kept"), "kept")
	a.recorded("kept", 1, 0)
}

func refusals(t *testing.T, a archive) {
	a.call(http.MethodPut, "/taken", "theirs")
	a.ends(putting("taken", "ours"), v1.State_STATE_FAILED)
	a.recorded("taken", 1, 0)

	// MinIO reads the markup as a tag's text, in which it allows no such characters.
	in := a.ends(labelling("taken", "a</Value></Tag><Tag><Key>b</Key><Value>c"), v1.State_STATE_FAILED)
	if !strings.Contains(in.GetResult().GetStringValue(), "<Code>InvalidTag</Code>") {
		t.Errorf("the label got %v", in.GetResult())
	}

	a.bed.Env.Store("MINIO_SECRET_KEY", "not-the-secret")
	in = a.ends(putting("unsigned", "ours"), v1.State_STATE_FAILED)
	if !strings.Contains(in.GetResult().GetStringValue(), "<Code>SignatureDoesNotMatch</Code>") {
		t.Errorf("a wrong secret got %v", in.GetResult())
	}
	a.recorded("unsigned", 0, 0)
}

func drill(_ *testing.T, a archive) {
	a.bed.Drill("object.put", `{"key":"drill/put {trial}","content":"AP8="}`)
	a.recorded("drill/put ", 4, 0)
	a.call(http.MethodPut, "/drill/old", notText)
	a.bed.Drill("object.label", `{"key":"drill/old","label":"{trial}"}`)
	// The file can be deleted only once, so the trial that needs it there comes first.
	a.bed.Drill("object.delete", `{"key":"drill/old"}`, "proxy-404", "lost-request")
	a.bed.Drill("object.delete", `{"key":"drill/old"}`, "lost-reply")
	a.recorded("drill/old", 1, 1)
}
