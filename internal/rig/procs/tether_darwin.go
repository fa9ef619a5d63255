package procs

import "syscall"

// tethered ends a frozen worker when the test dies: a stopped group that is orphaned gets SIGHUP.
func tethered() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
