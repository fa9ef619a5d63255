// Package faults tests the lock in real processes that are killed, frozen, restarted and cut off,
// and upgraded from the release. Package procs runs them.
//
// A longer run takes a duration, and prints its figures with -v:
//
//	go test ./internal/harness/faults -v -timeout 0 -run RandomFaults -faults 30m
//
// TestRandomFaults injects faults into members and guests. It also takes -seed, -nodes, -guests, -lease and -roster.
// In its first half one member is never killed, and is checked for leaks. A seed repeats the faults of that half, but not
// the scheduling of the processes. Add /ricart-agrawala or /token-ring to the test's name for one algorithm.
package faults
