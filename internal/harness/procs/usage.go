//go:build linux || darwin

package procs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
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

// Delays says how a busy process was scheduled.
type Delays struct {
	CPU       time.Duration
	RoundTrip time.Duration // RoundTrip is that of the slowest heartbeat.
	Remaining time.Duration // Remaining is the least that was left of the lease.
	Lateness  time.Duration // Lateness is the most by which a sleep ended late.
}

// Burn starts goroutines that compute and allocate, and never block.
func (*Worker) Burn(perCore int, _ *None) error {
	for range perCore * runtime.NumCPU() {
		go func() {
			var garbage [64][]byte
			for i := 0; ; i = (i + 1) % len(garbage) {
				sum := sha256.Sum256(garbage[i])
				garbage[i] = append(make([]byte, 16<<10), sum[:]...)
			}
		}()
	}
	return nil
}

// MeasureDelays sleeps in short steps, to measure how badly the process is scheduled.
func (w *Worker) MeasureDelays(length time.Duration, delays *Delays) error {
	delays.Remaining = time.Hour
	for end := Now() + length; Now() < end; {
		before := Now()
		time.Sleep(checkPeriod)
		delays.Lateness = max(delays.Lateness, Now()-before-checkPeriod)
		status := w.node.Status()
		delays.Remaining = min(delays.Remaining, status.Remaining)
		for _, peer := range status.Peers {
			delays.RoundTrip = max(delays.RoundTrip, peer.RoundTrip)
		}
	}
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	delays.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	return err
}
