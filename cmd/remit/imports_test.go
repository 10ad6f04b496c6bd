package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
)

const module = "github.com/remit/remit/"

// graph lists, for each of the binary's own packages, the packages in one of go list's fields.
func graph(t *testing.T, field string) map[string][]string {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	edges := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if strings.HasPrefix(line, module) {
			names := strings.Fields(strings.ReplaceAll(line, module, "./"))
			edges[names[0]] = names[1:]
		}
	}
	return edges
}

func TestImportsPointOneWay(t *testing.T) {
	imports := graph(t, "Imports")
	for pattern, importers := range map[string][]string{
		"./internal/cli":                 {"./cmd/remit"},
		"./server*":                      {"./internal/cli", "./internal/demo", "./server*"},
		"./internal/replica":             {"./internal/cli", "./server"},
		"./internal/kernel":              {"./internal/replica", "./internal/batches", "./internal/changes", "./internal/erasure", "./internal/reconciling", "./server"},
		"./internal/outbox":              {"./internal/replica"},
		"github.com/redis/*":             {"./internal/exchange", "./internal/outbox"},
		"github.com/open-policy-agent/*": {"./policy*"},
		"github.com/jackc/*":             {"./ledger", "./internal/durable", "./internal/localpg", "./internal/connector/sqlconn"},
		"./proto/*":                      {"./server*", "./client*", "./internal/cli", "./internal/demo", "./internal/connector/grpcconn"},
		"google.golang.org/protobuf/*":   {"./proto/*", "./server*", "./client*", "./internal/cli", "./internal/demo", "./internal/connector/grpcconn"},
	} {
		found := false
		for name, list := range imports {
			if slices.ContainsFunc(list, func(imported string) bool { return authority.Match(pattern, imported) }) {
				if found = true; !authority.MatchAny(importers, name) {
					t.Errorf("%s imports %s", name, pattern)
				}
			}
		}
		if !found {
			t.Errorf("nothing imports %s, so its rule checks nothing", pattern)
		}
	}
}

func TestTheCoreIsPureAndNoMessageReachesAuthority(t *testing.T) {
	imports, deps := graph(t, "Imports"), graph(t, "Deps")
	for name, banned := range map[string][]string{
		"./internal/authority": {"./*", "net", "*.*/*"},
		"./internal/refusal":   {"./*", "net", "*.*/*"},
		"./internal/access":    {"./internal/exchange", "./internal/runs"},
		"./internal/outbox":    {"./internal/access", "./internal/kernel", "./internal/runs"},
		"./internal/intent":    {"./internal/topology*", "./internal/exchange", "./ledger", "./policy", "net/http"},
		"./internal/batch":     {"./internal/topology*", "./internal/exchange", "./ledger", "./policy", "net/http"},
		"./internal/topology":  {"./internal/exchange", "./ledger", "./policy", "net/http"},
		"./receipts":           {"./*", "github.com/jackc/*", "github.com/open-policy-agent/*", "google.golang.org/grpc*"},
	} {
		if len(deps[name]) == 0 || slices.Contains(imports[name], "os") {
			t.Errorf("%s is missing, or imports os", name)
		}
		for _, dep := range deps[name] {
			if authority.MatchAny(banned, dep) {
				t.Errorf("%s depends on %s", name, dep)
			}
		}
	}
}

func TestNothingForTestsIsInTheBinary(t *testing.T) {
	for name := range graph(t, "Imports") {
		if strings.HasPrefix(name, "./internal/tests") {
			t.Errorf("the binary has %s", name)
		}
	}
}
