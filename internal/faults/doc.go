// Package faults tests the lock in real processes that are killed, frozen, restarted and cut off.
// It needs Linux or macOS, and no privileges. All its traffic stays on loopback.
//
// Each process is a copy of the test binary that runs one node and takes orders over its standard
// input. It writes down when each of its holds was certain, by a clock that all processes share,
// and every test ends by passing that history to [Check].
//
// Two tests take a duration, and print their figures with -v:
//
//	go test ./internal/faults -v -timeout 0 -run RandomFaults -faults 30m
//	go test ./internal/faults -v -timeout 0 -run Saturation -saturate 10m
//
// The first also takes -seed, -nodes and -lease. A seed repeats the faults, but not the scheduling
// of the processes. Add /ricart-agrawala or /token-ring to the test's name for one algorithm.
package faults
