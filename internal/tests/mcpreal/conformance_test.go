//go:build integration

package mcpreal

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// passing names the tool that each scenario calls, if it calls one.
var passing = map[string]string{
	"server-initialize":            "",
	"ping":                         "",
	"logging-set-level":            "",
	"tools-list":                   "",
	"json-schema-2020-12":          "",
	"tools-call-simple-text":       "test_simple_text",
	"tools-call-image":             "test_image_content",
	"tools-call-audio":             "test_audio_content",
	"tools-call-embedded-resource": "test_embedded_resource",
	"tools-call-mixed-content":     "test_multiple_content_types",
	"tools-call-error":             "test_error_handling",
	"tools-call-with-logging":      "test_tool_with_logging",
	"tools-call-with-progress":     "test_tool_with_progress",
}

// leftOut are the scenarios in which a tool asks the client for more input. Remit refuses that by
// design, because all that a tool is sent has been pinned and approved.
var leftOut = map[string]string{
	"tools-call-sampling":    "test_sampling",
	"tools-call-elicitation": "test_elicitation",
}

// verdict is one check of a scenario, as the suite saves it.
type verdict struct {
	Status       string
	ErrorMessage string
	Details      struct {
		Result                                  *result
		Logs                                    []struct{ Data string }
		ProgressNotifications                   []progress
		SamplingRequested, ElicitationRequested bool
	}
}

const suite = "node_modules/.bin/conformance"

func runScenario(t *testing.T, address, scenario string) []verdict {
	t.Helper()
	folder := t.TempDir()
	// It exits with 1 if a check fails, and the saved checks say which.
	output, failure := exec.CommandContext(t.Context(), installed(t, suite), "server", "--url", address, "--scenario", scenario, "--output-dir", folder).CombinedOutput()
	saved, err := filepath.Glob(filepath.Join(folder, "*", "checks.json"))
	if err != nil || len(saved) != 1 {
		t.Fatalf("the suite saved no checks (%v):\n%s", failure, output)
	}
	content, err := os.ReadFile(saved[0])
	check(t, err)
	var verdicts []verdict
	check(t, json.Unmarshal(content, &verdicts))
	if len(verdicts) == 0 {
		t.Fatalf("the suite checked nothing:\n%s", output)
	}
	return verdicts
}

func passes(t *testing.T, address, scenario string) verdict {
	t.Helper()
	verdicts := runScenario(t, address, scenario)
	for _, v := range verdicts {
		if v.Status != "SUCCESS" {
			t.Errorf("%s: %s", v.Status, v.ErrorMessage)
		}
	}
	return verdicts[0]
}

// asAgent gives an address that adds the agent's token to each request, since the suite cannot send one.
func asAgent(t testing.TB, bed *testbed.Bed) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: bed.HTTPAddr()})
	forward.Transport = bearer(bed.Token("agent"))
	proxy := httptest.NewServer(forward)
	t.Cleanup(proxy.Close)
	return proxy.URL + "/mcp"
}

// calledOnce gives what the tool returned, by the fixture's own books.
func (f *fixture) calledOnce(t *testing.T, tool string) outcome {
	t.Helper()
	results := f.take(tool)
	if len(results) != 1 {
		t.Fatalf("%s was called %d times", tool, len(results))
	}
	var returned outcome
	check(t, json.Unmarshal([]byte(asJSON(t, results[0])), &returned))
	return returned
}

func TestTheConformanceSuitesToolScenarios(t *testing.T) {
	t.Parallel()
	tools := newFixture(t)
	bed := serve(t, testbed.Options{Files: draft(t, tools.url, tools.names...)}, tools.url)
	defer bed.Verify()
	remit := asAgent(t, bed)

	for scenario, tool := range passing {
		t.Run(scenario, func(t *testing.T) {
			v := passes(t, remit, scenario)
			if tool != "" {
				// Two scenarios pass on any text, even on a refusal of an unknown tool.
				v.shows(t, tool, tools.calledOnce(t, tool))
			}
		})
	}
	for scenario, tool := range leftOut {
		t.Run(scenario+" fails safely", func(t *testing.T) {
			// The fixture passes by itself, so what follows is Remit's doing.
			passes(t, tools.url, scenario)
			tools.calledOnce(t, tool)

			seen := runScenario(t, remit, scenario)[0].Details
			if seen.SamplingRequested || seen.ElicitationRequested || seen.Result == nil {
				t.Fatalf("the client was asked, or got no result: %s", asJSON(t, seen))
			}
			returned := tools.calledOnce(t, tool)
			said := seen.Result.report(t)
			if !returned.IsError || said.State != "ESCALATED" || said.TargetSaid != returned.text() {
				t.Errorf("the tool returned %+v, and Remit said %+v", returned, said)
			}
		})
	}
}

// shows checks that what the suite saw came from the tool.
func (v verdict) shows(t *testing.T, tool string, returned outcome) {
	seen := v.Details
	switch tool {
	case "test_simple_text":
		same(t, "the result", seen.Result.outcome, returned)
	case "test_error_handling":
		same(t, "the error", seen.Result.report(t).Result, returned)
	case "test_tool_with_progress":
		same(t, "the progress", seen.ProgressNotifications, progressSteps)
	case "test_tool_with_logging":
		var lines []string
		for _, log := range seen.Logs {
			lines = append(lines, log.Data)
		}
		same(t, "the log", lines, logLines)
	}
}

func TestNoToolScenarioOfTheConformanceSuiteIsOverlooked(t *testing.T) {
	t.Parallel()
	listing, err := exec.CommandContext(t.Context(), installed(t, suite), "list", "--server").Output()
	check(t, err)
	scenarios := regexp.MustCompile(`tools-[\w-]+`).FindAllString(string(listing), -1)
	if !slices.Contains(scenarios, "tools-list") {
		t.Fatalf("the suite lists:\n%s", listing)
	}
	for _, scenario := range scenarios {
		if _, runs := passing[scenario]; !runs && leftOut[scenario] == "" {
			t.Errorf("%s is neither run nor named as left out", scenario)
		}
	}
}
