//go:build unix

package supervise

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// socketVariable has the number of a guardian's socket to its parent. The command does not inherit it.
const socketVariable = "PEERLOCK_GUARDIAN_FD"

// A Guardian is the process that runs the command. It outlives its parent, and then kills the command.
type Guardian struct {
	Parent int // Parent is the id of the process that the user started.

	socket  *os.File // socket leads to the parent, which writes nothing. So a read ends only when the parent does.
	signals atomic.Pointer[Signals]
}

// AsGuardian returns nil unless RunGuardian has started this process. It must be called only once.
func AsGuardian() (*Guardian, error) {
	text, given := os.LookupEnv(socketVariable)
	if !given {
		return nil, nil
	}
	fd, err := strconv.Atoi(text)
	if err == nil {
		_, err = unix.Getpeername(fd)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %q, but only peerlock itself may set it; unset it", socketVariable, text)
	}
	unix.CloseOnExec(fd)
	rename("lock-guardian") // With this name, "killall -9 peerlock" spares this process, which then kills the command.
	g := &Guardian{Parent: os.Getppid(), socket: os.NewFile(uintptr(fd), "parent")}
	go g.awaitParent()
	return g, os.Unsetenv(socketVariable)
}

// awaitParent waits for the parent to die, and treats that as a SIGKILL of this process. If signals are being caught,
// it delivers the SIGKILL with them.
func (g *Guardian) awaitParent() {
	_, _ = io.Copy(io.Discard, g.socket)
	if s := g.signals.Load(); s != nil {
		s.caught <- unix.SIGKILL
	} else {
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	}
}

// CatchSignals is like the function of that name. If the parent dies, they include a SIGKILL.
func (g *Guardian) CatchSignals() *Signals {
	s := CatchSignals()
	s.guardian = g
	g.signals.Store(s)
	return s
}

// detach takes this process out of reach of a signal to its parent's group. It leaves the session too, unless that
// has a terminal which the command may want.
func (*Guardian) detach() error {
	if terminalOwner() >= 0 {
		return unix.Setpgid(0, 0)
	}
	_, err := unix.Setsid()
	return err
}

// A report tells the parent what to do if the guardian ends now. Each report replaces the one before.
type report struct {
	Running     bool  // Running says that some of the command's processes may be alive, and must be killed.
	Group       int32 // Group is the command's process group, or zero while the command is being started.
	Interrupted bool  // Interrupted says that the parent must end with SIGINT.
	Missed      int32 // Missed, if not zero, is a process group that must get SIGINT too.
}

// report sends a report. It ignores failure, which means that the parent is dead.
func (g *Guardian) report(r report) { _ = binary.Write(g.socket, binary.NativeEndian, r) }

// lastReport reads the reports of a guardian that has ended.
func lastReport(socket io.Reader) (last report) {
	for r := last; binary.Read(socket, binary.NativeEndian, &r) == nil; {
		last = r
	}
	return last
}
