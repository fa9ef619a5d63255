//go:build !unix

package main

import (
	"errors"
	"os"
)

// errNoGroups makes run refuse before it takes a lock, so the rest of this file is only there to compile.
var errNoGroups = errors.New("run needs the process groups of Unix to stop a command in time; use the Go library on this system")

type group struct{ exited chan int }

func catchSignals() <-chan os.Signal                        { return nil }
func endsWait(os.Signal) bool                               { return true }
func startGroup(string, []string, []string) (*group, error) { return nil, errNoGroups }
func (*group) forward(os.Signal)                            {}
func (*group) terminate()                                   {}
func (*group) kill()                                        {}
func (*group) dead() bool                                   { return false }
func (*group) returnTerminal()                              {}
