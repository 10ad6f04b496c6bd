package policy

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/gobwas/glob"
)

func TestAGlobMeansWhatItDoesInOPA(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(pieces []string, most int) string {
		var text strings.Builder
		for range random.IntN(most + 1) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	letters := []string{"a", "a", "b", ".", "/", "-", "é", "^", "\n", ":", ",", "]"}
	marks := append([]string{"*", "*", "**", "?", "{", "}", "{a,}", "{*,b.}", "[", "[!", "[a-b]", "[!a]", `\`, "(", "$"}, letters...)
	matches := 0
	for range 30_000 {
		pattern := draw(marks, 5)
		delimiters := draw(letters, 2)
		theirs, theirErr := glob.Compile(pattern, []rune(delimiters)...)
		translated, ourErr := globAsRegexp(pattern, delimiters)
		var ours *regexp.Regexp
		if ourErr == nil {
			ours, ourErr = regexp.Compile(translated)
		}
		if (theirErr == nil) != (ourErr == nil) {
			t.Fatalf("%q: OPA says %v, and we say %v", pattern, theirErr, ourErr)
		}
		for i := 0; i < 10 && ourErr == nil; i++ {
			text := draw(letters, 4)
			want := theirs.Match(text)
			if ours.MatchString(text) != want {
				t.Fatalf("%q with the delimiters %q on %q: OPA says %v", pattern, delimiters, text, want)
			}
			if want {
				matches++
			}
		}
	}
	if matches < 10_000 {
		t.Errorf("only %d texts matched", matches)
	}
}

func TestGlobsAnswerWithinTheLimits(t *testing.T) {
	var hosts []any
	for i := range 20_000 {
		hosts = append(hosts, fmt.Sprintf("*.host-%d.example.com", i))
	}
	for _, rules := range []string{
		`allow if not glob.match("*a*a*a*a*.csv*", [], p.text)`,
		`allow if not glob.match(concat("", ["{a,aa,}" | some _ in numbers.range(1, 60)]), null, substring(p.words, 0, 200))`,
		`allow if { glob.match("*.b", [], "a.b"); not glob.match("*", [], "a.b"); glob.match("*", null, "a.b"); glob.match("*:?", [":"], "a.b:c") }`,
		`allow if count([h | some h in data.hosts; glob.match(h, [], "www.host-7.example.com")]) == 1`,
	} {
		if result, err := judge(t, rules, map[string]any{"hosts": hosts}); err != nil || !result.Allow {
			t.Errorf("%s gave %+v, %v", rules, result, err)
		}
	}
}
