// Package mutants shows that the tests can fail. Each mutant removes a rule or plants a bug, and names
// the test that must catch it. The change exists only in a temporary file that go test -overlay reads
// in place of the real one, so the shipped code has no switch for it.
//
// By default the tests only check that each mutant still fits the source. To plant them all, or one:
//
//	go test ./internal/harness/mutants -plant -v -timeout 30m
//	go test ./internal/harness/mutants -plant -v -run TokenRing/T5
//
// Each area has a file with one test, which passes its table to check.
package mutants
