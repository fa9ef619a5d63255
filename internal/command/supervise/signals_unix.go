//go:build unix

package supervise

import (
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Signals keeps signals from ending or stopping this process, which has a deadline to keep.
type Signals struct {
	C <-chan os.Signal // C delivers the signals. Give each to Ends or, once there is a command, to its Forward.

	guardian    *Guardian // guardian is nil in the parent.
	caught      chan os.Signal
	interrupted atomic.Bool  // interrupted says that this process must end with SIGINT.
	missed      atomic.Int64 // missed, if not zero, is a group that missed a Ctrl-C while the command had the terminal.
}

// CatchSignals catches signals until the process ends.
func CatchSignals() *Signals {
	caught := make(chan os.Signal, 16)
	for _, s := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN,
	} {
		if !signal.Ignored(s) { // A signal that is ignored, as under nohup, stays ignored for the command.
			signal.Notify(caught, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // A message that nobody reads is no reason to die.
	return &Signals{C: caught, caught: caught}
}

// Ends handles a signal that came while there is no command. It reports whether the process should give up.
func (s *Signals) Ends(got os.Signal) bool {
	if got == unix.SIGINT {
		s.interrupted.Store(true)
	}
	return fatal(got)
}

// Finish must be called last. After Ctrl-C it does not return, and ends the process with SIGINT. That is needed because
// a shell takes any exit code, even 130, to mean that Ctrl-C was handled, and goes on with its script. In a guardian
// Finish returns, and the parent ends with SIGINT.
func (s *Signals) Finish() {
	signal.Stop(s.caught)
	for len(s.caught) > 0 {
		s.Ends(<-s.caught)
	}
	if s.guardian != nil {
		s.guardian.report(report{Interrupted: s.interrupted.Load(), Missed: int32(s.missed.Load())})
		return
	}
	if !s.interrupted.Load() || os.Getpid() == 1 { // A container's first process cannot die of its own signal.
		return
	}
	if group := int(s.missed.Load()); group > 1 {
		_ = unix.Kill(-group, unix.SIGINT)
		_ = unix.Kill(0, unix.SIGINT) // Within another supervisor, this process is in another group.
	}
	_ = unix.Kill(os.Getpid(), unix.SIGINT)
	time.Sleep(time.Second) // Another thread may be the one to get it.
}

// fatal reports whether a signal would end a program that did not catch it.
func fatal(s os.Signal) bool { return s != unix.SIGWINCH && !suspends(s) }

func suspends(s os.Signal) bool { return s == unix.SIGTSTP || s == unix.SIGTTIN }
