package kinds_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/policy"
)

// This file is a whole kind of target, and the one line that adds it.

func init() { kinds.All = append(kinds.All, new(noticeboard)) }

// noticeboard is a folder, in which each effect is a file.
type noticeboard struct {
	Folder string `yaml:"folder,required"`
}

func (*noticeboard) Traits() connector.Traits {
	return connector.Traits{BundleKey: "noticeboard", PinnedKey: "notice", Noun: "a noticeboard", Takes: "topic and text"}
}

func (*noticeboard) NewKeys() connector.Keys       { return new(noticeKeys) }
func (*noticeboard) NewRequest() connector.Request { return new(notice) }

func (n *noticeboard) Check(at connector.Place) {
	if !filepath.IsAbs(n.Folder) {
		at.At("folder").Errorf("give it from /")
	}
}

func (*noticeboard) Review(report connector.Report, p connector.Promises) {
	if p.Dedupe {
		report.Errorf("recovery.dedupe", "a noticeboard keeps no keys")
	}
}

func (n *noticeboard) Connect(connector.Target, connector.Secrets) connector.Connector {
	return poster{n.Folder}
}

type noticeKeys struct {
	Topic string      `yaml:"topic"`
	Text  expr.Source `yaml:"text"`
}

func (k *noticeKeys) Compile(c connector.Compiler) connector.Template {
	if k.Text == "" {
		c.Errorf("", "text is required")
	}
	return noticeTemplate{k.Topic, c.Expr("text", k.Text, policy.KindString)}
}

type noticeTemplate struct {
	topic string
	text  *expr.Expr
}

func (t noticeTemplate) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	text, err := expr.As[string](ctx, t.text, scope, "a string")
	if err != nil {
		return nil, err
	}
	return &notice{Topic: t.topic, Text: text}, nil
}

type notice struct {
	Topic string `json:"topic"`
	Text  string `json:"text"`
}

func (n *notice) Describe() (operation, body string) { return n.Topic, n.Text }

type poster struct{ folder string }

func (p poster) Address() (string, error) { return p.folder, nil }
func (poster) Close()                     {}

func (p poster) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	n, ok := req.(*notice)
	if !ok {
		return connector.NotSent(connector.ErrBadRequest)
	}
	if err := errors.Join(env.Check(p.folder), connector.Expired(ctx)); err != nil {
		return connector.NotSent(err)
	}
	if err := os.WriteFile(filepath.Join(p.folder, env.IntentID), []byte(n.Topic+": "+n.Text), 0o600); err != nil {
		return connector.Unknown(err.Error())
	}
	return connector.Reply{Answered: true, Reply: intent.Reply{Outcome: intent.OutcomeSucceeded}}
}

func (poster) Read(context.Context, connector.Envelope, connector.Request) (connector.Reply, error) {
	return connector.Reply{}, connector.ErrBadRequest
}

func (poster) Fence(context.Context, connector.Envelope, connector.Request) error {
	return connector.ErrBadRequest
}

const noticeYAML = `targets:
  board:
    noticeboard:
      folder: %s
  web: {http: {url: "http://127.0.0.1:1"}}
actions:
  announce:
    policy: p
    resource: '"board"'
    params: {properties: {who: {type: string}}, required: [who]}
    %s
`

func checkNotices(folder string, actionKeys ...string) (*bundle.Bundle, error) {
	return bundle.Check(bundle.Files{
		"remit.yaml": fmt.Appendf(nil, noticeYAML, folder, strings.Join(actionKeys, "\n    ")),
		"p.rego":     []byte("package p\n\nallow := true\n"),
	})
}

func TestANewKindGoesFromYAMLToItsTarget(t *testing.T) {
	folder := t.TempDir()
	b := must(checkNotices(folder, "target: board", `call: {topic: lunch, text: '$"{params.who} & friends"'}`))
	instance := must(b.Actions["announce"].Bind([]byte(`{"who":"Ada"}`), "int_1", time.Time{}))

	stored := must(pin.Content{Action: "announce", Params: []byte("{}"), Call: must(instance.Render(t.Context()))}.Encode())
	if want := `{"action":"announce","params":{},"call":{"notice":{"topic":"lunch","text":"Ada & friends"}},"arithmetic":"decimal"}`; string(stored) != want {
		t.Errorf("pinned %s, want %s", stored, want)
	}

	call := must(open(stored)).Call
	if operation, body := call.Describe(); operation != "lunch" || body != "Ada & friends" {
		t.Errorf("approvers see %q and %q", operation, body)
	}

	target := b.Targets["board"].Connect(connector.Secrets{})
	defer target.Close()
	reply := target.Send(t.Context(), connector.Envelope{IntentID: "int_1", Attempt: 1, Address: folder}, call)
	if got := instance.Classify(t.Context(), reply); got.Outcome != intent.OutcomeSucceeded {
		t.Fatalf("got %+v", got)
	}
	if posted := must(os.ReadFile(filepath.Join(folder, "int_1"))); string(posted) != "lunch: Ada & friends" {
		t.Errorf("posted %q", posted)
	}
}

func TestANewKindsKeysAreChecked(t *testing.T) {
	for _, c := range []struct {
		folder string
		keys   []string
		want   []string
	}{
		{"here", []string{"target: board", "call: {text: '1', path: /x}", "recovery: {dedupe: 1h}"}, []string{
			"remit.yaml:4: targets.board.noticeboard.folder: give it from /",
			"remit.yaml:12: actions.announce.call.path: this is not a key for a noticeboard, which takes topic and text",
			"remit.yaml:12: actions.announce.call.text: this gives a number, but must give a string",
			"remit.yaml:13: actions.announce.recovery.dedupe: a noticeboard keeps no keys",
		}},
		{"/here", []string{"target: web", "call: {method: POST, path: /x, topic: lunch}"}, []string{
			"remit.yaml:12: actions.announce.call.topic: this is not a key for an HTTP target",
		}},
	} {
		_, err := checkNotices(c.folder, c.keys...)
		refusal, ok := errors.AsType[*bundle.Refusal](err)
		if !ok {
			t.Fatalf("%q gave %v", c.keys, err)
		}
		if diff := cmp.Diff(strings.Join(c.want, "\n"), refusal.Errors.Error()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestANewKindsKeysAreInTheEditorsSchema(t *testing.T) {
	schema := string(bundle.Schemas()["bundle"])
	for _, key := range []string{"noticeboard", "folder", "topic"} {
		if !strings.Contains(schema, `"`+key+`": {`) {
			t.Errorf("the schema lacks %s", key)
		}
	}
}
