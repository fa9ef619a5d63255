// Package supervise runs one command so that it can be stopped in time, with all that it starts,
// and tells when the last of them is dead.
//
// It takes two processes, so that either can be killed. The one that the user started, the parent,
// starts the program again as a guardian, and only passes signals on to it. The guardian takes the
// lock, leaves the parent's process group and starts the command. If the parent dies, the guardian
// kills the command, and keeps the lock until all of it is dead. If the guardian dies, the parent
// kills the command, and the lock stays taken for as long as the guardian was promised.
//
// The command gets a process group of its own. On Linux, descendants that leave the group are
// followed too. The package takes over the signals, the children and the terminal of its process,
// so a program uses it for one command and starts no other.
package supervise

import "time"

// What a command leaves running when it exits is killed after Grace. On Linux, an orphan that reads
// a pipe has until Drain: it is most likely a tee, with the command's last lines still to write.
const (
	Grace = time.Second
	Drain = 30 * time.Second
)

// An Outcome is how a command ended.
type Outcome struct {
	Code      int  // As a shell would give it: 128+N for signal N.
	Stopped   bool // Terminate or Kill came before the end.
	Cut       bool // The reader of a pipe was killed, so output may be missing.
	Abandoned bool // The other of the two processes died, so this one killed the command.
}
