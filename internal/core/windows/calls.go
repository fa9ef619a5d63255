package windows

import (
	"time"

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

// Judge returns the verdict on a call. It is final only if the Store is Ready and the node has the lock of the name.
func (s *Store) Judge(c Call) Verdict {
	if s.table.byKey[key{c.Name, c.Caller}] != nil {
		return Revoked
	}
	e := s.window(c.Name)
	stands := e != nil && s.withdrawal(e) == nil
	switch {
	case stands && e.Caller != c.Caller && e.covers(c.Earliest):
		if e.Flags&Confirmed == 0 {
			return Proposed
		}
		return Taken
	case stands && e.Caller == c.Caller && e.Flags&Confirmed != 0 && s.isOpen(e):
		return Free // However old the call is, nobody else can have been granted a window since.
	case s.mayPrecede(c.Earliest, s.forgotten):
		return TooOld
	case e != nil && !stands && s.mayPrecede(c.Earliest, e.Prior):
		return TooOld
	case !stands && s.Len() >= s.limits.Records:
		return Full
	}
	return Free
}

// mayPrecede reports whether t may be earlier than an end whose age other clocks have measured.
func (s *Store) mayPrecede(t, end wire.Time) bool { return t < end+drift(s.driver.Now()-t) }

// Owns reports whether the open window of a name is that of the call.
func (s *Store) Owns(c Call) bool {
	e := s.window(c.Name)
	return s.isOpen(e) && e.Caller == c.Caller
}

// Open records the window of a call whose final verdict is Free. The caller keeps the lock until it is Committed.
func (s *Store) Open(c Call, fence int64, owner Owner) {
	r := Record{Name: c.Name, Caller: c.Caller, Fence: fence, Start: c.Latest, Length: c.Length, Prior: longAgo, Owner: owner}
	switch last := s.window(c.Name); {
	case last == nil:
	case last.Caller == c.Caller:
		s.marks.Hit("windows: a caller gets its own window again")
		r.Flags, r.Prior = last.Flags&Confirmed, last.Prior
		r.Start = min(r.Start, last.end()-r.Length+drift(s.driver.Now()-last.end()))
	default:
		r.Prior = s.lastEnd(last)
	}
	if r.Start+r.Length <= s.driver.Now() {
		r.Flags |= Ended
	}
	e := s.replace(r, true)
	e.stored = e.stored.With(s.group.self)
	s.broadcast(e, true)
}

// Committed reports whether most of the view has stored the window with that fence (O1). Once that window has been
// replaced, withdrawn or forgotten, it is not current, and its call must be judged again.
func (s *Store) Committed(name string, fence int64) (committed, current bool) {
	e := s.window(name)
	if e == nil || e.Fence != fence || s.withdrawal(e) != nil {
		return false, false
	}
	return 2*s.current(e).stored.Len() > len(s.group.peers), true
}

// Confirm records that a caller has taken its grant. Its rivals can then be refused without taking the lock.
func (s *Store) Confirm(name string, caller uint64) {
	if e := s.window(name); e != nil && e.Caller == caller {
		s.raise(e, Confirmed)
	}
}

// Presume records that a call was refused on the final verdict Proposed. The window's caller has let go of the lock
// without a word, so it may be running its job. A window that is older than a forgotten end stays unconfirmed,
// because it may have been out of sight while another was granted.
func (s *Store) Presume(name string) {
	if e := s.window(name); !s.mayPrecede(e.Start, s.forgotten) {
		s.raise(e, Confirmed)
	}
}

// Withdraw cancels the window of a caller, even one that has yet to be opened or to get here (O5).
func (s *Store) Withdraw(name string, caller uint64, length time.Duration) {
	e := s.window(name)
	known := e != nil && e.Caller == caller
	if s.table.byKey[key{name, caller}] != nil || !known && s.Len() >= s.limits.Records {
		return
	}
	s.marks.Hit("windows: a window is withdrawn")
	r := Record{Name: name, Caller: caller, Flags: Withdrawn, Start: s.driver.Now(), Length: length, Prior: longAgo}
	s.broadcast(s.replace(r, false), false)
}
