package mcp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const toolsYAML = `targets:
  tools: {timeout: 60s, mcp: {url: "${TOOLS_URL}"}}
grants:
  tools: {to: payer, rights: [propose, execute, compensate], actions: ["t.*"], resources: ["*"]}
  approve-tools: {to: approver-a, rights: [approve], actions: ["t.*"], resources: ["*"]}
actions:
`

const toolsRego = `package tools

allow := true

approvals contains {"group": "finance", "count": 1} if object.get(input.params, "ask", false)
`

// toolServer answers each call with the result that its arguments spell out, byte for byte.
type toolServer struct {
	// hold, once set, keeps calls waiting until it is closed.
	hold chan struct{}
	// session is the number of the one session that it knows.
	session atomic.Int32

	mu    sync.Mutex
	calls []toolArguments
}

type toolArguments struct {
	Result string
	// Picture is the length of an image to answer with.
	Picture int
	Data    string
	Hold    bool
	Logs    bool
}

func picture(length int) string {
	return `{"content":[{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("QUJD", length/4) + `"}]}`
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Arguments toolArguments
			Meta      struct{ ProgressToken json.RawMessage } `json:"_meta"`
		}
	}
	if json.NewDecoder(r.Body).Decode(&req) != nil || req.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	session := fmt.Sprint("session-", s.session.Load())
	if id := r.Header.Get("Mcp-Session-Id"); id != "" && id != session {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("Mcp-Session-Id", session)
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(format string, args ...any) {
		fmt.Fprintf(w, "event: message\ndata: {\"jsonrpc\":\"2.0\","+format+"}\n\n", args...)
	}
	args := req.Params.Arguments
	switch req.Method {
	case "initialize":
		send(`"id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}`, req.ID)
	case "tools/list":
		send(`"id":%s,"result":{"tools":[{"name":"tool","inputSchema":{"type":"object"}}]}`, req.ID)
	case "tools/call":
		s.mu.Lock()
		s.calls = append(s.calls, args)
		s.mu.Unlock()
		if args.Hold {
			<-s.hold
		}
		if args.Logs {
			send(`"method":"notifications/message","params":{"level":"info","data":"halfway"}`)
			send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":2}`, req.Params.Meta.ProgressToken)
		}
		if args.Result == "" {
			args.Result = picture(args.Picture)
		}
		send(`"id":%s,"result":%s`, req.ID, args.Result)
	default:
		send(`"id":%s,"error":{"code":-32601,"message":"no such method"}`, req.ID)
	}
}

func (s *toolServer) called() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.calls)
}

type toolBed struct {
	*testbed.Bed
	t     *testing.T
	tools *toolServer
	url   string
}

// withTools declares an action t.NAME for each entry, with these further keys.
func withTools(t *testing.T, actions map[string]string, edits ...testbed.Edit) toolBed {
	t.Parallel()
	yaml := toolsYAML
	for name, keys := range actions {
		yaml += fmt.Sprintf(`  t.%s: {target: tools, policy: tools, resource: '"r"', params: {additionalProperties: true}, call: {tool: tool, arguments: params}, %s}`+"\n", name, keys)
	}
	b := toolBed{t: t, tools: &toolServer{hold: make(chan struct{})}}
	target := httptest.NewServer(b.tools)
	t.Cleanup(target.Close)
	b.Bed = testbed.New(t, testbed.Options{}, append([]testbed.Edit{testbed.File("tools.yaml", yaml), testbed.File("tools.rego", toolsRego)}, edits...)...)
	b.Env.Store("TOOLS_URL", target.URL)
	b.url = "http://" + b.HTTPAddr() + "/mcp?wait=1m"
	return b
}

// answer is the result of a call, as it came over the wire.
type answer struct {
	ResultType string
	Content    json.RawMessage
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool
	Meta       map[string]json.RawMessage `json:"_meta"`
	// notices are the messages that came before it.
	notices []string
}

func (a answer) report() (r struct {
	State, Next string
	ID          string `json:"intent_id"`
	Said        string `json:"target_said"`
	Result      json.RawMessage
	Joined      bool
	Undoable    []struct {
		ID string `json:"intent_id"`
	}
},
) {
	from := a.Meta["remit/intent"]
	if from == nil {
		from = a.Structured
	}
	_ = json.Unmarshal(from, &r)
	return r
}

