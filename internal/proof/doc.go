// Package proof holds the checks that try to break Remit's promises from outside. Nothing in it or
// below it is part of the binary. docs/guarantees.md says how to run them.
package proof
