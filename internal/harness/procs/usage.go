//go:build linux || darwin

package procs

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

// Usage is what a process has that could leak.
type Usage struct {
	HeapKiB, Goroutines, Files int
	Events                     int // Events counts the events of the node's history, which grows by design up to its limit.
}

// eventBytes is the heap that an event of the history may take. A record takes about 350 bytes, and most make two events.
const eventBytes = 200

func (u Usage) String() string {
	return fmt.Sprintf("%d KiB of heap, %d goroutines, %d file descriptors, %d events", u.HeapKiB, u.Goroutines, u.Files, u.Events)
}

// FlatSince reports whether u shows no leak since start. It allows for the history, for caches, and for gossip exchanges in progress.
func (u Usage) FlatSince(start Usage) bool {
	historyKiB := (u.Events - start.Events) * eventBytes / 1024
	return u.HeapKiB-historyKiB <= start.HeapKiB+1024 && u.Goroutines <= start.Goroutines+10 && u.Files <= start.Files+2
}

// Least returns the lesser of each figure.
func (u Usage) Least(v Usage) Usage {
	return Usage{min(u.HeapKiB, v.HeapKiB), min(u.Goroutines, v.Goroutines), min(u.Files, v.Files), min(u.Events, v.Events)}
}

// Usage collects the garbage, and measures what is left.
func (w *Worker) Usage(_ None, u *Usage) error {
	events, _ := w.node.History(context.Background(), "", time.Time{}) // With an error, it still returns the node's own copy.
	count := len(events)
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
	*u = Usage{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(files), count}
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
