package guests

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// heirsGather is how long a host waits for more offers after the first.
const heirsGather = 10 * time.Millisecond

// A phase is how far a host has come in closing.
type phase uint8

const (
	serving     phase = iota
	draining          // The member's own holders are finishing. Its guests are still served, but no new ones.
	seeking           // It has asked for heirs.
	dismissing        // It has found none, and waits for its guests to let go.
	bequeathing       // It has sent its wills, and waits until they are confirmed or its promises have run out.
	done
)

// leaving is G4: what becomes of the guests of a member that closes.
type leaving struct {
	phase    phase
	patience wire.Time  // When the phase ends at the latest, or its next step is due.
	view     *wire.View // In which it has asked for heirs.
	offers   algo.Set   // As of the last look.
}

// Close is called together with that of the lock machine.
func (h *Host) Close() { h.phase = max(h.phase, draining) }

// Done reports whether the member may leave: nobody counts on its lease.
func (h *Host) Done() bool { return h.phase == done }

// Settle takes closing as far as it can go.
func (h *Host) Settle() {
	if h.phase == serving || h.phase == done {
		return
	}
	if h.phase <= seeking && h.locks.Drained() {
		h.seek()
	} else if h.phase == seeking {
		h.phase, h.patience = draining, wire.Never
	}
	switch h.phase {
	case dismissing:
		h.awaitDismissed()
	case bequeathing:
		h.awaitHeirs()
	}
}

// seek asks for heirs, and gives those that are slower than the first a moment, so that the guests spread.
func (h *Host) seek() {
	lease, view := h.locks.Lease(), h.locks.View()
	if h.phase == draining {
		h.phase, h.patience, h.view = seeking, h.now+lease/4, nil
	}
	if view != h.view && h.holding() {
		h.view, h.offers = view, 0
		h.locks.SeekSuccessors()
	}
	offered, others := h.locks.Successors()
	if offered != 0 && h.offers == 0 {
		h.patience = min(h.patience, h.now+min(lease/100, heirsGather))
	}
	switch h.offers = offered; {
	case h.holding() && others != 0 && h.now < h.patience:
	case h.holding() && offered != 0:
		h.bequeath(slices.Collect(offered.All()))
	default:
		h.phase, h.patience = dismissing, wire.Never
		for s := range h.all {
			h.dismissHolds(s)
		}
	}
}

func (h *Host) holding() bool { return h.locks.Meter().Held > 0 }

// dismissHolds tells a guest that its holds are over. One that has none is sent away.
func (h *Host) dismissHolds(s *session) {
	keeps := false
	for c := range s.all {
		if !c.granted() {
			h.release(c)
		}
	}
	for c := range s.all {
		h.cfg.Marks.Hit("guests: a hold finds no heir")
		h.locks.Revoke(c.request)
		keeps = true
	}
	if !keeps {
		h.end(s, closing)
	}
}

var closing = News{Farewell: Gone, Detail: "the node is closing"}

func (h *Host) awaitDismissed() {
	if !h.locks.Drained() {
		return
	}
	for s := range h.all {
		h.end(s, closing)
	}
	h.phase = done
}

func (h *Host) bequeath(heirs []int) {
	h.phase, h.patience = bequeathing, h.now+h.locks.Lease()/16
	for s := range h.all { // No claim may be left waiting in the algorithm.
		for c := range s.all {
			if !c.granted() || c.request.State() != locks.Held {
				h.release(c)
			}
		}
	}
	var wills [algo.MaxMembers]int
	turn := 0
	for s := range h.all {
		if len(s.calls) == 0 {
			h.end(s, closing)
			continue
		}
		will := locks.Handoff{Session: s.id, Guest: s.Guest}
		for c := range s.all {
			will.Holds = append(will.Holds, locks.HandoffHold{ID: c.id, Request: c.request})
		}
		s.heir, turn = heirs[turn%len(heirs)], turn+1
		if h.locks.HandOff(s.heir, will) {
			wills[s.heir]++
			s.will = wills[s.heir]
		}
	}
}

// awaitHeirs sends each guest on when its heir has confirmed, or has been slow to: it may have the will all the same.
func (h *Host) awaitHeirs() {
	slow := h.now >= h.patience
	if slow {
		h.patience = wire.Never
	}
	for s := range h.all {
		moved := News{Farewell: Moved, Detail: h.view.Members[s.heir].Addr}
		if s.will != 0 && s.will <= h.locks.ConfirmedHandoffs(s.heir) || h.now >= s.LeaseEnd {
			h.end(s, moved)
			continue
		}
		if slow {
			h.cfg.Marks.Hit("guests: a will is not confirmed in time")
			s.dismiss(moved)
		}
		h.patience = min(h.patience, s.LeaseEnd)
	}
	if len(h.sessions) == 0 {
		h.phase, h.patience = done, wire.Never
	}
}

// HasCapacity is part of locks.Successor.
func (h *Host) HasCapacity() bool { return len(h.sessions) < MaxGuests }

// Adopt is part of locks.Successor. An offer is for any number of guests, so it allows twice the usual.
func (h *Host) Adopt(w *locks.Handoff) bool {
	if h.phase > seeking || h.sessions[w.Session] != nil || len(h.sessions) >= 2*MaxGuests {
		return false
	}
	s := h.open(w.Session, w.Guest)
	for _, l := range w.Holds {
		c := h.add(s, l.ID, l.Names())
		c.request, l.Request.Observer = l.Request, c
	}
	return true
}
