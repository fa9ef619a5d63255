//go:build unix

package supervise

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrUnsupported is nil on systems where this package works.
var ErrUnsupported error

const shell = "/bin/sh"

// A Command is a process and all its descendants. Its methods never block. They signal its process group, and leave the
// rest to a watcher.
type Command struct {
	Dead <-chan Outcome // Dead delivers the outcome once all of the processes are dead.

	signals   *Signals
	group     int
	groupGone atomic.Bool // groupGone says that the group is empty, so its id may have been reused.
	wake      chan os.Signal

	// These fields tell the watcher what to do, and what has happened.
	terminating, killing atomic.Bool
	exited               atomic.Bool // exited says that the first process has exited.
	signalledAfterExit   atomic.Bool // signalledAfterExit says that a fatal signal came after the first process had exited.
	abandoned            atomic.Bool // abandoned says that the parent of this process has died.
	forwardedInterrupt   atomic.Bool
}

// Start starts the program at path, with the open files of this process, which must be a guardian.
func (s *Signals) Start(path string, argv, env []string) (*Command, error) {
	dead, started := make(chan Outcome, 1), make(chan error)
	c := &Command{Dead: dead, signals: s, wake: make(chan os.Signal, 1)}
	signal.Notify(c.wake, unix.SIGCHLD)
	go func() {
		runtime.LockOSThread() // Linux takes the end of this thread for the death of the parent.
		attr := &syscall.ProcAttr{Env: withOwnGroups(env), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
		dieWithParent(attr.Sys)
		w := watcher{Command: c}
		s.guardian.report(report{Running: true})
		err := errors.Join(s.guardian.detach(), w.descendants.becomeSubreaper(false))
		if err == nil {
			c.group, err = spawn(path, argv, attr)
		}
		signal.Ignore(unix.SIGTTOU) // It would stop this process, which is now in the background.
		s.guardian.report(report{Running: err == nil, Group: int32(c.group)})
		if err != nil {
			started <- &os.PathError{Op: "start", Path: path, Err: err}
			return
		}
		started <- nil
		outcome := w.watch()
		s.guardian.report(report{})
		dead <- outcome
	}()
	return c, <-started
}

// spawn starts a program. Like a shell, it runs a text file with no #! line as a shell script.
func spawn(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	pid, err = syscall.ForkExec(path, argv, attr)
	if errors.Is(err, unix.ENOEXEC) && isText(path) {
		return syscall.ForkExec(shell, append([]string{"sh", "--", path}, argv[1:]...), attr)
	}
	return pid, err
}

// isText reports whether a file is text. It reads only the first line, since a script may end with an archive.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return !bytes.Contains(line, []byte{0})
}

// Forward passes a signal on to the command's group, unless it would suspend it. SIGKILL goes to every process.
func (c *Command) Forward(s os.Signal) {
	if s == unix.SIGKILL {
		c.abandoned.Store(true)
		c.Kill()
		return
	}
	if s == unix.SIGINT {
		c.forwardedInterrupt.Store(true)
	}
	if fatal(s) && c.exited.Load() {
		c.signalledAfterExit.Store(true)
	}
	if !suspends(s) {
		c.signalGroup(s.(syscall.Signal))
		c.wakeWatcher()
	}
}

// Terminate sends SIGTERM to every process, once. After that, no process is killed until Kill is called.
func (c *Command) Terminate() {
	if !c.terminating.Swap(true) {
		c.wakeWatcher()
	}
}

// Kill sends SIGKILL to every process, until none is left.
func (c *Command) Kill() {
	if !c.killing.Swap(true) {
		c.signalGroup(unix.SIGKILL)
		c.wakeWatcher()
	}
}

func (c *Command) wakeWatcher() {
	select {
	case c.wake <- unix.SIGCHLD:
	default:
	}
}

// signalGroup signals the command's group. It ignores the failure to signal another user's process, since only Dead
// says that the processes have ended.
func (c *Command) signalGroup(s syscall.Signal) {
	if !c.groupGone.Load() {
		_ = unix.Kill(-c.group, s)
	}
}

func exists(group int) bool { return !errors.Is(unix.Kill(-group, 0), unix.ESRCH) }
