package topology_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheCodeThatJudgesAuthorityCannotSeeTheOtherGraphs(t *testing.T) {
	const module = "github.com/remit/remit/"
	imports, err := exec.Command("go", "list", "-deps", module+"internal/authority", module+"internal/intent", module+"internal/action", module+"policy").Output()
	if err != nil || !strings.Contains(string(imports), module+"internal/authority") {
		t.Fatalf("listing imports: %v", err)
	}
	for _, graph := range []string{"internal/topology", "internal/exchange"} {
		if strings.Contains(string(imports), module+graph) {
			t.Errorf("it imports %s", graph)
		}
	}
}
