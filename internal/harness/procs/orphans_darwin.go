package procs

import "syscall"

// dieWithParent ends a frozen worker when the test dies: a stopped group that is orphaned gets SIGHUP.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
