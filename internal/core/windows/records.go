package windows

import (
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// When many windows end at once, one step handles timersPerStep of them, and the next comes after timersPause.
const (
	timersPerStep = 1024
	timersPause   = time.Millisecond
)

// The records of a node are its copies of the windows and withdrawals. They end and are forgotten by this node's clock.
//
// Their invariants are that every entry has a timer, and that a window which expires from the table without having been
// withdrawn ended no later than forgotten (O7).
type records struct {
	driver    Driver
	marks     algo.Marks
	retention int          // retention is for how many leases a record is kept after its end.
	publish   func(*entry) // publish queues an entry for the other members.

	table     table
	timers    timers.Queue
	resume    wire.Time // resume is the time before which no timer runs.
	forgotten wire.Time // forgotten is the latest end of any window that this node, or one that it has heard from, has forgotten.
}

func (rs *records) len() int { return len(rs.table.byKey) }

// window returns the latest window of a name, or nil.
func (rs *records) window(name string) *entry { return rs.table.byKey[key{name: name}] }

// withdrawal returns the record that cancels the windows of a caller, or nil.
func (rs *records) withdrawal(name string, caller uint64) *entry {
	return rs.table.byKey[key{name, caller}]
}

// stands reports whether e, which may be nil, is a window that has not been withdrawn.
func (rs *records) stands(e *entry) bool { return e != nil && rs.withdrawal(e.Name, e.Caller) == nil }

// isOpen reports whether e, which may be nil, is a window that stands and has not ended.
func (rs *records) isOpen(e *entry) bool { return rs.stands(e) && rs.driver.Now() < e.end() }

func (rs *records) allOpen() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, entries := range rs.table.buckets {
			for _, e := range entries {
				if rs.isOpen(e) && !yield(&e.Record) {
					return
				}
			}
		}
	}
}

// lastEnd returns when the last window of a name that was not withdrawn ends.
func (rs *records) lastEnd(e *entry) wire.Time {
	if !rs.stands(e) {
		return e.Prior
	}
	return max(e.end(), e.Prior)
}

// write stores a new version of a record, which no other member is known to have.
func (rs *records) write(r Record) *entry {
	e := rs.table.put(r)
	e.copies.sent = 0
	rs.driver.Changed(r.Name)
	return e
}

// replace stores a record that has nothing in common with the one before it under that key.
func (rs *records) replace(r Record, own bool) *entry {
	e := rs.write(r)
	e.own, e.learned, e.copies = own, rs.driver.Now(), copies{}
	rs.schedule(e)
	return e
}

// setFlag sets a flag of a record, and publishes the record if that changes it.
func (rs *records) setFlag(e *entry, flag Flags) {
	if r := e.Record; r.Flags&flag == 0 {
		r.Flags |= flag
		rs.publish(rs.write(r))
	}
}

// merge takes in another member's record. It returns the entry if that member has the same version, and otherwise nil.
func (rs *records) merge(r Record) *entry {
	e := rs.table.byKey[r.key()]
	switch {
	case e == nil || r.Fence > e.Fence:
		e = rs.replace(r, false)
	case r.Fence < e.Fence || r.Caller != e.Caller:
		return nil
	case !e.own:
		rs.update(e, e.merge(r))
	default:
		own := e.Record
		own.Flags |= r.Flags & Confirmed
		rs.update(e, own)
	}
	if e.Flags != r.Flags {
		return nil
	}
	return e
}

// update gives an entry a better copy of its record.
func (rs *records) update(e *entry, r Record) {
	moved := r.Start != e.Start || r.end() != e.Record.end()
	if r.Flags != e.Flags {
		rs.write(r)
	}
	if e.Record = r; moved {
		e.learned = rs.driver.Now()
		rs.schedule(e)
		rs.driver.Changed(r.Name)
	}
}

// schedule sets an entry's timer for its end or, after that, for when it is to be forgotten.
func (rs *records) schedule(e *entry) {
	rs.timers.Stop(e.timer)
	now, end := rs.driver.Now(), e.end()
	if now < end {
		e.timer = rs.timers.Start(end, func() { rs.expire(e) })
		return
	}
	if e.own { // A call may be granted long after its window, and the record must outlast the round trip.
		end = now
	}
	retention := time.Duration(rs.retention) * rs.driver.Lease()
	e.timer = rs.timers.Start(max(end+retention, now+1), func() { rs.forget(e) })
}

func (rs *records) expire(e *entry) {
	if e.own {
		rs.setFlag(e, Ended)
	}
	rs.schedule(e)
	rs.driver.Changed(e.Name)
}

func (rs *records) forget(e *entry) {
	rs.marks.Hit("windows: a record is forgotten")
	if e.Flags&Withdrawn == 0 {
		rs.noteForgotten(rs.lastEnd(e))
	}
	rs.table.remove(e)
	rs.driver.Changed(e.Name)
}

// noteForgotten records that a window with the given end has been forgotten, here or on another member.
func (rs *records) noteForgotten(end wire.Time) { rs.forgotten = max(rs.forgotten, end) }

func (rs *records) deadline() wire.Time { return max(rs.timers.Next(), rs.resume) }

// advance ends and forgets the records whose time has come.
func (rs *records) advance() {
	if now := rs.driver.Now(); now >= rs.resume && rs.timers.FireSome(now, timersPerStep) {
		rs.resume = now + timersPause
	}
}
