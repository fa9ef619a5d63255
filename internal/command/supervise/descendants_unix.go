//go:build unix && !linux

package supervise

import "syscall"

// A family has nothing to do here: init takes the orphans, so only the command's group is known.
type family struct{}

func dieWithParent(*syscall.SysProcAttr) {}

func rename(string) {}

func (*family) adopt(bool) error { return nil }

func (*family) list() []process { return nil }

func readsPipe(int) bool { return false }
