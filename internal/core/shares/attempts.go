package shares

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// attempts maps each part to the attempt that one caller has in progress for it. A part has one attempt at most.
type attempts map[int]attempt

// An attempt is a wait for the lock of a part, and then one call of its function.
type attempt struct {
	state state
	began wire.Time
}

type state uint8

const (
	live     state = iota // A live attempt waits for its lock, or runs its function.
	stopping              // A stopping attempt has been cancelled.
	hung                  // A hung attempt has lost its hold, and its function has not returned.
)

// stopAllBut marks as stopping each live attempt whose part is not in keep. It returns the parts of those attempts.
func (ts attempts) stopAllBut(keep set) (stop []int) {
	for part, t := range ts {
		if t.state == live && !keep.has(part) {
			ts[part] = attempt{stopping, t.began}
			stop = append(stop, part)
		}
	}
	slices.Sort(stop)
	return stop
}

// hung returns the parts of the hung attempts, in no order.
func (ts attempts) hung() (parts []int) {
	for part, t := range ts {
		if t.state == hung {
			parts = append(parts, part)
		}
	}
	return parts
}
