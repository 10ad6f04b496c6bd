package cli

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal runs a command on a new pseudo-terminal, and types the answer once it asks.
func (sh *shell) onTerminal(answer, line string, args ...string) *process {
	sh.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	sh.must(err)
	sh.t.Cleanup(func() { keyboard.Close() })
	sh.must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	sh.must(err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	sh.must(err)
	defer terminal.Close()

	p := sh.prepare(line, args...)
	p.cmd.Stdin, p.cmd.Stderr = terminal, terminal
	go io.Copy(&p.stderr, keyboard) //nolint:errcheck // it ends with an error when the process does
	p.start().says("Type yes:")
	_, err = keyboard.WriteString(answer + "\n")
	sh.must(err)
	return p
}

func TestApprovalOnATerminal(t *testing.T) {
	sh := devShell(t)
	proposed := sh.run(exitWaiting, "execute --json"+pay("1", "90000"))
	id := proposed.field("id")
	sh.onTerminal("", "approve --as approver-a", id).exits(exitError)
	sh.run(exitOK, "get --as payer", id).omits("Approved by")
	sh.onTerminal("yes", "approve --as approver-a", id).exits(exitOK).says(proposed.field("digest"), "Approved by approver-a")
}
