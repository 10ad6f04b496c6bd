package cli

import (
	"strings"
	"testing"
)

func TestSyncOnATerminalShowsTheChangeBeforeItWrites(t *testing.T) {
	sh := newShell(t)
	sh.withDraft()("read", "Peers.")
	updated := func() bool { return strings.Contains(sh.read("bundle/remit.yaml"), "Peers.") }
	sh.onTerminal("no", "mcp sync bundle").exits(exitError).says(`+ "Peers."`)
	if updated() {
		t.Fatal("it wrote without a yes")
	}
	sh.onTerminal("yes", "mcp sync bundle").exits(exitOK)
	if !updated() {
		t.Fatal("it did not write")
	}
}