func (b toolBed) call(tool string, arguments map[string]any, meta ...map[string]any) (a answer) {
	b.t.Helper()
	params := map[string]any{"name": tool, "arguments": arguments}
	req, _ := http.NewRequestWithContext(b.t.Context(), http.MethodPost, b.url, nil)
	for _, meta := range meta {
		params["_meta"] = meta
		if revision, ok := meta["io.modelcontextprotocol/protocolVersion"].(string); ok {
			req.Header = http.Header{"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool}}
		}
	}
	body, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
	req.Body = io.NopCloser(strings.NewReader(string(body)))
	req.Header.Set("Authorization", "Bearer "+b.Token("payer"))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		b.t.Fatal(err)
	}
	defer resp.Body.Close()
	var messages []string
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		if data, isEvent := strings.CutPrefix(lines.Text(), "data: "); isEvent || resp.Header.Get("Content-Type") != "text/event-stream" {
			messages = append(messages, data)
		}
	}
	var last struct{ Result *answer }
	if len(messages) == 0 || json.Unmarshal([]byte(messages[len(messages)-1]), &last) != nil || last.Result == nil {
		b.t.Fatalf("the call gave %d %.300q", resp.StatusCode, messages)
	}
	last.Result.notices = messages[:len(messages)-1]
	return *last.Result
}

func (b toolBed) wait(id string) answer {
	b.t.Helper()
	return b.call("remit_wait", map[string]any{"intent_id": id})
}

// gives checks that an answer is this result of the tool's, and nothing more.
func (b toolBed) gives(a answer, result string) {
	b.t.Helper()
	var want answer
	if err := json.Unmarshal([]byte(result), &want); err != nil {
		b.t.Fatal(err)
	}
	if string(a.Content) != string(want.Content) || string(a.Structured) != string(want.Structured) || a.IsError || a.report().State != "SUCCEEDED" {
		b.t.Fatalf("got %.400s and %.400s with %s; want %.400s", a.Content, a.Structured, a.Meta, result)
	}
}

func (b toolBed) approve(id string) {
	b.t.Helper()
	approver := b.As("approver-a")
	approver.Approve(approver.Get(id))
	approver.Await(id, remitv1.State_STATE_SUCCEEDED)
}

func (b toolBed) sql(statement string) (rows int64) {
	b.t.Helper()
	conn, err := pgx.Connect(b.t.Context(), b.DatabaseURL)
	if err != nil {
		b.t.Fatal(err)
	}
	defer conn.Close(b.t.Context())
	tag, err := conn.Exec(b.t.Context(), statement)
	if err != nil {
		b.t.Fatal(err)
	}
	return tag.RowsAffected()
}

const (
	passing   = "result: passthrough, join: false"
	reading   = passing + ", read_only: true"
	everyKind = `{"content":[{"type":"text","text":"a","annotations":{"priority":0.5}},{"type":"image","data":"QUJD","mimeType":"image/png"},` +
		`{"type":"audio","data":"QUJD","mimeType":"audio/wav"},{"type":"resource_link","uri":"file:///a","name":"a"},` +
		`{"type":"resource","resource":{"uri":"file:///a","blob":"QUJD"}},{"type":"hologram","z":1,"a":2}],` +
		`"structuredContent":{"z":9007199254740993,"a":1.10},"_meta":{"tool/trace":7,"remit/intent":"forged"}}`
	noSuchFile = `{"content":[{"type":"text","text":"No such file: a.txt"}],"isError":true}`
)

func TestAToolsResultPassesThroughAsItIs(t *testing.T) {
	b := withTools(t, map[string]string{"read": reading, "write": passing, "old": "description: old"})
	for _, tool := range []string{"t_read", "t_write"} {
		a := b.call(tool, map[string]any{"result": everyKind})
		b.gives(a, everyKind)
		if string(a.Meta["tool/trace"]) != "7" || a.ResultType != "" {
			t.Errorf("%s has the _meta %s and the resultType %q", tool, a.Meta, a.ResultType)
		}
		for _, length := range []int{0, 3 << 10, 300 << 10, 9 << 20} {
			b.gives(b.call(tool, map[string]any{"picture": length}), picture(length))
		}
	}
	if old := b.call("t_old", map[string]any{"picture": 4}); old.Meta != nil || !strings.Contains(string(old.report().Result), "QUJD") {
		t.Errorf("an action with no new key gave %+v", old)
	}
	if b.sql(`SELECT FROM replies WHERE once`) != 0 {
		t.Error("a read whose caller was waiting was stored")
	}
}

