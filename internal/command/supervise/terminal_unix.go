//go:build unix

package supervise

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// groupsVariable lists the process groups of the enclosing supervisors. They cannot see that this supervisor's command
// needs the terminal, so this supervisor takes it from them.
const groupsVariable = "PEERLOCK_GROUPS"

// A terminalLoan records that the command's group has been given the terminal. Only that group then gets Ctrl-C. To
// detect a Ctrl-C, this process keeps a sentinel in the group, which is a shell that only waits for its input to end.
type terminalLoan struct {
	group         int
	previousOwner int      // previousOwner is the group that had the terminal.
	sentinel      int      // sentinel is the sentinel's process id, or zero if it did not start.
	input         *os.File // input is the sentinel's input. Closing it ends the sentinel.
	ctrlC         bool     // ctrlC says that the sentinel died of SIGINT.
}

func newLoan(group int) *terminalLoan {
	l := &terminalLoan{group: group, previousOwner: terminalOwner()}
	if r, w, err := os.Pipe(); err == nil {
		defer r.Close()
		l.input = w
		l.sentinel, _ = syscall.ForkExec(shell, []string{"sh", "-c", "trap '' HUP QUIT USR1 USR2 ALRM TSTP TTIN TTOU; read line"},
			&syscall.ProcAttr{Files: []uintptr{r.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true, Pgid: group}})
	}
	return l
}

// end takes the terminal back, from the group or from a descendant that died with it.
func (l *terminalLoan) end() {
	if owner := terminalOwner(); owner == l.group || owner > 0 && !exists(owner) {
		giveTerminal(l.previousOwner)
	}
}

// ownGroup is the process group in which this process was started. A guardian leaves it, but its parent stays.
var ownGroup, _ = unix.Getpgid(0)

// ownGroups returns the groups that are one job with this process, as its user sees it.
func ownGroups() []string {
	return append(strings.Fields(os.Getenv(groupsVariable)), fmt.Sprint(ownGroup))
}

func withOwnGroups(env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, groupsVariable+"=") })
	return append(env, groupsVariable+"="+strings.Join(ownGroups(), " "))
}

func inForeground() bool { return slices.Contains(ownGroups(), fmt.Sprint(terminalOwner())) }

// terminalOwner returns the process group in the foreground, or -1 if there is no terminal.
func terminalOwner() int {
	owner := -1
	withTerminal(func(tty int) {
		if group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP); err == nil {
			owner = group
		}
	})
	return owner
}

func giveTerminal(group int) {
	withTerminal(func(tty int) { _ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, group) })
}

func withTerminal(use func(tty int)) {
	if tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
		defer unix.Close(tty)
		use(tty)
	}
}
