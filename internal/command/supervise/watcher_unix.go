//go:build unix

package supervise

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// How long the watcher rests when it waits for something of which no signal will tell.
const (
	killPace = time.Millisecond // At first. It slows down for a process that will not die.
	idlePace = 100 * time.Millisecond
)

const interruptCode = 128 + int(unix.SIGINT)

// A watcher is the goroutine that follows a command to its end. It alone reaps, and so no child
// vanishes while it lists them: as long as any descendant lives, the list is not empty.
type watcher struct {
	*Command
	family    family
	inherited bool // This process had children before the command, as in "run ... > >(tee log)".

	outcome       Outcome
	exitedAt      time.Time
	terminated    bool
	readers       map[int]bool // The orphans that were reading a pipe when Grace ended.
	wantsTerminal bool
	loan          *loan
	ctrlC         bool // It was typed while this process had the terminal.
}

// A process is one of the command's descendants.
type process struct {
	pid, group int
	target     int // What to give kill(2): its whole group if a descendant leads it, so that no fork escapes.
	root       int // The child of this process that it is, or descends from.
}

func (w *watcher) watch() Outcome {
	for pace := killPace; !w.allDead(); {
		w.ctrlC = w.ctrlC || w.forwardedInterrupt.Load() && inForeground()
		switch killed := w.enforce(); {
		case killed:
			w.rest(pace)
			pace = min(pace+pace/4, idlePace)
		case w.wantsTerminal:
			w.lendTerminal()
		case w.exited.Load():
			w.rest(idlePace)
		default:
			<-w.wake
		}
	}
	w.settleInterrupt()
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
	return !children || w.inherited && len(w.family.list()) == 0
}

// reap takes the news of all children, and reports whether any is left.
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
		case w.loan != nil && pid == w.loan.witness && status.Signaled():
			w.loan.ctrlC = status.Signal() == unix.SIGINT
		}
	}
}

// follow takes the news of the first process. Ctrl-Z is overruled, since a suspended command would
// keep others waiting.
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
	if w.loan != nil {
		_ = w.loan.input.Close()
	}
}

// exitCode returns the code that a shell would give for a process that has ended.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// lendTerminal lets a command go on that stopped for want of the terminal. While this job is in the
// background, the command only gets to see its signals, and asks again.
func (w *watcher) lendTerminal() {
	if inForeground() {
		if w.loan == nil {
			w.loan = newLoan(w.group)
		}
		giveTerminal(w.group)
	} else {
		w.rest(idlePace)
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
		w.kill(w.family.list())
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
		return w.killLeftovers(left < Drain && !w.hurried.Load())
	}
}

// terminate lists before it signals: a parent that dies meanwhile hides its children from the list.
func (w *watcher) terminate() {
	others := slices.DeleteFunc(w.family.list(), func(p process) bool { return p.group == w.group })
	w.signalGroup(unix.SIGTERM)
	send(unix.SIGTERM, others)
}

// killLeftovers may spare the readers of pipes, whose input ends as the others die. It spares or kills
// an orphan with all that is below it: the orphan may hold a lock for them, as another run does.
func (w *watcher) killLeftovers(spare bool) bool {
	all := w.family.list()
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

// settleInterrupt takes the terminal back, and decides whether this process is to die of SIGINT.
func (w *watcher) settleInterrupt() {
	forwarded := w.forwardedInterrupt.Load()
	if w.ctrlC || forwarded && (w.outcome.Code == interruptCode || inForeground()) {
		w.signals.interrupted.Store(true)
	}
	if w.loan == nil {
		return
	}
	w.loan.end()
	// To a command that reads the terminal and goes on to succeed, as psql does, Ctrl-C was just a key.
	if w.loan.ctrlC && !forwarded && w.outcome.Code != 0 {
		w.signals.interrupted.Store(true)
		w.signals.missed.Store(int64(w.loan.lender))
	}
}