func TestEveryResultHasItsTypeUnderTheStatelessRevision(t *testing.T) {
	b := withTools(t, map[string]string{"write": passing, "old": "description: old"})
	stateless := map[string]any{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": map[string]any{}}
	for tool, arguments := range map[string]map[string]any{"t_write": {}, "t_old": {}, "payment_send": {"bad": 1}, "remit_wait": {"intent_id": "x"}} {
		if a := b.call(tool, arguments, stateless); a.ResultType != "complete" {
			t.Errorf("%s gave %+v", tool, a)
		}
	}
}

func TestAToolsErrorReachesTheAgent(t *testing.T) {
	b := withTools(t, map[string]string{
		"read": "read_only: true", "write": passing,
		"refused": "read_only: true, replies: {refused: response.body.isError}",
		"again":   "read_only: true, replies: {retry: response.body.isError}",
	})
	for _, c := range []struct {
		tool, state string
		calls       int
	}{{"t_read", "FAILED", 1}, {"t_refused", "FAILED", 1}, {"t_write", "ESCALATED", 1}, {"t_again", "FAILED", 3}} {
		before := b.tools.called()
		r := b.call(c.tool, map[string]any{"result": noSuchFile}).report()
		if r.State != c.state || r.Said != "No such file: a.txt" || b.tools.called()-before != c.calls || strings.Contains(r.Next, "a.txt") {
			t.Errorf("%s gave %+v after %d calls", c.tool, r, b.tools.called()-before)
		}
		if in := b.As("auditor").Get(r.ID); (in.GetTargetSaid() == r.Said) != (c.calls == 1) {
			t.Errorf("%s stored %v", c.tool, in)
		}
	}
}

func TestAnHTTPReadsErrorReachesTheAgentUntilItIsErased(t *testing.T) {
	t.Parallel()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no customer 7 for "+r.Header.Get("Authorization"), map[string]int{"/gone": 404, "/down": 500}[r.URL.Path])
	}))
	t.Cleanup(target.Close)
	bed := testbed.New(t, testbed.Options{}, openPolicy, testbed.File("read.yaml", `actions:
  payment.look: {target: bank, policy: open, read_only: true, resource: '"account/ops"', params: {required: [at], properties: {at: {type: string}}}, call: {method: GET, path: "/{params.at}"}}`))
	bed.Env.Store("BANK_URL", target.URL)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	for _, at := range []string{"gone", "down"} {
		r := payer.call("payment_look", `{"at": "`+at+`"}`).is(t, "FAILED", true, `"target_said":"no customer 7 for Bearer [redacted]"`)
		operator := bed.As("operator")
		if _, err := operator.Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: r.ID}); err != nil {
			t.Fatal(err)
		}
		if in := bed.As("payer").Get(r.ID); strings.Contains(in.String(), "customer") {
			t.Errorf("after erasure: %v", in)
		}
	}
}

func TestAReadThatHadToWaitIsKeptUntilItsCallerHasHadIt(t *testing.T) {
	b := withTools(t, map[string]string{"read": reading, "old": "read_only: true"})
	id := b.call("t_read", map[string]any{"ask": true, "picture": 400 << 10}).report().ID
	b.approve(id)
	if in := b.As("auditor").Get(id); in.GetResult() != nil {
		t.Error("an auditor was given what was read")
	}
	other := b
	other.url = "http://" + b.Start().HTTPAddr() + "/mcp"
	b.gives(other.wait(id), picture(400<<10))
	if r := b.wait(id).report(); r.State != "SUCCEEDED" || r.Result != nil || !strings.Contains(r.Next, "call the tool again") || b.sql(`SELECT FROM replies`) != 0 {
		t.Errorf("it was kept after its caller had it: %+v", r)
	}

	// It also reaches one who is waiting already, and one who uses the API.
	id = b.call("t_read", map[string]any{"ask": true, "result": everyKind}).report().ID
	waited := make(chan answer)
	go func() { waited <- b.wait(id) }()
	b.approve(id)
	b.gives(<-waited, everyKind)
	id = b.call("t_old", map[string]any{"ask": true, "picture": 4}).report().ID
	b.approve(id)
	if in := b.As("payer").Get(id); !strings.Contains(in.GetResult().String(), "QUJD") {
		t.Errorf("GetIntent gave %v", in)
	}
}

