//go:build unix && !linux

package main

import "syscall"

// adopt has nothing to do here: init reaps orphans, and a child cannot ask to die with its parent.
func adopt(*syscall.SysProcAttr) error { return nil }
