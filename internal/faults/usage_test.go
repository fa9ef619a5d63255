//go:build linux || darwin

package faults

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Usage is what a process has that could leak.
type Usage struct{ HeapKiB, Goroutines, Files int }

func (u Usage) String() string {
	return fmt.Sprintf("%d KiB of heap, %d goroutines, %d file descriptors", u.HeapKiB, u.Goroutines, u.Files)
}

// flatSince allows for caches that fill, and for a gossip exchange or two in progress.
func (u Usage) flatSince(start Usage) bool {
	return u.HeapKiB <= start.HeapKiB+1024 && u.Goroutines <= start.Goroutines+10 && u.Files <= start.Files+2
}

func (u Usage) least(v Usage) Usage {
	return Usage{min(u.HeapKiB, v.HeapKiB), min(u.Goroutines, v.Goroutines), min(u.Files, v.Files)}
}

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

func TestALeakOfAnyKindIsNotFlat(t *testing.T) {
	start := Usage{2000, 50, 20}
	assert.True(t, Usage{2100, 52, 19}.flatSince(start))
	assert.False(t, Usage{4000, 50, 20}.flatSince(start))
	assert.False(t, Usage{2000, 70, 20}.flatSince(start))
	assert.False(t, Usage{2000, 50, 25}.flatSince(start))
}
