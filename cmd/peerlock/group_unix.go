//go:build unix

package main

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errNoGroups error

// A group is a command and all that it starts, unless that moves to another process group.
type group struct {
	id         int
	exited     chan int    // The command's exit code, as a shell would give it.
	foreground atomic.Bool // It has been lent the terminal.
}

// catchSignals keeps signals from ending or stopping this process, which has a deadline to keep.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN,
	} {
		if !signal.Ignored(s) { // As under nohup. The command inherits that.
			signal.Notify(signals, s)
		}
	}
	return signals
}

// endsWait reports whether a signal would end a program that did not catch it.
func endsWait(s os.Signal) bool { return s != unix.SIGWINCH && !suspends(s) }

func suspends(s os.Signal) bool { return s == unix.SIGTSTP || s == unix.SIGTTIN }

func startGroup(path string, argv, env []string) (*group, error) {
	g := &group{exited: make(chan int, 1)}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Linux takes the end of this thread for the death of the parent.
		attr := &syscall.SysProcAttr{Setpgid: true}
		err := adopt(attr)
		if err == nil {
			g.id, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: attr})
		}
		if err != nil {
			started <- &os.PathError{Op: "start", Path: path, Err: err}
			return
		}
		signal.Ignore(unix.SIGTTOU) // It would stop this process while the command has the terminal.
		started <- nil
		g.reap()
	}()
	return g, <-started
}

// reap collects children until there are none, lest a zombie keep the group from dying.
func (g *group) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return
		case pid != g.id:
		case status.Stopped():
			g.resume(status.StopSignal())
		case status.Signaled():
			g.exited <- exitSignal + int(status.Signal())
		default:
			g.exited <- status.ExitStatus()
		}
	}
}

// resume undoes a stop that came from the terminal. A command that wants the terminal gets it, and
// Ctrl-Z is overruled, since a suspended holder would keep the whole cluster waiting.
func (g *group) resume(cause syscall.Signal) {
	switch cause {
	case unix.SIGSTOP:
		return
	case unix.SIGTTIN, unix.SIGTTOU:
		if own, _ := unix.Getpgid(0); passTerminal(own, g.id) {
			g.foreground.Store(true)
		} else {
			time.Sleep(100 * time.Millisecond) // This job is in the background. The command will ask again.
		}
	}
	g.signal(unix.SIGCONT)
}

func (g *group) returnTerminal() {
	if own, _ := unix.Getpgid(0); g.foreground.Load() {
		passTerminal(g.id, own)
	}
}

// passTerminal moves the terminal from one process group to another, if the first has it.
func passTerminal(from, to int) bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	owner, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && owner == from && unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, to) == nil
}

func (g *group) forward(s os.Signal) {
	if !suspends(s) {
		g.signal(s.(syscall.Signal))
	}
}

func (g *group) terminate() { g.signal(unix.SIGTERM) }

func (g *group) kill() { g.signal(unix.SIGKILL) }

// signal may fail, for a group that is gone or belongs to another user. Only dead tells.
func (g *group) signal(s syscall.Signal) { _ = unix.Kill(-g.id, s) }

func (g *group) dead() bool { return errors.Is(unix.Kill(-g.id, 0), unix.ESRCH) }
