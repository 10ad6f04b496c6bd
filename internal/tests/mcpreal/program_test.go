//go:build integration

package mcpreal

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/testbed"
)

// program is a child process that reads and writes lines.
type program struct {
	input  io.Writer
	output *os.File
	lines  *bufio.Reader
}

// start runs a program until the test ends. It is then asked to stop, by the end of its input, so that it
// can stop its own children.
func start(t *testing.T, command ...string) *program {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	check(t, err)
	output, childsEnd, err := os.Pipe()
	check(t, err)
	defer childsEnd.Close()
	cmd.Stdout = childsEnd
	cmd.Cancel = input.Close
	cmd.WaitDelay = 10 * time.Second
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it always reports that the test has ended
		output.Close()
	})
	return &program{input: input, output: output, lines: bufio.NewReader(output)}
}

func (p *program) send(t *testing.T, message any) {
	t.Helper()
	check(t, json.NewEncoder(p.input).Encode(message))
}

func (p *program) line(t *testing.T) string {
	t.Helper()
	check(t, p.output.SetReadDeadline(time.Now().Add(testbed.Patience)))
	line, err := p.lines.ReadString('\n')
	if err != nil {
		t.Fatalf("reading the program's next line: %v", err)
	}
	return line
}
