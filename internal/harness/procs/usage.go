//go:build linux || darwin

package procs

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// Usage is what a process has that could leak.
type Usage struct{ HeapKiB, Goroutines, Files int }

func (u Usage) String() string {
	return fmt.Sprintf("%d KiB of heap, %d goroutines, %d file descriptors", u.HeapKiB, u.Goroutines, u.Files)
}

// FlatSince reports whether u shows no leak since start. It allows for caches, and for gossip exchanges in progress.
func (u Usage) FlatSince(start Usage) bool {
	return u.HeapKiB <= start.HeapKiB+1024 && u.Goroutines <= start.Goroutines+10 && u.Files <= start.Files+2
}

// Least returns the lesser of each figure.
func (u Usage) Least(v Usage) Usage {
	return Usage{min(u.HeapKiB, v.HeapKiB), min(u.Goroutines, v.Goroutines), min(u.Files, v.Files)}
}

// Usage collects the garbage, and measures what is left.
func (*Worker) Usage(_ None, u *Usage) error {
	runtime.GC()
	runtime.GC() // A second collection empties every sync.Pool.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Readdirnames(0)
	*u = Usage{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(files)}
	return err
}

// LimitFiles sets how many file descriptors the process may have, and returns the limit before. It closes none.
func (*Worker) LimitFiles(most uint64, before *uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	*before, limit.Cur = limit.Cur, most
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}
