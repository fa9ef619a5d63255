package windows

import (
	"cmp"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// MaxRecords is how many records a node may have before it opens no window of a further name.
	MaxRecords = 250_000
	// RetentionLeases is for how many leases a record is kept after its end, for the calls that are answered late.
	RetentionLeases = 15

	defaultInFlight = 2048

	// When many windows end at once, one step handles timersPerStep of them, and the next comes after timersPause.
	timersPerStep = 1024
	timersPause   = time.Millisecond
)

// A Driver connects a Store to its node. It is called from inside the Store, which it must not call.
type Driver interface {
	Now() wire.Time
	Lease() time.Duration
	Send(to int, m wire.NodeMessage)
	// Changed says that the answers about a name may have changed.
	Changed(name string)
}

// Limits are for a simulator to shrink. A zero field stands for the default.
type Limits struct {
	Records   int // Records defaults to MaxRecords.
	Retention int // Retention is in leases, and defaults to RetentionLeases.
	InFlight  int // InFlight is how many short records may be on their way to one member, besides those of O2.
}

// A Store is one node's records, and its part in keeping the other members' up to date.
type Store struct {
	driver Driver
	limits Limits
	marks  algo.Marks

	table     table
	timers    timers.Queue
	resume    wire.Time // resume is the time before which no timer runs.
	forgotten wire.Time // forgotten is the latest end of any window that this node, or one that it has heard from, has forgotten.

	group    group
	handover handover
}

// New returns an empty Store that is in no view.
func New(driver Driver, limits Limits, marks algo.Marks) *Store {
	limits.Records = cmp.Or(limits.Records, MaxRecords)
	limits.Retention = cmp.Or(limits.Retention, RetentionLeases)
	limits.InFlight = cmp.Or(limits.InFlight, defaultInFlight)
	return &Store{driver: driver, limits: limits, marks: marks, forgotten: longAgo, handover: handover{deadline: wire.Never}}
}

// Check returns an invariant that the Store breaks, or nil. It changes nothing.
func (s *Store) Check() error { return cmp.Or(s.table.check(), s.group.check()) }

// Len returns how many records there are.
func (s *Store) Len() int { return len(s.table.byKey) }

// Find returns the latest window of a name, even if that has ended or been withdrawn.
func (s *Store) Find(name string) (Record, bool) {
	if e := s.window(name); e != nil {
		return e.Record, true
	}
	return Record{}, false
}

// Reserved reports whether a name has an open window.
func (s *Store) Reserved(name string) bool { return s.Len() > 0 && s.isOpen(s.window(name)) }

// AllOpen yields the open windows.
func (s *Store) AllOpen() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, entries := range s.table.buckets {
			for _, e := range entries {
				if s.isOpen(e) && !yield(&e.Record) {
					return
				}
			}
		}
	}
}

func (s *Store) window(name string) *entry { return s.table.byKey[key{name: name}] }

// withdrawal returns the record that cancels a window, or nil. A withdrawal cancels itself.
func (s *Store) withdrawal(e *entry) *entry { return s.table.byKey[key{e.Name, e.Caller}] }

func (s *Store) isOpen(e *entry) bool {
	return e != nil && s.driver.Now() < e.end() && s.withdrawal(e) == nil
}

// write stores a new version of a record, which no other member is known to have.
func (s *Store) write(r Record) *entry {
	e := s.table.put(r)
	s.current(e).told = 0
	s.driver.Changed(r.Name)
	return e
}

// replace stores a record that has nothing in common with the one before it under that key.
func (s *Store) replace(r Record, own bool) *entry {
	e := s.write(r)
	e.own, e.learned, e.stored = own, s.driver.Now(), 0
	s.schedule(e)
	return e
}

// raise sets a flag of a record, and tells the other members.
func (s *Store) raise(e *entry, flag Flags) {
	if r := e.Record; r.Flags&flag == 0 {
		r.Flags |= flag
		s.broadcast(s.write(r), false)
	}
}

// learn merges in another member's record.
func (s *Store) learn(from int, r Record) {
	e := s.table.byKey[r.key()]
	switch {
	case e == nil || r.Fence > e.Fence:
		e = s.replace(r, false)
	case r.Fence < e.Fence || r.Caller != e.Caller:
		return
	case !e.own:
		s.update(e, e.merge(r))
	default:
		own := e.Record
		own.Flags |= r.Flags & Confirmed
		s.update(e, own)
	}
	if e.Flags == r.Flags {
		e.told = s.current(e).told.With(from)
	}
}

// update gives an entry a better copy of its record.
func (s *Store) update(e *entry, r Record) {
	moved := r.Start != e.Start || r.end() != e.Record.end()
	if r.Flags != e.Flags {
		s.write(r)
	}
	if e.Record = r; moved {
		e.learned = s.driver.Now()
		s.schedule(e)
		s.driver.Changed(r.Name)
	}
}

// schedule sets an entry's timer for its end or, after that, for when it is to be forgotten.
func (s *Store) schedule(e *entry) {
	s.timers.Stop(e.timer)
	now, end := s.driver.Now(), e.end()
	if now < end {
		e.timer = s.timers.Start(end, func() { s.expire(e) })
		return
	}
	if e.own { // A call may be granted long after its window, and the record must outlast the round trip.
		end = now
	}
	retention := time.Duration(s.limits.Retention) * s.driver.Lease()
	e.timer = s.timers.Start(max(end+retention, now+1), func() { s.forget(e) })
}

func (s *Store) expire(e *entry) {
	if e.own {
		s.raise(e, Ended)
	}
	s.schedule(e)
	s.driver.Changed(e.Name)
}

func (s *Store) forget(e *entry) {
	s.marks.Hit("windows: a record is forgotten")
	if e.Flags&Withdrawn == 0 {
		s.forgotten = max(s.forgotten, s.lastEnd(e))
	}
	s.table.remove(e)
	s.driver.Changed(e.Name)
}

// lastEnd returns when the last window of a name that was not withdrawn ends.
func (s *Store) lastEnd(e *entry) wire.Time {
	if s.withdrawal(e) != nil {
		return e.Prior
	}
	return max(e.end(), e.Prior)
}

// Deadline returns when Advance next has work.
func (s *Store) Deadline() wire.Time { return min(max(s.timers.Next(), s.resume), s.handover.deadline) }

// Advance ends and forgets the records whose time has come.
func (s *Store) Advance() {
	now := s.driver.Now()
	if now >= s.resume && s.timers.FireSome(now, timersPerStep) {
		s.resume = now + timersPause
	}
	s.reviewHandover()
}
