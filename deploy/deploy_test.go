//go:build integration

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachFileIsAcceptedByItsOwnTool(t *testing.T) {
	// systemd-analyze wants the program to exist, so it is given one that does.
	unit, err := os.ReadFile("systemd/remit.service")
	if err != nil {
		t.Fatal(err)
	}
	copied := filepath.Join(t.TempDir(), "remit.service")
	if err := os.WriteFile(copied, []byte(strings.Replace(string(unit), "/usr/local/bin/remit", "/bin/true", 1)), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("POSTGRES_PASSWORD", "password")
	t.Setenv("REMIT_USER", "1000:1000")
	for command, want := range map[string]string{
		"docker-compose --file compose.yaml config": "postgres://remit:password@postgres/remit",
		"kubectl kustomize kubernetes":              "image: registry.example.com/remit:v1",
		"promtool check rules alerts.yaml":          "SUCCESS",
		"promtool test rules alerts_test.yaml":      "SUCCESS",
		"systemd-analyze verify " + copied:          "",
	} {
		words := strings.Fields(command)
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		// An unknown key in a unit is only a warning, which names the file.
		if err != nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "remit.service:") {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}
