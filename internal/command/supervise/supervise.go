// Package supervise runs one command so that it and all its descendants can be stopped in time.
// It reports when the last of them is dead.
//
// It takes two processes, so that either can be killed. The one that the user started, the parent,
// starts the program again as a guardian, and only passes signals on to it. The guardian takes the
// lock, leaves the parent's process group and starts the command. If the parent dies, the guardian
// kills the command, and keeps the lock until all of it is dead. If the guardian dies, the parent
// kills the command, and the lock stays taken until the guardian's guest lease ends.
//
// The command gets a process group of its own. On Linux, descendants that leave the group are
// followed too. The package takes over the signals, the children and the terminal of its process,
// so a program uses it for one command and starts no other.
package supervise

import "time"

// A process that the command leaves running is killed after Grace. On Linux, an orphan that reads
// a pipe has until Drain, because it is most likely a tee, with the command's last lines still to write.
const (
	Grace = time.Second
	Drain = 30 * time.Second
)

// An Outcome is how a command ended.
type Outcome struct {
	Code      int  // Code is the exit code as a shell would give it, with 128+N for signal N.
	Stopped   bool // Stopped says that Terminate or Kill was called before the command ended.
	Cut       bool // Cut says that the reader of a pipe was killed, so output may be missing.
	Abandoned bool // Abandoned says that the other of the two processes died, so this one killed the command.
}
