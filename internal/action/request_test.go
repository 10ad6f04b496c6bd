package action_test

import (
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/sqlconn"
)

func TestPaths(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, value, want string }{
		{"/a/{params.v}/b", `"x/y?z#é +"`, "/a/x%2Fy%3Fz%23%C3%A9%20%2B/b"},
		{"/a?n={params.v}&at[gte]={proposed_at}", `1e3`, "/a?n=1000&at[gte]=2030-01-02T12%3A00%3A00Z"},
		{"/a?q={params.v.w}", `{"w":".."}`, "/a?q=.."},
		{"/a{/params.v*}{?intent_id,params.v}", `["b","c,d"]`, "/a/b/c%2Cd?intent_id=int_1&params.v=b,c%2Cd"},
		{"/a?x=1{&params.v*}", `[true,2]`, "/a?x=1&params.v=true&params.v=2"},
		{"/a/{params.v}/b", `".."`, "segment"},
		{"/a/{params.v}/b", `"x/../y"`, "segment"},
		{"/a/.{params.v}", `"."`, "segment"},
		{"/a{/params.v*}", `["x",".."]`, "segment"},
		{"/a/{params.v}", `""`, "call.path: params.v is undefined, empty"},
		{"/a/{params.v}", `null`, "undefined, empty"},
		{"/a/{params.v}", `[]`, "undefined, empty"},
		{"/a/{params.v}", `{"w":1}`, "not text"},
		{"/a/{params.other}", `1`, "params.other is undefined"},
		{"/a/{params.v}", `"` + strings.Repeat("x", 9000) + `"`, "longer than 8 KiB"},
	} {
		req, err := bind(t, declare(t, "call: {method: post, path: '"+c.path+"'}"), `{"v":`+c.value+`}`).Render(t.Context())
		if !strings.HasPrefix(c.want, "/") {
			wantError(t, err, c.want)
		} else if err != nil || !reflect.DeepEqual(req, &httpconn.Request{Method: "POST", Path: c.want}) {
			t.Errorf("%s with %s: got %+v, %v", c.path, c.value, req, err)
		}
	}
}

func TestTextStaysTextInAURLAndAForm(t *testing.T) {
	t.Parallel()
	a := declare(t, `call: {method: POST, path: '/a/x{params.v}/b?q={params.v}', form: '{"m": {"k": params.v}}'}`)
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.StringMatching(`[/?#&=%+ ;a\[\]]{1,8}`)).Draw(r, "text")
		req, err := bind(t, a, string(must(json.Marshal(map[string]string{"v": text})))).Render(t.Context())
		if err != nil && strings.Contains(text, ".") {
			r.Skip("a dot segment")
		}
		sent := req.(*httpconn.Request)
		parsed, form := must(url.Parse(sent.Path)), must(url.ParseQuery(sent.Body))
		if parsed.Path != "/a/x"+text+"/b" || strings.Count(parsed.EscapedPath(), "/") != 3 ||
			!cmp.Equal(parsed.Query(), url.Values{"q": {text}}) || !cmp.Equal(form, url.Values{"m[k]": {text}}) {
			r.Fatalf("%q became %+v", text, sent)
		}
	})
}

func TestForms(t *testing.T) {
	t.Parallel()
	a := declare(t, "call: {method: POST, path: /x, form: params}")
	got := must(bind(t, a, `{"amount":5,"metadata":{"id":"a&b"},"items":[{"on":true},{"on":false}],"none":null,"a[b]":"c"}`).Render(t.Context())).(*httpconn.Request)
	if got.ContentType != "application/x-www-form-urlencoded" || got.Body != "a%5Bb%5D=c&amount=5&items[0][on]=true&items[1][on]=false&metadata[id]=a%26b" {
		t.Errorf("got %+v", got)
	}
	_, err := bind(t, a, `{"metadata":{"x][y":1}}`).Render(t.Context())
	wantError(t, err, "bracket")
}

func TestOtherKindsOfTarget(t *testing.T) {
	t.Parallel()
	const params = `{"id":"x'; --","n":5}`
	for want, keys := range map[connector.Request][]string{
		&sqlconn.Request{SQL: "UPDATE t SET n = $2 WHERE id = $1", Args: []json.RawMessage{[]byte(`"x'; --"`), []byte(`5`)}, MinRows: 1, MaxRows: 1}: {
			"target: db", "call: {sql: 'UPDATE t SET n = $2 WHERE id = $1', args: [params.id, params.n]}",
		},
		&sqlconn.Request{SQL: "DELETE FROM t", MaxRows: 9}:    {"target: db", "call: {sql: DELETE FROM t, rows: {min: 0, max: 9}}"},
		&sqlconn.Request{SQL: "SELECT 1", MaxRows: 1000}:      {"target: db", "read_only: true", "call: {sql: SELECT 1}"},
		&grpcconn.Request{Payload: `{"n":{"v":6},"why":"x"}`}: {"target: rpc", `call: {json: {n: {v: params.n + 1}, why: '"x"'}}`},
	} {
		if diff := cmp.Diff(want, must(bind(t, declare(t, keys...), params).Render(t.Context()))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFences(t *testing.T) {
	t.Parallel()
	const readback = "readback: {match: 'true', agrees: 'true'"
	for want, keys := range map[connector.Request][]string{
		&httpconn.Request{Method: "POST", Path: "/fences/int_1/2", ContentType: "application/json", Body: `{"up_to":2}`}: {
			readback + ", path: /x, records: response.body}", `recovery: {fence: {path: '/fences/{intent_id}/{attempt}', json: '{"up_to": attempt}'}}`,
		},
		nil:                 {"target: db", "call: {sql: DELETE FROM t}"},
		&grpcconn.Request{}: {"target: rpc", "call: {json: params}", readback + "}", "recovery: {fence: true}"},
	} {
		a, target := declare(t, keys...), &pages{}
		if err := bind(t, a, "{}").Fence(t.Context(), target, connector.Envelope{Attempt: 2}); err != nil || !a.Rules.Fence || !a.Rules.Readback {
			t.Errorf("%v: %v, %+v", keys, err, a.Rules)
		}
		if diff := cmp.Diff([]connector.Request{want}, target.asked); diff != "" {
			t.Error(diff)
		}
	}
	wantError(t, bind(t, declare(t), "{}").Fence(t.Context(), &pages{}, connector.Envelope{}), "declares no fence")
}

func TestUndoParams(t *testing.T) {
	t.Parallel()
	a := declare(t, `undo: {action: a, params: '{"payment": result.id, "cents": params.cents}'}`)
	i := bind(t, a, `{"cents":5}`)
	if got := must(i.UndoParams(t.Context(), []byte(`{"id":"p1"}`))); a.Undo != "a" || !cmp.Equal(got, map[string]any{"payment": "p1", "cents": json.Number("5")}) {
		t.Errorf("got %v", got)
	}
	_, err := i.UndoParams(t.Context(), nil)
	wantError(t, err, "undo.params: a value is undefined")
}
