//go:build integration

// These tests need what `.ci/run client_tools` installs.
package contract

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

const (
	python       = "../../../client/python/.venv/bin/python"
	pythonDriver = "../../../client/python/tests/driver.py"
	// `npm run build:test` makes it.
	typeScriptDriver = "../../../client/typescript/build/driver.js"
)

func TestPythonClient(t *testing.T) { runTable(t, program(python, pythonDriver, "sync")) }

func TestAsyncPythonClient(t *testing.T) { runTable(t, program(python, pythonDriver, "async")) }

func TestTypeScriptClient(t *testing.T) { runTable(t, program("node", typeScriptDriver)) }

// program starts a driver for each case.
func program(name string, args ...string) func(*testing.T) driver {
	return func(t *testing.T) driver {
		ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
		var stderr testbed.Log
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Env = append(os.Environ(), "PYTHONPATH=../../../client/python/src")
		cmd.Stderr = &stderr
		stdin, inErr := cmd.StdinPipe()
		stdout, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			defer cancel()
			// A client that leaves a connection or a timer behind keeps its program from ending.
			if err := errors.Join(stdin.Close(), cmd.Wait()); err != nil || stderr.String() != "" {
				t.Errorf("the driver ended with %v:\n%s", err, &stderr)
			}
		})
		commands := json.NewEncoder(stdin)
		results := json.NewDecoder(stdout)
		return func(asked command) (got result) {
			if err := errors.Join(commands.Encode(asked), results.Decode(&got)); err != nil {
				got.Message = err.Error()
			}
			return got
		}
	}
}
