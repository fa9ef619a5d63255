package procs

import "syscall"

// tethered ends a process when the test dies. A frozen worker cannot see that its input has closed.
func tethered() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
