// Package faults tests the lock in real processes that are killed, frozen, restarted and cut off,
// and beside processes of the release. Package procs runs them.
//
// Three tests take a duration, and print their figures with -v:
//
//	go test ./internal/rig/faults -v -timeout 0 -run RandomFaults -faults 30m
//	go test ./internal/rig/faults -v -timeout 0 -run MixedFaults -faults 1h
//	go test ./internal/rig/faults -v -timeout 0 -run Saturation -saturate 10m
//
// The first two strike members and guests, and also take -seed, -nodes, -guests and -lease. With -roster the members
// of the first have a roster, which the release cannot. So this runs everything side by side:
//
//	go test ./internal/rig/faults -v -timeout 0 -run 'Faults$' -roster -faults 1h
//
// A seed repeats the faults, but not the scheduling
// of the processes. Add /ricart-agrawala or /token-ring to the test's name for one algorithm.
package faults
