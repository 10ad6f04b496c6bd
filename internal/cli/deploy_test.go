package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

// launch is how a file of deploy/ starts the binary.
type launch struct {
	args []string
	env  map[string]string
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
}

func (c container) launch() launch {
	l := launch{args: c.Args, env: map[string]string{}}
	for _, v := range c.Env {
		l.env[v.Name] = v.Value + v.ValueFrom.SecretKeyRef.Key
	}
	return l
}

func launches(t *testing.T) map[string][]launch {
	read := func(name string) string {
		text, err := os.ReadFile("../../deploy/" + name)
		conntest.Must(t, err)
		return string(text)
	}
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	conntest.Must(t, yaml.Unmarshal([]byte(read("compose.yaml")), &compose))
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Init       []container `yaml:"initContainers"`
					Containers []container
				}
			}
		}
	}
	conntest.Must(t, yaml.Unmarshal([]byte(read("kubernetes/deployment.yaml")), &deployment))
	pod := deployment.Spec.Template.Spec

	// These two leave the database, and the image also the key, to whoever runs them.
	unit := launch{env: map[string]string{"REMIT_DATABASE_URL": "owner-url"}}
	unit.args = strings.Fields(regexp.MustCompile(`ExecStart=\S+(.*)`).FindStringSubmatch(read("systemd/remit.service"))[1])
	for _, found := range regexp.MustCompile(`(?m)^Environment=(\w+)=(.*)`).FindAllStringSubmatch(read("systemd/remit.service"), -1) {
		unit.env[found[1]] = found[2]
	}
	image := launch{env: map[string]string{"REMIT_DATABASE_URL": "owner-url", "REMIT_KEY_FILE": "/remit.key", "REMIT_METRICS_ADDR": ":7402"}}
	conntest.Must(t, json.Unmarshal([]byte(regexp.MustCompile(`CMD (.*)`).FindStringSubmatch(read("Dockerfile"))[1]), &image.args))

	return map[string][]launch{
		"compose":    {{compose.Services["remit"].Command, compose.Services["remit"].Environment}},
		"kubernetes": {pod.Init[0].launch(), pod.Containers[0].launch()},
		"systemd":    {unit},
		"image":      {image},
	}
}

func TestEachDeploymentStartsTheBinary(t *testing.T) {
	for name, steps := range launches(t) {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			owner := pgtest.URL(t)
			serving := owner
			if name == "kubernetes" {
				serving = pgtest.Role(t, owner, "remit_serve")
			}
			certificates, _ := conntest.MutualTLS(t)
			sh.write("tls.crt", certificates.Cert)
			sh.write("tls.key", certificates.Key)
			sh.write("targets/bank-token", "x")
			sh.run(exitOK, "key new remit.key")
			var p *process
			for _, step := range steps {
				help := sh.run(exitOK, step.args[0]+" --help")
				for variable, value := range step.env {
					switch {
					case value == "serving-url":
						value = serving
					case variable == "REMIT_DATABASE_URL":
						value = owner
					case strings.HasSuffix(variable, "_ADDR"):
						value = "127.0.0.1:0"
					case strings.HasPrefix(value, "/") || strings.HasPrefix(value, "%d/"):
						value = filepath.Join(sh.dir, filepath.Base(value))
					}
					if sh = sh.with(variable + "=" + value); strings.HasPrefix(variable, "REMIT_") {
						help.says("[" + variable + "]")
					}
				}
				if p = sh.start("", step.args...); step.args[0] != "serve" {
					p.exits(exitOK)
				}
			}
			probe(t, p)
			p.terminate().exits(exitOK)
		})
	}
}

func probe(t *testing.T, p *process) {
	t.Helper()
	testbed.Eventually(t, "the server", func() bool { return p.ended() || strings.Contains(p.output(), `"serving"`) })
	var at struct {
		HTTP, Metrics string
		TLS           bool
	}
	if err := json.Unmarshal([]byte(regexp.MustCompile(`.*"serving".*`).FindString(p.output())), &at); err != nil {
		t.Fatalf("it said: %s", p.output())
	}
	base := "http://" + at.HTTP
	if at.TLS {
		base = "https://" + at.HTTP
	}
	// Like a kubelet, this does not check the certificate.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer client.CloseIdleConnections()
	for _, url := range []string{base + "/healthz", base + "/readyz", "http://" + at.Metrics + "/metrics"} {
		request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
		conntest.Must(t, err)
		response, err := client.Do(request)
		conntest.Must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", url, response.Status)
		}
	}
}
