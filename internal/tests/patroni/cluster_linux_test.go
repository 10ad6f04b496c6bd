//go:build integration

package patroni

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const victimVariable = "PATRONI_TEST_VICTIM"

// The test runs itself again as the victim, which starts a cluster and is killed.
func TestAKilledTestLeavesNothingOfItsCluster(t *testing.T) {
	if os.Getenv(victimVariable) != "" {
		fmt.Println(Start(t, "../../../deploy/patroni").folder.dir)
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	victim := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"=1")
	lifeline, err := victim.StdinPipe()
	must(t, err)
	defer lifeline.Close()
	pipe, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	output := bufio.NewReader(pipe)
	line, _ := output.ReadString('\n')
	dir := strings.TrimSpace(line)
	if !filepath.IsAbs(dir) {
		rest, _ := io.ReadAll(output)
		t.Fatalf("the cluster did not start:\n%s%s", line, rest)
	}
	// Each node has etcd, Patroni, their keepers, and Postgres.
	if n := len(workingIn(dir)); n < 3*5 {
		t.Fatalf("only %d processes work in %s", n, dir)
	}

	must(t, victim.Process.Kill())
	_ = victim.Wait()
	for end := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		_, err := os.Stat(dir)
		left := workingIn(dir)
		if os.IsNotExist(err) && len(left) == 0 {
			return
		}
		if time.Now().After(end) {
			t.Fatalf("%s or its processes are left: %v", dir, left)
		}
	}
}

// workingIn lists the processes that work in a folder or below it, even if it was removed. Without
// the right to look into another user's processes, it goes by their command lines.
func workingIn(dir string) (processes []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		cwd, _ := os.Readlink(process + "/cwd")
		command, _ := os.ReadFile(process + "/cmdline")
		if strings.HasPrefix(cwd, dir) || strings.Contains(string(command), dir) {
			processes = append(processes, process)
		}
	}
	return processes
}
