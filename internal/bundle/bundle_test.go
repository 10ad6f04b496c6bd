package bundle_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/intent"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// example is examples/payments after some edits. An edit is "OLD => NEW" in whichever file holds OLD,
// or "FILE << TEXT", which adds to a file.
func example(t *testing.T, edits ...string) bundle.Files {
	t.Helper()
	files := must(bundle.Read("../../examples/payments"))
	delete(files, "payments_test.rego")
	for _, edit := range edits {
		if name, text, ok := strings.Cut(edit, " << "); ok {
			files[name] = append(files[name], text+"\n"...)
			continue
		}
		old, with, _ := strings.Cut(edit, " =>")
		before := files.Digest()
		for name, text := range files {
			files[name] = []byte(strings.Replace(string(text), old, strings.TrimPrefix(with, " "), 1))
		}
		if files.Digest() == before {
			t.Fatalf("the example does not hold %q", old)
		}
	}
	return files
}

// meaning is what a bundle declares, apart from its expressions.
func meaning(t *testing.T, files bundle.Files) []any {
	t.Helper()
	b, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	send := b.Actions["payment.send"]
	return []any{b.Principals["approver-a"], b.Targets, b.Grants, send.Rules, string(send.Schema), b.Warnings}
}

func TestTheExampleLoads(t *testing.T) {
	t.Parallel()
	all, payments := []string{"*"}, []string{"payment.*"}
	want := []any{
		authority.Principal{ID: "approver-a", Kind: authority.Human, Groups: []string{"finance"}},
		map[string]connector.Target{"bank": {Name: "bank", Timeout: 2 * time.Second, Kind: &httpconn.Target{
			URL: "http://127.0.0.1:9090", Headers: map[string]string{"Authorization": "Bearer ${BANK_TOKEN}"}, IdempotencyHeader: "Idempotency-Key",
		}}},
		[]authority.Grant{
			{Name: "approve-payments", To: "group:finance", Rights: []authority.Right{"approve", "resolve"}, Actions: payments, Resources: all, Depth: 8},
			{Name: "audit", To: "auditor", Rights: []authority.Right{"inspect"}, Actions: all, Resources: all, Depth: 8},
			{Name: "operate", To: "operator", Rights: []authority.Right{"administer", "freeze"}, Depth: 8},
			{Name: "oversee-all", To: "operator", Rights: []authority.Right{"inspect"}, Actions: all, Resources: all, Depth: 8},
			{
				Name: "pay-invoices", To: "payer", Rights: []authority.Right{"propose", "execute"}, Actions: payments, Resources: []string{"account/ops"},
				Purposes: []string{"invoices"}, MaxAmount: map[string]int64{"EUR": 1000000}, Depth: 8,
				Budgets: []authority.Budget{{Unit: "EUR", Limit: 5000000, Per: authority.Day}},
			},
		},
		intent.Rules{
			ApproveWithin: 24 * time.Hour, ExecuteWithin: time.Hour, Timeout: 2 * time.Second, Attempts: 3,
			Readback: true, Dedupe: 23 * time.Hour, GiveUp: time.Hour, GiveUpProcessing: 72 * time.Hour,
		},
		`{"additionalProperties":false,"properties":{"cents":{"minimum":1,"type":"integer"},"from":{"type":"string"},` +
			`"invoice":{"type":"string"},"to":{"type":"string"}},"required":["invoice","from","to","cents"],"type":"object"}`,
		bundle.Problems(nil),
	}
	if diff := cmp.Diff(want, meaning(t, example(t))); diff != "" {
		t.Error(diff)
	}
}

func TestTheExamplePassesItsRegoTests(t *testing.T) {
	t.Parallel()
	b := must(bundle.Load(must(bundle.Read("../../examples/payments"))))
	results := must(b.TestRego(t.Context(), b.Cover()))
	if len(results) == 0 {
		t.Error("no test ran")
	}
	for _, result := range results {
		if result.Err != nil {
			t.Errorf("%s: %v", result.Name, result.Err)
		}
	}
}

func TestAGrantExpiresAtADateOrAtATimeInAZone(t *testing.T) {
	t.Parallel()
	want := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, moment := range []string{"2030-01-01", "'2030-01-01T01:00:00+01:00'"} {
		b := must(bundle.Load(example(t, "# expires: 2030-01-01 => expires: "+moment)))
		if got := b.Grants[len(b.Grants)-1].Expires; !got.Equal(want) {
			t.Errorf("%s is read as %v", moment, got)
		}
	}
}

