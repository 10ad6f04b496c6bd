// Package tests holds what exists only for tests. Nothing in it or below it is part of the binary.
//
// Some folders are checks that try to break Remit's promises from outside: simulation, faults, faultrun,
// footprint and planted. docs/guarantees.md says how to run them. The others are harnesses, such as a
// whole installation (testbed) or a private database (pgtest), which the tests of any package may use.
package tests
