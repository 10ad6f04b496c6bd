package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/giteatest"
)

// otherTools finds a command that needs more than remit, bash and Postgres, or that compiles an example.
var otherTools = regexp.MustCompile(`\b(curl|grpcurl|jq|openssl|sha256sum|python|go run \./examples)\b`)

// followManual follows the pages that need other tools, or those that need none.
func followManual(t *testing.T, withOtherTools bool) {
	for name, steps := range walks(t) {
		needsThem := slices.ContainsFunc(steps, func(s step) bool { return otherTools.MatchString(s.command) })
		if needsThem != withOtherTools {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := newReader(t)
			defer r.leave()
			if slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.command, "$GITEA_URL") }) {
				r.useGitea(t)
			}
			for _, s := range steps {
				r.follow(s)
			}
		})
	}
}

// useGitea gives the reader the sandbox that a page asks for.
func (r *reader) useGitea(t *testing.T) {
	forge := giteatest.Start(t)
	forge.NewRepo(t, "site")
	r.enter("export GITEA_URL=" + forge.URL + " GITEA_AUTHORIZATION='token " + forge.Tokens["acme"] + "'")
}

func TestTheManualsCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	followManual(t, false)
}

func TestFewOfTheManualsCommandsAreExcusedFromRunning(t *testing.T) {
	t.Parallel()
	const most = 9
	var excuses []string
	for name, p := range readManual(t) {
		for _, reason := range p.notRun {
			excuses = append(excuses, name+" "+reason)
		}
		if strings.HasPrefix(name, "docs/guides/") && len(p.steps)+len(p.notRun) == 0 {
			t.Errorf("the guide %s shows no command", name)
		}
	}
	if len(excuses) > most {
		t.Errorf("more than %d blocks are not run:\n%s", most, strings.Join(excuses, "\n"))
	}
}

func TestOutputMayDifferFromThePageOnlyInNamesAndTimes(t *testing.T) {
	t.Parallel()
	const shown = "Intent in_aaaaaaaa at 2030-01-31T09:00:00Z\n...\nState  DUPLICATE of in_aaaaaaaa\n"
	for printed, want := range map[string]bool{
		"Intent in_bbbbbbbb at 1999-12-01T23:59:59Z\nState DUPLICATE of in_bbbbbbbb":              true,
		"Intent in_bbbbbbbb at 1999-12-01T23:59:59Z\nmore\nState DUPLICATE of in_bbbbbbbb":        true,
		"Intent in_bbbbbbbb at 1999-12-01T23:59:59Z\nState DUPLICATE of in_cccccccc":              false,
		"Intent in_bbbbbbbb at 1999-12-01T23:59:59Z\nState SUCCEEDED of in_bbbbbbbb":              false,
		"Intent in_bbbbbbbb at noon\nState DUPLICATE of in_bbbbbbbb":                              false,
		"Intent in_bbbbbbbb at 1999-12-01T23:59:59Z\nState DUPLICATE of in_bbbbbbbb\nwarning: no": false,
	} {
		if (names{}).match(shown, printed) != want {
			t.Errorf("%q: the match is not %v", printed, want)
		}
	}
}
