package history

import (
	"slices"
	"sync"
	"time"
)

// A Recorder makes a history of the holds in one process, where it can check each hold directly. A hold that has ended
// never becomes valid again, so it is enough to check the earlier holds of a name at each grant.
//
// Its times only count events, because virtual time stands still while a lock changes hands. The zero value is ready to
// use, and is safe for concurrent use.
type Recorder struct {
	mu    sync.Mutex
	now   time.Duration
	holds []Hold
	taken int // taken is how many of the holds belong to earlier histories.
	open  map[subject][]openHold
}

type openHold struct {
	index int // index is the hold's position in Recorder.holds.
	valid func() bool
}

// Grant records a hold that has just begun, and fills in its times. Each later grant calls valid, until that returns
// false. If a hold cannot be checked for a while, call extend once it proves to have been valid.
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