func TestAKeptReplyEndsWithItsHourOrAnErasure(t *testing.T) {
	b := withTools(t, map[string]string{"read": reading})
	var ids []string
	for range 2 {
		ids = append(ids, b.call("t_read", map[string]any{"ask": true}).report().ID)
		b.approve(ids[len(ids)-1])
	}
	if _, err := b.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: ids[0]}); err != nil {
		t.Fatal(err)
	}
	if aged := b.sql(`UPDATE replies SET expires = expires - interval '1 hour'`); aged != 1 {
		t.Fatalf("%d replies are left after an erasure", aged)
	}
	for _, id := range ids {
		if a := b.wait(id); a.Meta != nil || a.report().Result != nil {
			t.Errorf("it still gives %+v", a)
		}
	}
}

func TestASlowCallIsToldToComeBackAndLosesNothing(t *testing.T) {
	b := withTools(t, map[string]string{"read": reading, "write": passing})
	hasty := b
	hasty.url = strings.Replace(b.url, "1m", "50ms", 1)
	var ids []string
	for _, tool := range []string{"t_read", "t_write"} {
		a := hasty.call(tool, map[string]any{"hold": true, "picture": 300 << 10})
		if a.IsError || a.report().State != "EXECUTING" {
			t.Fatalf("%s gave %+v", tool, a.report())
		}
		ids = append(ids, a.report().ID)
	}
	// With no setting, the answer comes although the tool's has not, even to a client that asks for progress.
	hasty.url, _, _ = strings.Cut(b.url, "?")
	if r := hasty.call("t_write", map[string]any{"hold": true, "picture": 300 << 10}, map[string]any{"progressToken": 1}).report(); !r.Joined || r.ID != ids[1] {
		t.Errorf("a repeat gave %+v", r)
	}
	close(b.tools.hold)
	for _, id := range append(ids, ids[1]) {
		b.gives(b.wait(id), picture(300<<10))
	}
	if b.tools.called() != 2 {
		t.Errorf("the tool was called %d times", b.tools.called())
	}
}

func TestWithoutJoinASlowWriteIsJoinedUntilItsCallerHasHadIt(t *testing.T) {
	b := withTools(t, map[string]string{"write": passing})
	hasty := b
	hasty.url = strings.Replace(b.url, "1m", "50ms", 1)
	write := map[string]any{"hold": true}
	id := hasty.call("t_write", write).report().ID
	close(b.tools.hold)
	b.As("auditor").Await(id, remitv1.State_STATE_SUCCEEDED)
	for i, joined := range []bool{true, false} {
		a := b.call("t_write", write)
		b.gives(a, picture(0))
		if a.report().Joined != joined || b.tools.called() != i+1 {
			t.Errorf("repeat %d gave %+v after %d calls", i+1, a.report(), b.tools.called())
		}
	}
}

func TestTheErrorOfAReadThatHadToWaitIsKeptForItsCallerAlone(t *testing.T) {
	b := withTools(t, map[string]string{"read": "read_only: true, replies: {retry: response.body.isError}"})
	id := b.call("t_read", map[string]any{"ask": true, "result": noSuchFile}).report().ID
	approver := b.As("approver-a")
	approver.Approve(approver.Get(id))
	if r := b.wait(id).report(); r.State != "FAILED" || r.Said != "No such file: a.txt" || approver.Get(id).GetTargetSaid() != "" {
		t.Errorf("got %+v", r)
	}
	if b.sql(`SELECT FROM replies`) != 0 {
		t.Error("it was kept after its caller had it")
	}
}

func TestARepeatedReadWithAKeySaysThatItsReplyIsGone(t *testing.T) {
	b := withTools(t, map[string]string{"read": reading})
	read := map[string]any{"remit_idempotency_key": "k"}
	b.gives(b.call("t_read", read), picture(0))
	if r := b.call("t_read", read).report(); !strings.Contains(r.Next, "call the tool again") {
		t.Errorf("got %+v", r)
	}
}

func TestNoCallRunsInANewSessionBeforeItsAgentHasReadOfTheLoss(t *testing.T) {
	b := withTools(t, map[string]string{"click": passing, "look": reading}, testbed.Replace(`"${TOOLS_URL}"`, `"${TOOLS_URL}", session: principal`))
	b.gives(b.call("t_click", map[string]any{}), picture(0))
	waiting := b.call("t_click", map[string]any{"ask": true}).report().ID
	b.tools.session.Add(1)
	approver := b.As("approver-a")
	approver.Approve(approver.Get(waiting))
	approver.Await(waiting, remitv1.State_STATE_FAILED)

	if a := b.call("t_look", map[string]any{}); !strings.Contains(string(a.Content), "session with this target has ended") {
		t.Errorf("a call in mid-task gave %s", a.Content)
	}
	b.gives(b.call("t_click", map[string]any{}), picture(0))
	if b.tools.called() != 2 {
		t.Errorf("the tool was called %d times", b.tools.called())
	}
}