func TestOrdinaryVariantsMeanTheSame(t *testing.T) {
	t.Parallel()
	want := meaning(t, example(t))
	for _, edits := range [][]string{
		{"EUR: 1000000 => EUR: 1_000_000", "amount: 5000000 => amount: '5000000'"},
		{"approve: 24h => approve: 1d", "timeout: 2s => timeout: 2000ms", "dedupe: 23h => dedupe: 0d23h"},
		{"deadlines: {approve: 24h, execute: 1h} =>", ", attempts: 3, give_up: 1h =>"},
		{"[invoices] => invoices", "[finance] => [finance, finance]", "method: POST => method: post"},
		{"principals: => ---\n---\nprincipals:", "grants: => ...\n---\ngrants:", "remit.yaml << ---"},
		{"  operator: {kind: human} =>", "team/more.YML << principals: {operator: {kind: human}}\ngrants:", "empty.yaml << # nothing yet"},
		{"approver-a: { => first: &base {kind: human, groups: [finance]}\n  approver-a: {<<: [*base, {kind: agent}]}\n  last: {<<: *base, "},
		{"tests/cases.yaml << anything: [", "tests/x.rego << nonsense", "x_test.rego << nonsense", ".#remit.yaml << [", "notes.txt << ["},
		{`"Pay {money => "Pay ${money`, "      type: object\n =>"},
	} {
		if diff := cmp.Diff(want, meaning(t, example(t, edits...))); diff != "" {
			t.Errorf("%q: %s", edits, diff)
		}
	}
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		},
		"no last line end": strings.TrimSpace,
	} {
		files := example(t)
		for file, text := range files {
			files[file] = []byte(save(string(text)))
		}
		if diff := cmp.Diff(want, meaning(t, files)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryFormOfBudgetAndTarget(t *testing.T) {
	t.Parallel()
	b := must(bundle.Load(bundle.Files{"remit.yaml": []byte(`
principals: {a: {kind: service, groups: [risk]}}
targets:
  db: {postgres: {url: "${DB}", marker_table: ops.markers}}
  rpc: {timeout: 1m, grpc: {address: "127.0.0.1:1", metadata: {team: 010}, tls: {ca: "${file:ca.pem}", cert: "${C}", key: "${K}"}}}
  web: {http: {url: "${URL}", idempotency_header: Key, quote_idempotency_key: true, attempt_header: Attempt}}
grants:
  g:
    to: a
    rights: [propose, delegate]
    actions: "*"
    resources: "*"
    depth: 0
    budgets:
      - {count: 0, per: total}
      - {unit: USD, amount: 7, rolling: 7d, each: principal, over: {group: risk, count: 2}}
      - {count: 9, per: month, zone: Europe/Berlin, each: resource}
`)}))
	if diff := cmp.Diff([]authority.Budget{
		{Per: authority.Total},
		{Unit: "USD", Limit: 7, Rolling: 168 * time.Hour, Each: authority.EachPrincipal, Over: &authority.Requirement{Group: "risk", Count: 2}},
		{Limit: 9, Per: authority.Month, Zone: "Europe/Berlin", Each: authority.EachResource},
	}, b.Grants[0].Budgets); diff != "" || b.Grants[0].Depth != 0 {
		t.Error(diff, b.Grants[0].Depth)
	}
	if diff := cmp.Diff(map[string]connector.Target{
		"db": {Name: "db", Timeout: 10 * time.Second, Kind: &sqlconn.Target{URL: "${DB}", MarkerTable: "ops.markers"}},
		"rpc": {Name: "rpc", Timeout: time.Minute, Kind: &grpcconn.Target{
			Address: "127.0.0.1:1", Metadata: map[string]string{"team": "010"}, TLS: connector.TLS{CA: "${file:ca.pem}", Cert: "${C}", Key: "${K}"},
		}},
		"web": {Name: "web", Timeout: 10 * time.Second, Kind: &httpconn.Target{
			URL: "${URL}", IdempotencyHeader: "Key", QuoteIdempotencyKey: true, AttemptHeader: "Attempt",
		}},
	}, b.Targets); diff != "" {
		t.Error(diff)
	}
}

func TestDataFilesReachRego(t *testing.T) {
	t.Parallel()
	b := must(bundle.Load(example(t,
		`data/lists/blocked.json << ["x", 9007199254740993]`,
		"data/limits.yaml << {most: 1_000, rate: 1e3, country: NO, since: 2030-01-01, code: '010', on: True, none: ~}",
		`a_test.rego << package a
test_data if {
	data.lists.blocked == ["x", 9007199254740993]
	data.limits == {"most": 1000, "rate": 1000, "country": "NO", "since": "2030-01-01", "code": "010", "on": true, "none": null}
}
test_data if false`)))
	if results := must(b.TestRego(t.Context(), b.Cover())); len(results) != 2 || results[0].Err != nil || results[1].Err == nil || results[1].Line != 6 {
		t.Errorf("got %+v", results)
	}
}

func TestASlipOfTheHandLoadsOrNamesItsFile(t *testing.T) {
	t.Parallel()
	clean := example(t)
	rapid.Check(t, func(r *rapid.T) {
		files := maps.Clone(clean)
		for range rapid.IntRange(1, 3).Draw(r, "slips") {
			name := rapid.SampledFrom([]string{"remit.yaml", "remit.yaml", "payments.rego"}).Draw(r, "file")
			text := string(files[name])
			// rapid favours small numbers, which would keep every slip near the top.
			at := rapid.IntRange(0, 1<<20).Draw(r, "at") * 7919 % len(text)
			end := min(len(text), at+rapid.SampledFrom([]int{0, 1, 2, 8, 40}).Draw(r, "length"))
			with := rapid.SampledFrom([]string{"", " ", "\n", ":", "[", "{}", "[]", "~", "'", `"`, "#", "-", ".", "0", "true"}).Draw(r, "with")
			files[name] = []byte(text[:at] + with + text[end:])
		}
		if b, err := bundle.Load(files); b == nil {
			problems, _ := errors.AsType[bundle.Problems](err)
			if len(problems) == 0 || slices.ContainsFunc(problems, func(p bundle.Problem) bool { return files[p.File] == nil }) {
				r.Fatalf("got %v", err)
			}
		}
	})
}

func TestAnAliasBombIsRefused(t *testing.T) {
	t.Parallel()
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 28; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for _, text := range []string{bomb, "grants: &loop {g: *loop}"} {
		_, err := bundle.Load(bundle.Files{"remit.yaml": []byte(text)})
		if problems, _ := errors.AsType[bundle.Problems](err); len(problems) != 1 || !strings.Contains(problems[0].Message, "aliases") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDigestCoversNamesAndBytes(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, files := range []bundle.Files{
		{}, {"ab": []byte("c")}, {"a": []byte("bc")}, {"abc": nil}, {"a": nil, "bc": nil}, {"a": []byte("b"), "c": nil}, {"a": nil, "c": []byte("b")},
	} {
		if digest := files.Digest(); seen[digest] || len(digest) != 64 || digest != maps.Clone(files).Digest() {
			t.Errorf("%q has the digest %s", files, digest)
		}
		seen[files.Digest()] = true
	}
}

func TestRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name string, size int) {
		t.Helper()
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, make([]byte, size), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	kept := []string{"a.yaml", "data/d.json", "p/a.rego", "p/a_test.rego", "tests/t.yml"}
	for _, name := range append([]string{".git/c.yaml", ".store/b.rego", "a.yaml~", "#a.yaml#", "._a.yaml", "a.yaml.swp", "key.pem", "tokens.json"}, kept...) {
		write(name, 1)
	}
	// A lock that an editor leaves is a link to nowhere; a mounted ConfigMap is all links.
	if err := errors.Join(os.Symlink("nowhere", dir+"/.#a.yaml"), os.Symlink("nowhere", dir+"/result"), os.Symlink(".store", dir+"/z")); err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(must(bundle.Read(dir)))); !slices.Equal(got, append(kept, "z/b.rego")) {
		t.Errorf("got %q", got)
	}

	write("big.yaml", bundle.MaxFileBytes+1)
	for dir, want := range map[string]string{dir: "big.yaml is larger than 4 MiB", dir + "/none": "no such file", dir + "/a.yaml": "give the folder"} {
		if _, err := bundle.Read(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
	for want, files := range map[string]bundle.Files{"declares nothing": {}, "inside the bundle's folder": {"../a.yaml": nil}} {
		if _, err := bundle.Load(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
