package yamltext_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/yamltext"
)

func TestAnyTextIsReadBackAsItWas(t *testing.T) {
	pieces := []string{"a", "true", "null", "1", "0x", "_", "e5", ".", "-", "$", "/", "<<", " ", "#", ": ", ",", "'", `"`, `\`, "{", "]", "*", "&", "!",
		"\n", "\r", "\t", "\x00", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "é", "😀", "\U000e0001", strings.Repeat("long", 20)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := ""
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		want := map[string]any{text: map[string]any{text: []any{text, true, nil}}}
		written := yamltext.Entry("", text, want[text])
		var got map[string]any
		err := yaml.Unmarshal([]byte(written), &got)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q was written as %s and read as %v, %v", text, written, got, err)
		}
	}
}
