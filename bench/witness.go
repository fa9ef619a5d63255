//go:build unix

package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// A witness is memory that all client processes share, to check exclusion. It has a cell for each name that a workload
// uses more than once. A holder marks the cell while it holds the name.
type witness struct {
	cells [zipfNames]cell

	// begun and over make all processes count over the same period. A process that had a cached name to itself for a
	// millisecond longer than the others would gain thousands of grants.
	begun, over atomic.Bool
}

// A cell fills one cache line. Only the lock under test guards its non-atomic fields.
type cell struct {
	inside atomic.Int64
	last   int64 // The process that came last, from 1.
	fence  int64
	visits int64
	_      [32]byte
}

// openWitness maps the file at path, which it creates if need be.
func openWitness(path string) (*witness, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const size = int(unsafe.Sizeof(witness{}))
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*witness)(unsafe.Pointer(&memory[0])), nil
}

// enter checks that the cell is unmarked and that the fence, if there is one, has risen. It reports whether the
// previous holder was another process.
func (r *cell) enter(process int, fence int64) (handoff bool, err error) {
	id := int64(process) + 1
	if other := r.inside.Swap(id); other != 0 {
		return false, fmt.Errorf("exclusion failed: process %d entered while process %d was inside", process, other-1)
	}
	if fence != 0 && fence <= r.fence {
		return false, fmt.Errorf("fencing failed: %d came after %d", fence, r.fence)
	}
	handoff = r.last != 0 && r.last != id
	r.last, r.fence = id, fence
	r.visits++
	return handoff, nil
}

func (r *cell) leave() { r.inside.Store(0) }

// reset prepares for another job, and returns the total of the cells' counters.
func (w *witness) reset() (visits int64) {
	for i := range w.cells {
		visits += w.cells[i].visits
	}
	*w = witness{}
	return visits
}
