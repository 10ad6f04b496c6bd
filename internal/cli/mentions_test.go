package cli

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mention is a command as a page, a message or a script gives it.
var mention = regexp.MustCompile("(?m)(?:`|<code>|^ *(?:\\$ )?)remit ((?:[a-z][^`<\"#|>&;\\\\\n]*))")

func TestEveryCommandThatIsMentionedExists(t *testing.T) {
	t.Parallel()
	root := rootCommand(io.Discard)
	mentions := 0
	check := func(path, line string) {
		mentions++
		cmd, rest, err := root.Find(strings.Fields(line))
		takesFile := err == nil && strings.Contains(cmd.Use, " FILE")
		if err != nil || cmd.HasSubCommands() && !takesFile && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			t.Errorf("%s: there is no `remit %s`", path, line)
			return
		}
		for _, flag := range regexp.MustCompile(` --([a-z-]+)`).FindAllStringSubmatch(line, -1) {
			if cmd.Flag(flag[1]) == nil && flag[1] != "help" {
				t.Errorf("%s: `%s` has no --%s", path, cmd.CommandPath(), flag[1])
			}
		}
	}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", ".remit", "node_modules", "testdata"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !slices.Contains([]string{".md", ".html", ".yaml", ".go", ".proto"}, filepath.Ext(path)) || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		for _, found := range mention.FindAllStringSubmatch(string(text), -1) {
			check(path, found[1])
		}
		return err
	})
	if err != nil || mentions < 100 {
		t.Errorf("%d mentions, %v", mentions, err)
	}
}
