package shares

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// tries has one caller's tries that have not ended, by part. A part never has two.
type tries map[int]try

// A try is a wait for the lock of a part, and then one call of its function.
type try struct {
	stage stage
	began wire.Time
}

type stage uint8

const (
	wanted   stage = iota
	stopping       // It has been cancelled.
	stuck          // Its hold has ended, and its function has not returned.
)

// stopAllBut stops the wanted tries whose parts are not in keep, and returns those parts.
func (ts tries) stopAllBut(keep set) (stop []int) {
	for part, t := range ts {
		if t.stage == wanted && !keep.has(part) {
			ts[part] = try{stopping, t.began}
			stop = append(stop, part)
		}
	}
	slices.Sort(stop)
	return stop
}

// stuck returns the parts of the stuck tries, in no order.
func (ts tries) stuck() (parts []int) {
	for part, t := range ts {
		if t.stage == stuck {
			parts = append(parts, part)
		}
	}
	return parts
}
