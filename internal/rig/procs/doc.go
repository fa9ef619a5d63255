// Package procs runs clusters of real processes for tests, and kills, freezes and cuts them off.
// It needs Linux or macOS, and no privileges. All its traffic stays on loopback.
//
// Each process is a copy of the test binary that runs one node and takes orders over its standard
// input. It writes down when each of its holds was certain, by a clock that all processes share,
// and every test ends by checking that history.
//
// A process can also run the released code, whose own worker is built from git history. That one
// cannot change, so the names in Setup and the methods of Worker that it knows must keep their meaning.
package procs
