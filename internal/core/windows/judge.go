package windows

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Call is one call of Once. It may be made on several members in turn.
type Call struct {
	Name     string
	Caller   uint64
	Earliest wire.Time // The call was made between these two times.
	Latest   wire.Time
	Length   time.Duration
}

// A Verdict is what the records say of a call.
type Verdict uint8

// The verdicts.
const (
	Free     Verdict = iota // The call may have a window.
	Taken                   // The call was made within a window that is confirmed.
	Proposed                // The call was made within a window whose caller may have taken it, or may yet give up.
	Revoked                 // The call's own window has been withdrawn.
	TooOld                  // The call may have been made within a window of which no record is left.
	Full                    // The table has no capacity for the call's window.
)

// A judge decides calls from the records, and writes the records that follow from its decisions. It knows nothing of views.
//
// Its invariant is that a call is not Free if it may have been made before the end of another caller's window that stands.
type judge struct {
	driver   Driver
	marks    algo.Marks
	records  *records
	capacity int // capacity is how many records there may be before no further name gets one.
}

func (j *judge) verdict(c Call) Verdict {
	rs := j.records
	if rs.withdrawal(c.Name, c.Caller) != nil {
		return Revoked
	}
	e := rs.window(c.Name)
	stands := rs.stands(e)
	switch {
	case stands && e.Caller != c.Caller && e.covers(c.Earliest):
		if e.Flags&Confirmed == 0 {
			return Proposed
		}
		return Taken
	case j.mayPrecede(c.Earliest, rs.forgotten):
		// The call's own window is no exception, even if confirmed. Most members may have missed it, and granted another.
		return TooOld
	case e != nil && !stands && j.mayPrecede(c.Earliest, e.Prior):
		return TooOld
	case !stands && j.full():
		return Full
	}
	return Free
}

// mayPrecede reports whether t may be earlier than an end whose age other clocks have measured.
func (j *judge) mayPrecede(t, end wire.Time) bool { return t < end+drift(j.driver.Now()-t) }

func (j *judge) owns(c Call) bool {
	e := j.records.window(c.Name)
	return j.records.isOpen(e) && e.Caller == c.Caller
}

func (j *judge) full() bool { return j.records.len() >= j.capacity }

// open writes the window of a call whose final verdict is Free.
func (j *judge) open(c Call, fence int64, owner Owner) *entry {
	rs, now := j.records, j.driver.Now()
	r := Record{Name: c.Name, Caller: c.Caller, Fence: fence, Start: c.Latest, Length: c.Length, Prior: longAgo, Owner: owner}
	switch last := rs.window(c.Name); {
	case last == nil:
	case last.Caller == c.Caller:
		j.marks.Hit("windows: a caller gets its own window again")
		r.Flags, r.Prior = last.Flags&Confirmed, last.Prior
		r.Start = min(r.Start, last.end()-r.Length+drift(now-last.end()))
	default:
		r.Prior = rs.lastEnd(last)
	}
	r.Prior = max(r.Prior, rs.forgotten) // The new record may replace a window that only this node has forgotten (O7).
	if r.Start+r.Length <= now {
		r.Flags |= Ended
	}
	return rs.replace(r, true)
}

func (j *judge) confirm(name string, caller uint64) {
	if e := j.records.window(name); e != nil && e.Caller == caller {
		j.records.setFlag(e, Confirmed)
	}
}

func (j *judge) confirmProposed(name string) { j.records.setFlag(j.records.window(name), Confirmed) }

func (j *judge) withdraw(name string, caller uint64, length time.Duration) {
	rs := j.records
	e := rs.window(name)
	known := e != nil && e.Caller == caller
	if rs.withdrawal(name, caller) != nil || !known && j.full() {
		return
	}
	j.marks.Hit("windows: a window is withdrawn")
	r := Record{Name: name, Caller: caller, Flags: Withdrawn, Start: j.driver.Now(), Length: length, Prior: longAgo}
	rs.publish(rs.replace(r, false))
}
