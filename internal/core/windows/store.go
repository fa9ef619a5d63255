package windows

import (
	"cmp"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// MaxRecords is how many records a node may have before it opens no window of a further name.
	MaxRecords = 250_000
	// RetentionLeases is for how many leases a record is kept after its end, for the calls that are answered late.
	RetentionLeases = 15

	defaultInFlight = 2048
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

// A Store is one node's records, and its part in keeping the other members' up to date. It has no state
// besides that of its parts, which the package's documentation lists.
type Store struct {
	records    records
	judge      judge
	replicator replicator
	departure  departure
}

// New returns an empty Store that is in no view.
func New(driver Driver, limits Limits, marks algo.Marks) *Store {
	s := new(Store)
	s.records = records{
		driver: driver, marks: marks, retention: cmp.Or(limits.Retention, RetentionLeases),
		publish: s.replicator.publish, forgotten: longAgo,
	}
	s.judge = judge{driver: driver, marks: marks, records: &s.records, capacity: cmp.Or(limits.Records, MaxRecords)}
	s.replicator = replicator{
		driver: driver, records: &s.records, departure: &s.departure, inFlight: cmp.Or(limits.InFlight, defaultInFlight),
	}
	s.departure = departure{driver: driver, records: &s.records, deadline: wire.Never}
	return s
}

// Check returns an invariant that the Store breaks, or nil. It changes nothing.
func (s *Store) Check() error { return cmp.Or(s.records.table.check(), s.replicator.check()) }

// Len returns how many records there are.
func (s *Store) Len() int { return s.records.len() }

// Find returns the latest window of a name, even if that has ended or been withdrawn.
func (s *Store) Find(name string) (Record, bool) {
	if e := s.records.window(name); e != nil {
		return e.Record, true
	}
	return Record{}, false
}

// Reserved reports whether a name has an open window.
func (s *Store) Reserved(name string) bool {
	return s.Len() > 0 && s.records.isOpen(s.records.window(name))
}

// AllOpen yields the open windows.
func (s *Store) AllOpen() iter.Seq[*Record] { return s.records.allOpen() }

// Ready reports whether this node has the records of earlier views, and may open windows.
func (s *Store) Ready() bool { return s.replicator.readiness.ready && !s.departure.begun }

// Judge returns the verdict on a call. It is final only if the Store is Ready and the node has the lock of the name.
func (s *Store) Judge(c Call) Verdict { return s.judge.verdict(c) }

// Owns reports whether the open window of a name is that of the call.
func (s *Store) Owns(c Call) bool { return s.judge.owns(c) }

// Open records the window of a call whose final verdict is Free. The caller keeps the lock until it is Committed.
func (s *Store) Open(c Call, fence int64, owner Owner) {
	s.replicator.propose(s.judge.open(c, fence, owner))
}

// Committed reports whether most of the view has stored the window with that fence (O1). Once that window has been
// replaced, withdrawn or forgotten, it is not current, and its call must be judged again.
func (s *Store) Committed(name string, fence int64) (committed, current bool) {
	e := s.records.window(name)
	if !s.records.stands(e) || e.Fence != fence {
		return false, false
	}
	return s.replicator.committed(e), true
}

// Confirm records that a caller has taken its grant. Its rivals can then be refused without taking the lock.
func (s *Store) Confirm(name string, caller uint64) { s.judge.confirm(name, caller) }

// ConfirmProposed records that a call was refused on the final verdict Proposed. The window's caller has let go of the
// lock without confirming or withdrawing, so it may be running its job.
func (s *Store) ConfirmProposed(name string) { s.judge.confirmProposed(name) }

// Withdraw cancels the window of a caller, even one that has yet to be opened or to get here (O5).
func (s *Store) Withdraw(name string, caller uint64, length time.Duration) {
	s.judge.withdraw(name, caller, length)
}

// Backlog returns the most messages that Install and SendQueued queue for one member. A record takes up to three.
func (s *Store) Backlog() int { return 4 + 3*min(s.Len(), s.replicator.inFlight) }

// Install starts on a view, which may be nil. The records stay.
func (s *Store) Install(view *wire.View, self int) {
	s.replicator.install(view, self)
	s.departure.install(s.replicator.others())
	s.SendQueued()
}

// Receive handles a message from another member of the view.
func (s *Store) Receive(from int, m Message) error { return s.replicator.receive(from, m) }

// SendWindow sends a member the window of a name, unless it has that. It is called before each lock message (O2).
func (s *Store) SendWindow(to int, name string) {
	if s.Len() > 0 {
		s.replicator.sendWindow(to, name)
	}
}

// SendQueued sends the queued records, up to Limits.InFlight. It is called at the end of each step.
func (s *Store) SendQueued() {
	if s.replicator.due != 0 {
		s.replicator.sendQueued()
	}
}

// Leave begins to pass the records on, unless that has begun (O4). The node gives up at the deadline, or half a lease
// after a member last stored some of the records if that is later.
func (s *Store) Leave(deadline wire.Time) {
	if !s.departure.begun {
		s.departure.begin(deadline)
	}
}

// Left reports whether the node has passed its records on, or has given up.
func (s *Store) Left() bool { return s.departure.done }

// Deadline returns when Advance next has work.
func (s *Store) Deadline() wire.Time { return min(s.records.deadline(), s.departure.deadline) }

// Advance ends and forgets the records whose time has come, and ends a departure whose deadline has passed.
func (s *Store) Advance() {
	s.records.advance()
	s.departure.review()
}
