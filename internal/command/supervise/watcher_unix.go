//go:build unix

package supervise

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The watcher polls at these intervals when it waits for something that no signal reports.
const (
	killInterval = time.Millisecond // killInterval is the first interval after SIGKILL. It grows for a process that does not die.
	idleInterval = 100 * time.Millisecond
)

const interruptCode = 128 + int(unix.SIGINT)

// A watcher is the goroutine that follows a command to its end. Nothing else reaps children, so no child vanishes while
// the watcher lists them. The list is therefore not empty as long as any descendant lives.
type watcher struct {
	*Command
	descendants descendants
	inherited   bool // inherited says that this process had children before the command, as in "run ... > >(tee log)".

	outcome       Outcome
	exitedAt      time.Time
	terminated    bool
	readers       map[int]bool // readers has the orphans that were reading a pipe when Grace ended.
	wantsTerminal bool
	terminalLoan  *terminalLoan
	ctrlC         bool // ctrlC says that Ctrl-C was typed while this process had the terminal.
}

// A process is one of the command's descendants.
type process struct {
	pid, group int
	target     int // target is the argument for kill(2). It is the whole group if a descendant leads that, so that no fork escapes.
	root       int // root is the child of this process from which the process descends, or the process itself.
}

func (w *watcher) watch() Outcome {
	for pace := killInterval; !w.allDead(); {
		w.ctrlC = w.ctrlC || w.forwardedInterrupt.Load() && inForeground()
		switch killed := w.enforce(); {
		case killed:
			w.rest(pace)
			pace = min(pace+pace/4, idleInterval)
		case w.wantsTerminal:
			w.lendTerminal()
		case w.exited.Load():
			w.rest(idleInterval)
		default:
			<-w.wake
		}
	}
	w.resolveInterrupt()
	w.outcome.Stopped, w.outcome.Abandoned = w.terminating.Load() || w.killing.Load(), w.abandoned.Load()
	return w.outcome
}

// allDead reaps, and reports whether nothing is left of the command.
func (w *watcher) allDead() bool {
	children := w.reap()
	if !w.exited.Load() || !w.groupGone.Load() && exists(w.group) {
		return false
	}
	w.groupGone.Store(true)
	return !children || w.inherited && len(w.descendants.list()) == 0
}

// reap collects the status changes of all children, and reports whether any child is left.
func (w *watcher) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || pid == 0:
			return err == nil
		case pid == w.group && !w.exited.Load():
			w.follow(status)
		case w.terminalLoan != nil && pid == w.terminalLoan.sentinel && status.Signaled():
			w.terminalLoan.ctrlC = status.Signal() == unix.SIGINT
		}
	}
}

// follow handles a status change of the first process. It undoes Ctrl-Z, since a suspended command would keep others
// waiting.
func (w *watcher) follow(status syscall.WaitStatus) {
	if status.Stopped() {
		switch status.StopSignal() {
		case unix.SIGTTIN, unix.SIGTTOU:
			w.wantsTerminal = true
		case unix.SIGTSTP:
			w.signalGroup(unix.SIGCONT)
		}
		return
	}
	w.outcome.Code, w.exitedAt, w.wantsTerminal = exitCode(status), time.Now(), false
	w.exited.Store(true)
	if w.terminalLoan != nil {
		_ = w.terminalLoan.input.Close()
	}
}

// exitCode returns the code that a shell would give for a process that has ended.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// lendTerminal continues a command that stopped because it needs the terminal. If this job is in the background, the
// command only handles its pending signals, and then stops again.
func (w *watcher) lendTerminal() {
	if inForeground() {
		if w.terminalLoan == nil {
			w.terminalLoan = newLoan(w.group)
		}
		giveTerminal(w.group)
	} else {
		w.rest(idleInterval)
	}
	w.wantsTerminal = false
	w.signalGroup(unix.SIGCONT)
}

func (w *watcher) rest(longest time.Duration) {
	select {
	case <-w.wake:
	case <-time.After(longest):
	}
}

// enforce sends the signals that are due, and reports whether it killed.
func (w *watcher) enforce() bool {
	switch left := time.Since(w.exitedAt); {
	case w.killing.Load():
		w.kill(w.descendants.list())
		return true
	case w.terminating.Load():
		if !w.terminated {
			w.terminated = true
			w.terminate()
		}
		return false
	case !w.exited.Load() || left < Grace:
		return false
	default:
		return w.killLeftovers(left < Drain && !w.signalledAfterExit.Load())
	}
}

// terminate sends SIGTERM to all processes. It lists them first, because a parent that dies hides its children from the
// list.
func (w *watcher) terminate() {
	others := slices.DeleteFunc(w.descendants.list(), func(p process) bool { return p.group == w.group })
	w.signalGroup(unix.SIGTERM)
	send(unix.SIGTERM, others)
}

// killLeftovers kills the processes that the command left running. With spare set it spares the readers of pipes, whose
// input ends as the others die. It treats an orphan and its descendants alike, because the orphan may hold a lock for
// them, as another run does.
func (w *watcher) killLeftovers(spare bool) bool {
	all := w.descendants.list()
	if w.readers == nil {
		w.readers = map[int]bool{}
		for _, p := range all {
			w.readers[p.pid] = p.pid == p.root && readsPipe(p.pid)
		}
	}
	reads := func(p process) bool { return w.readers[p.root] }
	if reading := slices.ContainsFunc(all, reads); !reading || !spare {
		w.outcome.Cut = w.outcome.Cut || reading
		w.kill(all)
		return true
	}
	for _, p := range slices.DeleteFunc(all, reads) {
		_ = unix.Kill(p.pid, unix.SIGKILL)
	}
	return false
}

func (w *watcher) kill(all []process) {
	w.signalGroup(unix.SIGKILL)
	send(unix.SIGKILL, all)
}

// send signals each process once.
func send(s syscall.Signal, all []process) {
	sent := map[int]bool{}
	for _, p := range all {
		if !sent[p.target] {
			sent[p.target] = true
			_ = unix.Kill(p.target, s)
		}
	}
}

// resolveInterrupt takes the terminal back, and decides whether this process must end with SIGINT.
func (w *watcher) resolveInterrupt() {
	forwarded := w.forwardedInterrupt.Load()
	if w.ctrlC || forwarded && (w.outcome.Code == interruptCode || inForeground()) {
		w.signals.interrupted.Store(true)
	}
	if w.terminalLoan == nil {
		return
	}
	w.terminalLoan.end()
	// To a command that reads the terminal and goes on to succeed, as psql does, Ctrl-C was just a key.
	if w.terminalLoan.ctrlC && !forwarded && w.outcome.Code != 0 {
		w.signals.interrupted.Store(true)
		w.signals.missed.Store(int64(w.terminalLoan.previousOwner))
	}
}
