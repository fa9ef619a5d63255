package history

import (
	"slices"
	"sync"
	"time"
)

// A Recorder makes a history of the holds in one process, where they can be asked directly. A hold
// never comes back to life, so it is enough to ask the earlier holds of a name at each grant.
//
// Its times only count events, since virtual time stands still while a lock changes hands. The
// zero value is ready, and safe for concurrent use.
type Recorder struct {
	mu    sync.Mutex
	now   time.Duration
	holds []Hold
	taken int // How many of them belong to earlier histories.
	open  map[subject][]openHold
}

type openHold struct {
	index int // In holds.
	valid func() bool
}

// Grant records a hold that has just begun, and fills in its times. Later grants call valid, until
// it returns false. Where a hold cannot be asked for a while, call extend if it proves to be valid.
func (r *Recorder) Grant(h Hold, valid func() bool) (extend func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[subject][]openHold{}
	}
	r.now++
	h.From, h.Until = r.now, r.now
	open := slices.DeleteFunc(r.open[h.subject()], func(o openHold) bool { return !o.valid() })
	for _, o := range open {
		r.extend(o.index)
	}
	index := len(r.holds)
	r.holds, r.open[h.subject()] = append(r.holds, h), append(open, openHold{index, valid})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.extend(index)
	}
}

func (r *Recorder) extend(index int) {
	r.now++
	r.holds[index].Until = r.now
}

// Take returns the history so far, and begins another.
func (r *Recorder) Take() []Hold {
	r.mu.Lock()
	defer r.mu.Unlock()
	holds := slices.Clone(r.holds[r.taken:])
	r.taken, r.open = len(r.holds), nil
	return holds
}
