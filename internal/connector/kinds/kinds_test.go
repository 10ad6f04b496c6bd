package kinds_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/receipts"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open reads pinned content back, as from the detail of an intent's first receipt.
func open(content []byte) (pin.Content, error) {
	detail := fmt.Appendf(nil, `{"data":%s}`, content)
	return pin.Open(detail, receipts.Hash(detail))
}

func TestKindsDoNotCollide(t *testing.T) {
	taken := map[string]bool{}
	types := map[string]reflect.Type{}
	for _, kind := range kinds.All {
		traits := kind.Traits()
		for what, name := range map[string]string{
			"BundleKey": traits.BundleKey,
			"PinnedKey": traits.PinnedKey,
			"Noun":      traits.Noun,
			"request":   fmt.Sprintf("%T", kind.NewRequest()),
		} {
			if name == "" || taken[what+name] {
				t.Errorf("the %s of %T, %q, is empty or another kind's", what, kind, name)
			}
			taken[what+name] = true
		}
		for _, key := range kinds.KeysOf(kind) {
			if earlier := types[key.Name]; key.Name == "" || earlier != nil && earlier != key.Type {
				t.Errorf("the key %q of %T has no name, or another type in another kind", key.Name, kind)
			}
			types[key.Name] = key.Type
		}
	}
}

func TestCallsKeepTheirBytesAndTheirDescriptions(t *testing.T) {
	for call, want := range map[string][2]string{
		`{"http":{"method":"POST","path":"/a?b&c","content_type":"application/json","body":"<d>"}}`: {"POST /a?b&c", "<d>"},
		`{"sql":{"sql":"CALL p($1, $2)","args":["<",1e+21],"min_rows":0,"max_rows":1}}`:             {"CALL p($1, $2)", `["<", 1e+21]`},
		`{"grpc":{"payload":"{}"}}`:             {"Apply", "{}"},
		`{"mcp":{"tool":"t","arguments":"{}"}}`: {"t", "{}"},
	} {
		stored := `{"action":"a","params":{},"address":"there","call":` + call + `}`
		content := must(open([]byte(stored)))
		if operation, body := content.Call.Describe(); [2]string{operation, body} != want {
			t.Errorf("%s is described as %q and %q", call, operation, body)
		}
		if again := must(content.Encode()); string(again) != stored {
			t.Errorf("%s became %s", stored, again)
		}
	}
}

type unlisted struct{}

func (*unlisted) Describe() (operation, body string) { return "something", "" }

func TestACallThatApproversCouldNotSeeIsRefused(t *testing.T) {
	for want, call := range map[string]connector.Request{
		"no listed kind":            new(unlisted),
		"does not say what it does": &notice{Text: "with no topic"},
	} {
		if _, err := (pin.Content{Call: call}).Encode(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("pinning a %T gave %v; want %q", call, err, want)
		}
	}
	for want, stored := range map[string]string{
		"does not know":      `{"call":{"pigeon":{}}}`,
		"more than one call": `{"call":{"grpc":{},"mcp":{}}}`,
	} {
		if _, err := open([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("opening %s gave %v; want %q", stored, err, want)
		}
	}
}
