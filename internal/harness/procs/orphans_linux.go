package procs

import "syscall"

// dieWithParent ends a process when the test dies. A frozen worker cannot see that its input has closed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
