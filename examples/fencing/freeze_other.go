//go:build !unix

package main

import (
	"errors"
	"os"
)

var errNoSignals = errors.New("this system cannot freeze a process with a signal: run the example on Linux or macOS")

func freeze(*os.Process) error { return errNoSignals }
func thaw(*os.Process) error   { return errNoSignals }
