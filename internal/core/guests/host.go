package guests

import (
	"container/list"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// HostConfig sets up a Host.
type HostConfig struct {
	Allow bool // Config.AllowGuests.
	Items int  // Updates in one News, if not MaxItems.
	Marks algo.Marks
}

// A Host serves a member's guests. Its driver calls Advance after the lock machine's, and Settle after each input.
type Host struct {
	cfg   HostConfig
	locks *locks.Machine
	now   wire.Time

	sessions map[uint64]*session
	byHeard  list.List // Of *session, the longest silent first.
	weight   int
	calls    int // Refusals too, which weigh nothing.
	leaving
}

// A session is one guest's calls. It lasts for a lease after the guest's last word, which outlasts its promise.
type session struct {
	*locks.Guest
	id    uint64
	seat  *Seat // Nil while no line leads to it.
	heard wire.Time
	place *list.Element

	calls  map[uint64]*call
	order  list.List // The same, oldest first.
	dirty  []*call   // Those of which there is news.
	weight int
	paced  wire.Time // When it will be back within MaxRate.

	heir, will int // Who has been sent it, and as which of its wills, counting from 1. Zero if nobody has.
}

// NewHost returns a host with no guests. Attach gives it its lock machine, whose Heir it is.
func NewHost(cfg HostConfig) *Host {
	return &Host{cfg: cfg, sessions: map[uint64]*session{}, leaving: leaving{patience: wire.Never}}
}

// Attach is called once, before any other method.
func (h *Host) Attach(m *locks.Machine) { h.locks = m }

// Check returns an error if an invariant is broken.
func (h *Host) Check() error {
	var weight, calls int
	for s := range h.all {
		if h.sessions[s.id] != s || s.seat != nil && s.seat.session != s || len(s.calls) != s.order.Len() {
			return fmt.Errorf("the session of %q is misfiled", s.Name)
		}
		weight, calls = weight+s.weight, calls+len(s.calls)
	}
	if weight != h.weight || calls != h.calls || len(h.sessions) != h.byHeard.Len() {
		return errors.New("the guests are miscounted")
	}
	return nil
}

// all yields the sessions, which may be ended on the way.
func (h *Host) all(yield func(*session) bool) { each(&h.byHeard, yield) }

func (s *session) all(yield func(*call) bool) { each(&s.order, yield) }

func each[T *session | *call | *errand](l *list.List, yield func(T) bool) {
	for e := l.Front(); e != nil; {
		next := e.Next()
		if !yield(e.Value.(T)) {
			return
		}
		e = next
	}
}

// Guests returns how many sessions there are.
func (h *Host) Guests() int { return len(h.sessions) }

// Advance ends the sessions of guests that have been silent for too long.
func (h *Host) Advance(now wire.Time) {
	for h.now = max(h.now, now); h.now >= h.expiry(); {
		s := h.byHeard.Front().Value.(*session)
		h.cfg.Marks.Hit("guests: a session runs out")
		h.end(s, News{Farewell: Gone, Detail: "the node heard nothing from this client for a lease"})
	}
}

func (h *Host) hear(s *session) {
	s.heard = h.now
	h.byHeard.MoveToBack(s.place)
}

func (h *Host) expiry() wire.Time {
	if len(h.sessions) == 0 {
		return wire.Never
	}
	s := h.byHeard.Front().Value.(*session)
	return max(s.heard+h.locks.Lease(), s.LeaseEnd)
}

// Deadline returns when time alone next changes something.
func (h *Host) Deadline() wire.Time { return min(h.expiry(), h.patience) }

// Receive handles an Ask, and returns how long to wait before reading the next from that line.
func (h *Host) Receive(seat *Seat, a Ask) time.Duration {
	if a.Hello != nil && seat.session == nil && !seat.over {
		h.greet(seat, a.Hello)
	}
	s := seat.session
	if s == nil {
		return 0
	}
	h.settleWindows(s, &a)
	if a.Bye {
		h.end(s, News{Farewell: Gone})
		return 0
	}
	h.hear(s)
	seat.echo = a.Sent
	for _, id := range a.Ends {
		if c := s.calls[id]; c != nil {
			h.release(c)
		}
	}
	asked := askWeight + len(a.Ends) + len(a.Receipts) + len(a.Withdrawals)
	if a.Hello != nil {
		asked += len(s.calls)
	}
	for i := range a.Calls {
		if c := &a.Calls[i]; s.calls[c.ID] == nil && h.phase < dismissing {
			asked += c.weight()
			h.start(s, c)
		}
	}
	if a.Ping && s.seat != nil {
		seat.owed = true
		seat.Wake()
	}
	s.paced = max(s.paced, h.now-time.Second/4) + time.Duration(asked)*time.Second/MaxRate
	return max(s.paced-h.now, 0)
}

func (h *Host) greet(seat *Seat, hello *Hello) {
	s := h.sessions[hello.Session]
	switch {
	case !h.cfg.Allow && !hello.Command:
		seat.dismiss(News{Farewell: Unwelcome, Detail: "it takes no guests; set AllowGuests (agent --allow-guests) on all members"})
		return
	case s != nil && h.phase < bequeathing:
		h.cfg.Marks.Hit("guests: a session is resumed")
		s.dismiss(News{Farewell: Gone})
	case hello.Resume || h.phase != serving:
		seat.dismiss(News{Farewell: Gone, Detail: "the node is closing, or has restarted"})
		return
	case !h.HasCapacity() && !h.makeRoom():
		seat.dismiss(News{Farewell: Unwelcome, Detail: fmt.Sprintf("it has its limit of %d guests; add members, or close some guests", MaxGuests)})
		return
	default:
		s = h.open(hello.Session, &locks.Guest{Name: hello.Name})
	}
	s.seat, seat.session, seat.owed = seat, s, true
	seat.Wake()
	for c := range s.all {
		c.Changed()
	}
	for _, id := range hello.Holds {
		if s.calls[id] == nil { // It ended while the guest was away, and so was in no will.
			h.refuse(s, id, locks.Snapshot{State: locks.Lost})
		}
	}
}

// makeRoom ends a session that has neither a line nor a call, so that a guest which keeps crashing keeps no other out.
func (h *Host) makeRoom() bool {
	for s := range h.all {
		if s.seat == nil && len(s.calls) == 0 {
			h.end(s, News{Farewell: Gone})
			return true
		}
	}
	return false
}

func (h *Host) open(id uint64, g *locks.Guest) *session {
	s := &session{Guest: g, id: id, heard: h.now, calls: map[uint64]*call{}}
	h.sessions[id], s.place = s, h.byHeard.PushBack(s)
	return s
}

// end frees all the names of a session. Its guest has let go or outlived its promise, or an heir has them.
func (h *Host) end(s *session, farewell News) {
	s.dismiss(farewell)
	for c := range s.all { // The waits go first, or they would be granted what the holds free.
		if !c.granted() {
			h.release(c)
		}
	}
	for c := range s.all {
		h.release(c)
	}
	delete(h.sessions, s.id)
	h.byHeard.Remove(s.place)
}
