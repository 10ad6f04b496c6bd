//go:build slow

package planted_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			overlay := b.plant(t)
			for _, c := range b.checks {
				t.Run(c.name, func(t *testing.T) { c.mustFail(t, overlay) })
			}
		})
	}
}

func (c check) mustFail(t *testing.T, overlay string) {
	cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-tags=slow", "-run", c.run, "./"+c.pkg)
	// Through GOFLAGS it also reaches the binary that the fault run builds.
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
	out, err := cmd.CombinedOutput()
	found := regexp.MustCompile(`.*(` + c.says + `).*`).Find(out)
	if err == nil || found == nil {
		t.Fatalf("the check must fail with %q; it ended with %v:\n%s", c.says, err, out)
	}
	t.Logf("caught: %.200s", strings.TrimSpace(string(found)))
}
