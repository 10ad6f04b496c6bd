// Package contract holds the Go, Python and TypeScript clients to one table of cases, cases.yaml.
//
// Each case has a real server with its own bank, and a proxy before it that spoils the requests that
// the case names. A client is used through a driver, which reads one command and writes one result as
// a line of JSON each. The Go client's driver runs in the test itself, and the others need the tag integration.
package contract
