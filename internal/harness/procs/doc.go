// Package procs runs clusters of real processes for tests, and kills, freezes and partitions them.
// It needs Linux or macOS, and no privileges. All its traffic stays on loopback.
//
// Each process is a worker: a copy of the test binary that runs one node, and serves calls from the test on its
// standard input. A worker records when each of its holds was valid, by a clock that all processes share.
// Every test ends by checking that history.
//
// A process can also run the last release, whose own worker is built from git history. That worker cannot change.
// So the fields of Setup, and the methods Addr, Members, Lock and Close of Worker, must keep their names and meanings.
package procs
