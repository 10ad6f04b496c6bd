//go:build integration

package cli

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// follow does what a page says: it writes its files, and runs each command of its console blocks in
// bash. The lines under a command must be among what it printed.
func (sh *shell) follow(page string) {
	sh.t.Helper()
	commands := 0
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		if found[1] != "" {
			sh.write(found[1], found[3])
		}
		if found[2] != "console" {
			continue
		}
		for _, step := range strings.Split("\n"+found[3], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			sh.step(command, shown)
			commands++
		}
	}
	if commands == 0 {
		sh.t.Fatal("the page has no command")
	}
}

func (sh *shell) step(command, shown string) {
	sh.t.Helper()
	if server, ok := strings.CutSuffix(command, " &"); ok {
		// The page's port may be taken, here or by another test.
		free, err := net.Listen("tcp", "127.0.0.1:0")
		sh.must(err)
		sh.must(free.Close())
		move := strings.NewReplacer("127.0.0.1:9090", free.Addr().String())
		if _, err := os.Stat(filepath.Join(sh.dir, "bundle")); err == nil {
			sh.write("bundle/remit.yaml", move.Replace(sh.read("bundle/remit.yaml")))
		}
		p := sh.bash("exec env " + move.Replace(server))
		testbed.Eventually(sh.t, "the server", func() bool { return p.ended() || strings.Contains(p.output(), "Tokens") })
		return
	}
	if name, script, ok := strings.Cut(command, "=$("); ok {
		*sh = *sh.with(name + "=" + strings.TrimSpace(sh.bash(strings.TrimSuffix(script, ")")).exits(exitOK).stdout.String()))
		return
	}
	want := exitOK
	if strings.Contains(shown, "DUPLICATE") {
		want = exitDuplicate
	}
	printed := strings.Join(strings.Fields(sh.bash(command).exits(want).output()), " ")
	for line := range strings.Lines(shown) {
		if !strings.Contains(printed, strings.Join(strings.Fields(line), " ")) {
			sh.t.Errorf("%s printed no %q in: %s", command, line, printed)
		}
	}
}

func TestTheManualsCommandsWork(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Fatal("the tutorial needs jq")
	}
	for _, name := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			page, err := os.ReadFile("../../" + name)
			sh.must(err)
			sh.follow(string(page))
		})
	}
}
