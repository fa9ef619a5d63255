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

// FlatSince allows for caches that fill, and for a gossip exchange or two in progress.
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
	runtime.GC() // The second empties the sync.Pools.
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

// LimitFiles sets how many file descriptors the process may have, and returns the limit before. Those that are open stay so.
func (*Worker) LimitFiles(most uint64, before *uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	*before, limit.Cur = limit.Cur, most
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// Strain is what a process went through.
type Strain struct {
	CPU       time.Duration
	RoundTrip time.Duration // The slowest heartbeat seen.
	Remaining time.Duration // The least that was left of the lease.
	Lateness  time.Duration // The most that a sleeping goroutine overslept.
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

// Endure sleeps in short steps, to measure how badly the process is scheduled.
func (w *Worker) Endure(length time.Duration, strain *Strain) error {
	strain.Remaining = time.Hour
	for end := Now() + length; Now() < end; {
		before := Now()
		time.Sleep(glance)
		strain.Lateness = max(strain.Lateness, Now()-before-glance)
		status := w.node.Status()
		strain.Remaining = min(strain.Remaining, status.Remaining)
		for _, peer := range status.Peers {
			strain.RoundTrip = max(strain.RoundTrip, peer.RoundTrip)
		}
	}
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	strain.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	return err
}
