// Package mcpreal tests Remit between other people's MCP programs: the official SDKs as clients, and the
// official servers and conformance suite.
//
// The clients are small programs in testdata, which only make the calls that a test sends them. Every
// judgement is made here. Install them, and then run the tests or the benchmark:
//
//	.ci/run mcp_clients
//	go test -tags integration ./internal/tests/mcpreal
//	go test -tags integration ./internal/tests/mcpreal -run '^$' -bench Read -benchtime 2000x
package mcpreal
