//go:build unix

package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// A witness is memory that all client processes share. It has a room for each name that a workload
// uses more than once, and a holder steps inside.
type witness struct {
	rooms [zipfNames]room

	// All count over the same span. A process that had a cached name to itself for a millisecond more
	// than the others would gain thousands of grants.
	begun, over atomic.Bool
}

// A room fills one cache line. Only the lock under test guards its plain fields.
type room struct {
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

// enter checks that the room is empty and that the fence, if there is one, has risen. It reports
// whether the lock came from another process.
func (r *room) enter(process int, fence int64) (handoff bool, err error) {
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

func (r *room) leave() { r.inside.Store(0) }

// reset gets ready for another job, and returns the total of the rooms' counters.
func (w *witness) reset() (visits int64) {
	for i := range w.rooms {
		visits += w.rooms[i].visits
	}
	*w = witness{}
	return visits
}
