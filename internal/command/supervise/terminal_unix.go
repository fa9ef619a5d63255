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

// groupsVariable lists the process groups of the supervisors further out. They cannot see that this
// one's command wants the terminal, so this one takes it from them.
const groupsVariable = "PEERLOCK_GROUPS"

// A loan is the terminal in the hands of the command's group, which alone then gets Ctrl-C. To
// learn of that, this process keeps a witness in the group: a shell that only waits for its input to end.
type loan struct {
	group   int
	lender  int      // The group that had the terminal.
	witness int      // Its process id, or zero if it did not start.
	input   *os.File // Closing it dismisses the witness.
	ctrlC   bool     // The witness died of SIGINT.
}

func newLoan(group int) *loan {
	l := &loan{group: group, lender: terminalOwner()}
	if r, w, err := os.Pipe(); err == nil {
		defer r.Close()
		l.input = w
		l.witness, _ = syscall.ForkExec(shell, []string{"sh", "-c", "trap '' HUP QUIT USR1 USR2 ALRM TSTP TTIN TTOU; read line"},
			&syscall.ProcAttr{Files: []uintptr{r.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true, Pgid: group}})
	}
	return l
}

// end takes the terminal back, from the group or from a descendant that died with it.
func (l *loan) end() {
	if owner := terminalOwner(); owner == l.group || owner > 0 && !exists(owner) {
		giveTerminal(l.lender)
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
