//go:build !unix

package main

import (
	"errors"
	"os"
)

func setFrozen(*os.Process, bool) error {
	return errors.New("this system cannot freeze a process with a signal: cut the node off instead")
}
