//go:build unix && !linux

package supervise

import "syscall"

// descendants finds nothing on this system. Init becomes the parent of orphans, so only the command's group is known.
type descendants struct{}

func dieWithParent(*syscall.SysProcAttr) {}

func rename(string) {}

func (*descendants) becomeSubreaper(bool) error { return nil }

func (*descendants) list() []process { return nil }

func readsPipe(int) bool { return false }
