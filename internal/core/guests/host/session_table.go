package host

import (
	"container/list"
	"errors"
	"fmt"
	"iter"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/internal/lists"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A sessionTable has the sessions of a host. byID and byLastHeard have the same sessions, and usage is the sum of theirs.
type sessionTable struct {
	*env
	byID        map[uint64]*session
	byLastHeard list.List // byLastHeard begins with the session whose guest has been silent for longest.
	usage       usage
}

func (t *sessionTable) check() error {
	var sum usage
	for s := range t.all() {
		if t.byID[s.id] != s || s.conn != nil && s.conn.session != s {
			return fmt.Errorf("the session of %q is indexed wrongly", s.guest.Name)
		}
		if len(s.calls) != s.order.Len() || len(s.calls) != s.quota.own.calls {
			return fmt.Errorf("the calls of %q are miscounted", s.guest.Name)
		}
		sum = usage{sum.calls + s.quota.own.calls, sum.weight + s.quota.own.weight}
	}
	if sum != t.usage || t.len() != t.byLastHeard.Len() {
		return errors.New("the sessions are miscounted")
	}
	return nil
}

func (t *sessionTable) len() int { return len(t.byID) }

// all yields the sessions. The loop may end the current one.
func (t *sessionTable) all() iter.Seq[*session] { return lists.Values[*session](&t.byLastHeard) }

// open adds a session with no calls and no connection.
func (t *sessionTable) open(id uint64, guest *locks.Guest) *session {
	s := &session{env: t.env, id: id, guest: guest, lastHeard: t.now, calls: map[uint64]*call{}, quota: quota{host: &t.usage}}
	t.byID[id], s.entry = s, t.byLastHeard.PushBack(s)
	return s
}

// heardFrom notes a request of the session's guest.
func (t *sessionTable) heardFrom(s *session) {
	s.lastHeard = t.now
	t.byLastHeard.MoveToBack(s.entry)
}

// end removes a session and releases its calls. That is safe only if the guest has released its holds, the guest lease
// has ended, or the session has been handed off. After a handoff a release frees no name, because the lock machine
// grants and frees nothing from then on (rule G4).
func (t *sessionTable) end(s *session, last guests.Close) {
	s.disconnect(last)
	s.releaseUnless((*call).granted) // The waits go first, or they would be granted what the holds free.
	for c := range s.all() {
		s.release(c)
	}
	delete(t.byID, s.id)
	t.byLastHeard.Remove(s.entry)
}

// oldest returns the session whose guest has been silent for longest. The table must not be empty.
func (t *sessionTable) oldest() *session { return t.byLastHeard.Front().Value.(*session) }

// nextExpiry returns when expire next has work, or wire.Never.
func (t *sessionTable) nextExpiry() wire.Time {
	if t.len() == 0 {
		return wire.Never
	}
	return t.oldest().expiry()
}

// expire ends the sessions whose guests have been silent for too long (G1).
func (t *sessionTable) expire() {
	for t.now >= t.nextExpiry() {
		t.marks.Hit("host: a session expires")
		t.oldest().guest.Gone = true
		t.end(t.oldest(), guests.Close{Reason: guests.SessionExpired})
	}
}

// evictIdle ends one session that has neither a connection nor a call, and reports whether there was one. A guest in a
// crash loop leaves many such sessions, which must not keep other guests out.
func (t *sessionTable) evictIdle() bool {
	for s := range t.all() {
		if s.idle() {
			t.end(s, guests.Close{Reason: guests.SessionEnded})
			return true
		}
	}
	return false
}
