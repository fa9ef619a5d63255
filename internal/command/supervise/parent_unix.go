//go:build unix

package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A parent is the process that the user started. It passes signals on to its guardian, and ends with the same status.
type parent struct {
	signals  *Signals
	children chan os.Signal // children delivers each SIGCHLD.
	watcher  watcher        // watcher has work only if the guardian dies before the command.
	guardian int
	reports  *os.File

	forwardedInterrupt bool
}

// RunGuardian runs this program again as a guardian, with the same arguments and open files, and waits for it.
// It returns the guardian's exit code once the guardian and its command are dead. The caller then calls Finish.
func (s *Signals) RunGuardian() (Outcome, error) {
	p := parent{signals: s, children: make(chan os.Signal, 1)}
	signal.Notify(p.children, unix.SIGCHLD)
	p.watcher.Command = &Command{signals: s, wake: p.children}
	p.watcher.inherited = p.watcher.reap()
	if err := errors.Join(p.watcher.descendants.becomeSubreaper(p.watcher.inherited), p.start()); err != nil {
		return Outcome{}, fmt.Errorf("cannot start the process that guards the command: %w", err)
	}
	defer p.reports.Close()

	status := p.await()
	last := lastReport(p.reports)
	if last.Running {
		p.killCommand(int(last.Group))
	}
	s.interrupted.Store(last.Interrupted || p.endedByInterrupt(status))
	s.missed.Store(int64(last.Missed))
	return Outcome{Code: exitCode(status), Abandoned: last.Running}, nil
}

// endedByInterrupt reports whether SIGINT ended the guardian or its command, even if the guardian could not report that.
// A SIGINT that the parent passes on may arrive after the guardian's last report.
func (p *parent) endedByInterrupt(status syscall.WaitStatus) bool {
	return exitCode(status) == interruptCode && (status.Signaled() || p.forwardedInterrupt)
}

// start starts the guardian. The guardian's end of the socket keeps its descriptor number, so that it replaces no file
// that the command is to inherit.
func (p *parent) start() error {
	program, err := os.Executable()
	if err != nil { // Linux needs /proc for that, which a chroot may lack.
		program, err = exec.LookPath(os.Args[0])
	}
	if err != nil {
		return err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(ends[1])
	unix.CloseOnExec(ends[0])
	p.reports = os.NewFile(uintptr(ends[0]), "guardian")
	env := append(os.Environ(), fmt.Sprint(socketVariable, "=", ends[1]))
	if p.guardian, err = syscall.ForkExec(program, os.Args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}}); err != nil {
		return &os.PathError{Op: "start", Path: program, Err: err}
	}
	return nil
}

// await passes signals on until the guardian has ended. It reaps every child, since this process may be the first of
// a container. A guardian that is stopped is continued, since it has a deadline to keep.
func (p *parent) await() syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case pid == 0:
			p.forward()
		case pid != p.guardian:
		case !status.Stopped():
			return status
		default:
			if status.StopSignal() == unix.SIGTTIN { // It reads a terminal from the background, and will stop again.
				time.Sleep(idleInterval)
			}
			_ = unix.Kill(p.guardian, unix.SIGCONT)
		}
	}
}

// forward waits for one signal, and passes it on unless it is SIGCHLD.
func (p *parent) forward() {
	select {
	case <-p.children:
	case s := <-p.signals.C:
		p.forwardedInterrupt = p.forwardedInterrupt || s == unix.SIGINT
		if !suspends(s) {
			_ = unix.Kill(p.guardian, s.(syscall.Signal))
		}
	}
}

// killCommand kills what a dead guardian has left, and takes the terminal back. Group is zero if it is not known.
func (p *parent) killCommand(group int) {
	signal.Ignore(unix.SIGTTOU)
	w := &p.watcher
	w.group = group
	w.groupGone.Store(group == 0)
	w.exited.Store(true)
	w.Kill()
	w.watch()
	if group != 0 {
		(&terminalLoan{group: group, previousOwner: ownGroup}).end()
	}
}
