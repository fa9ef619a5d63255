package main

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// adopt makes the command die with this process, and makes this process the parent of its orphans:
// a container's first process may never reap them.
func adopt(attr *syscall.SysProcAttr) error {
	attr.Pdeathsig = unix.SIGKILL
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}