func TestWithoutJoinTheSameWriteIsMadeAgain(t *testing.T) {
	b := withTools(t, map[string]string{"write": passing, "once": "result: passthrough"})
	for range 3 {
		b.gives(b.call("t_write", map[string]any{"data": "A"}), picture(0))
	}
	for range 2 {
		b.gives(b.call("t_once", map[string]any{"data": "A"}), picture(0))
	}
	if b.tools.called() != 4 {
		t.Errorf("the tool was called %d times", b.tools.called())
	}
}

func TestAnActionCanRaiseTheLimitOnItsParams(t *testing.T) {
	b := withTools(t, map[string]string{"usual": passing, "large": passing + ", limits: {params: 4MiB}"})
	if a := b.call("t_usual", map[string]any{"data": strings.Repeat("x", 70_000)}); !a.IsError || !strings.Contains(string(a.Content), "64 KiB") {
		t.Errorf("got %.300s", a.Content)
	}
	if a := b.call("t_large", map[string]any{"data": strings.Repeat("x", 4<<20)}); !a.IsError || !strings.Contains(string(a.Content), "4096 KiB") {
		t.Errorf("got %.300s", a.Content)
	}
	data := strings.Repeat(`"`, 2<<20-100)
	b.gives(b.call("t_large", map[string]any{"data": data}), picture(0))

	// One that is read in a list, and sent after its approval.
	id := b.call("t_large", map[string]any{"data": data, "ask": true}).report().ID
	if r := b.call("t_large", map[string]any{"data": data, "ask": true}).report(); r.ID != id {
		t.Errorf("a repeat gave %+v", r)
	}
	// The sweep takes it up once the freeze is lifted.
	operator := b.As("operator")
	if _, err := operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "tools", Reason: "a test"}); err != nil {
		t.Fatal(err)
	}
	approver, err := client.New(client.Config{Addr: b.GRPCAddr(), Token: b.Token("approver-a")})
	if err != nil {
		t.Fatal(err)
	}
	defer approver.Close()
	seen, err := approver.Get(t.Context(), id)
	if err == nil {
		_, err = approver.Approve(t.Context(), seen, "")
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := operator.Authority.Thaw(t.Context(), &remitv1.ThawRequest{Target: "tools"}); err != nil {
		t.Fatal(err)
	}
	b.gives(b.wait(id), picture(0))
	if len(b.tools.calls) != 2 || b.tools.calls[0].Data != data || b.tools.calls[1].Data != data {
		t.Errorf("the tool had %d calls, or other data", len(b.tools.calls))
	}
	b.Verify()
}

func TestWhatAToolSaysWhileItWorksIsPassedOn(t *testing.T) {
	b := withTools(t, map[string]string{"write": passing})
	a := b.call("t_write", map[string]any{"logs": true}, map[string]any{"progressToken": "mine"})
	b.gives(a, picture(0))
	if len(a.notices) != 2 || !strings.Contains(a.notices[0], `"halfway"`) || !strings.Contains(a.notices[1], `"progressToken":"mine"`) {
		t.Errorf("the notices are %q", a.notices)
	}
}

func TestUndoIsATool(t *testing.T) {
	b := withTools(t, map[string]string{"write": passing + `, undo: {action: t.remove, params: '{"data": "undo"}'}`, "remove": passing})
	written := b.call("t_write", map[string]any{}).report().ID
	plain := b.call("t_remove", map[string]any{}).report().ID
	if offered := b.call("remit_undo", map[string]any{}).report().Undoable; len(offered) != 1 || offered[0].ID != written {
		t.Fatalf("it offers to undo %v", offered)
	}
	for range 2 {
		b.gives(b.call("remit_undo", map[string]any{"intent_id": written}), picture(0))
	}
	if r := b.call("remit_undo", map[string]any{"intent_id": written, "idempotency_key": "again"}).report(); r.State != "DUPLICATE" {
		t.Errorf("a second undo gave %+v", r)
	}
	if a := b.call("remit_undo", map[string]any{"intent_id": plain}); !a.IsError || !strings.Contains(string(a.Content), "NO_UNDO") {
		t.Errorf("got %s", a.Content)
	}
	if calls := b.tools.calls; len(calls) != 3 || calls[2].Data != "undo" {
		t.Errorf("the tool had the calls %v", calls)
	}
}
