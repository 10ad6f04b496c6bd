package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

func TestEditsNameEverySection(t *testing.T) {
	t.Parallel()
	const text = `
issuers: {staff: {url: "https://id.example", audience: remit, kind: human}}
principals: {ann: {kind: human, aliases: [ann@a.example]}}
targets: {chat: {http: {url: "https://chat.example"}}}
notify: {waiting: {target: chat, path: /one}}
artefacts: {note: {schema: {type: object}, max_bytes: 500}}
topologies: {solo: {opened_by: [ann], output: write, limits: {messages: 10, time: 1h}, tasks: {write: {by: ann, makes: note}}}}
`
	load := func(text string) *bundle.Bundle {
		b, err := bundle.Load(bundle.Files{"remit.yaml": []byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	for _, c := range []struct {
		old, next, first string
		guards           bool
	}{
		{"id.example", "other.example", "issuer staff has url https://other.example, in place of https://id.example", true},
		{"ann@a.example", "an@a.example", "alias an@a.example is added: it signs in ann", true},
		{"/one", "/two", "webhook waiting changes", false},
		{"500", "600", "artefact note changes", false},
		{"messages: 10", "messages: 20", "topology solo changes", false},
		{"notify:", "# a comment\nnotify:", "file remit.yaml changes", false},
	} {
		got := edits(load(text), load(strings.Replace(text, c.old, c.next, 1)))
		if got[0] != c.first || slices.ContainsFunc(got, Guards) != c.guards {
			t.Errorf("%s gives %q", c.next, got)
		}
	}
	ruled := load(text)
	ruled.Changes = &bundle.Changes{Quorum: authority.Quorum{"security": 1}, Deadline: time.Hour}
	if got := edits(ruled, load(text)); !slices.ContainsFunc(got, Guards) {
		t.Errorf("dropping the rule gives %q", got)
	}
}

func TestAPatternCannotPassForALimit(t *testing.T) {
	t.Parallel()
	held := func(g authority.Grant) map[holding]Terms {
		return map[holding]Terms{{"payer", "pay", authority.Propose}: describeTerms(g, nil)}
	}
	var capped, uncapped authority.Grant
	capped.Resources, capped.MaxAmount = []string{"acct/*", "old/*"}, map[string]int64{"EUR": 100}
	uncapped.Resources = []string{"acct/*", "old/*; at most EUR 1.00"}
	const want = `payer keeps propose by grant pay, with (on acct/*, "old/*; at most EUR 1.00") in place of (on acct/*, old/*; at most EUR 1.00)`
	if got := rightChanges(held(capped), held(uncapped)); len(got) != 1 || got[0].String() != want {
		t.Errorf("got %v", got)
	}
}
