package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Handoff is the holds of one guest, which a host that closes passes to a successor (G4).
//
// For the rest of the view, the algorithm still counts the holds as the host's. So the host first freezes its machine, which then
// frees nothing and takes part in no later view. The successor keeps the holds outside its table, and carries them into the
// next view as its own.
type Handoff struct {
	Session uint64
	Guest   *Guest
	Holds   []HandoffHold
}

// A HandoffHold is one hold of a Handoff, with the number by which its guest knows it. That number is not zero.
type HandoffHold struct {
	ID      uint64
	Request *Request
}

// Names returns how many names or slots the hold has.
func (h HandoffHold) Names() int {
	keys, _ := h.Request.heldKeys()
	return len(keys)
}

// A Successor takes over the guests of members that close. It is called from inside the machine, which it must not call.
type Successor interface {
	// SpareCapacity returns how many more guests it could take over.
	SpareCapacity() int
	// Adopt reports whether it accepts a handoff. If it does, it observes the handoff's requests from then on.
	Adopt(*Handoff) bool
}

// SeekSuccessors asks the other members whether they would take over guests. It forgets their earlier offers.
func (m *Machine) SeekSuccessors() { m.sender.seek() }

// Successors returns the members that have offered to take over guests in this view, and the other members.
func (m *Machine) Successors() (offered, others algo.Set) {
	return m.sender.offers, m.peers() &^ m.sender.offers
}

// OfferedCapacity returns how many guests one of the Successors has offered to take over.
func (m *Machine) OfferedCapacity(successor int) int { return m.sender.capacity[successor] }

// Freeze makes the machine grant and free nothing more, and take part in no later view. No request may be waiting.
func (m *Machine) Freeze() { m.sender.freeze() }

// HandOff sends a handoff to one of the Successors, and reports whether the link had the capacity for it. The machine must be
// frozen and Drained.
func (m *Machine) HandOff(successor int, h Handoff) bool { return m.sender.handOff(successor, h) }

// ConfirmedHandoffs returns how many handoffs a successor has acknowledged, counted from the first that it was sent.
func (m *Machine) ConfirmedHandoffs(successor int) int { return m.sender.acknowledged[successor] }

// A handoffSender finds successors for a node that closes, and sends them handoffs. Its state lasts for one view.
type handoffSender struct {
	*env
	guard  *guard
	server *queries.Server

	offers       algo.Set             // offers holds the members that have offered to be successors.
	capacity     [algo.MaxMembers]int // capacity has the capacity of each offer.
	acknowledged [algo.MaxMembers]int // acknowledged has the count of each member's latest HandoffAck.
}

func (s *handoffSender) reset() { s.offers, s.acknowledged = 0, [algo.MaxMembers]int{} }

func (s *handoffSender) seek() {
	s.offers = 0
	for member := range s.peers().All() {
		s.send(member, SuccessorRequest{})
	}
}

func (s *handoffSender) receive(from int, msg wire.NodeMessage) {
	switch msg := msg.(type) {
	case SuccessorOffer:
		s.offers, s.capacity[from] = s.offers.With(from), msg.Capacity
	case HandoffAck:
		s.acknowledged[from] = msg.Count
	}
}

func (s *handoffSender) freeze() {
	s.guard.handedOff = true
	s.server.Freeze() // The holds go on at the successors, so no watcher may be told that they have ended.
}

func (s *handoffSender) handOff(to int, h Handoff) bool {
	messages := s.messages(h)
	if len(messages) > s.links.SpareCapacity(to) {
		return false
	}
	for _, msg := range messages {
		s.send(to, msg)
	}
	return true
}

func (s *handoffSender) messages(h Handoff) []wire.NodeMessage {
	messages := []wire.NodeMessage{HandoffStart{Session: h.Session, Guest: h.Guest.Name, LeaseLeft: max(h.Guest.ReservedUntil-s.now, 0)}}
	ids := map[*Request]uint64{}
	for _, hold := range h.Holds {
		r := hold.Request
		keys, mode := r.heldKeys()
		entry := HandoffEntry{ID: hold.ID, Key: keys[0], Mode: mode, Fence: r.fence, Age: s.now - r.since, Note: r.note(), Purpose: r.purpose()}
		entry.Within = ids[r.within()] // Without it, the successor would miss a deadlock through the outer hold.
		if c := r.onceCall(); c != nil && !c.confirmed {
			entry.Caller = c.Caller
		}
		ids[r], messages = hold.ID, append(messages, entry)
		for _, key := range keys[1:] {
			messages = append(messages, HandoffKey{key})
		}
	}
	return append(messages, HandoffEnd{})
}

// An inheritedHold is the kind of a hold that another member has handed off. It never waits.
type inheritedHold struct {
	kindBase
	keys []string
	mode algo.Mode
	once *onceCall // once is nil unless the hold has a window that its guest has yet to confirm. Only its Call is set.
}

func (*inheritedHold) start()                 {}
func (*inheritedHold) admitted(*ticket)       {}
func (*inheritedHold) awaitedTicket() *ticket { return nil }

// A handoffReceiver takes over the holds that other members hand off. Its state lasts for one view.
//
// Its invariant is that it acknowledges a handoff only under a lease that outlasts the handoff's guest lease.
type handoffReceiver struct {
	*env
	guard *guard
	holds *holds

	partial  [algo.MaxMembers]*Handoff // partial has the handoff that each member is still sending.
	adopted  [algo.MaxMembers]int      // adopted counts the handoffs that were accepted from each member.
	rejected algo.Set                  // rejected holds the members from which no further handoff is accepted.

	unacknowledged algo.Set  // unacknowledged holds the members that wait for a HandoffAck.
	neededLease    wire.Time // neededLease is the latest end of any adopted guest lease.
}

func (rc *handoffReceiver) reset() {
	*rc = handoffReceiver{env: rc.env, guard: rc.guard, holds: rc.holds}
}

// receive ignores a message that is out of order.
func (rc *handoffReceiver) receive(from int, msg wire.NodeMessage) {
	h := rc.partial[from]
	switch msg := msg.(type) {
	case SuccessorRequest:
		if rc.maySucceed() && !rc.holds.closing() && rc.cfg.Successor.SpareCapacity() > 0 {
			rc.send(from, SuccessorOffer{Capacity: rc.cfg.Successor.SpareCapacity()})
		}
	case HandoffStart:
		left := min(msg.LeaseLeft, wire.MaxLease) // A fiftieth is added for the drift between the two clocks.
		rc.partial[from] = &Handoff{Session: msg.Session, Guest: &Guest{Name: msg.Guest, ReservedUntil: rc.now + left + left/50}}
	case HandoffEntry:
		if h != nil {
			h.Holds = append(h.Holds, HandoffHold{ID: msg.ID, Request: rc.newRequest(h, msg)})
		}
	case HandoffKey:
		if h != nil && len(h.Holds) > 0 {
			k := h.Holds[len(h.Holds)-1].Request.kind.(*inheritedHold)
			k.keys = append(k.keys, msg.Key)
		}
	case HandoffEnd:
		if h != nil {
			rc.partial[from] = nil
			rc.adopt(from, h)
		}
	}
}

func (rc *handoffReceiver) maySucceed() bool {
	return rc.leased && !rc.guard.handedOff && rc.cfg.Successor != nil
}

func (rc *handoffReceiver) newRequest(h *Handoff, e HandoffEntry) *Request {
	k := &inheritedHold{keys: []string{e.Key}, mode: e.Mode}
	if e.Caller != 0 {
		k.once = &onceCall{Call: windows.Call{Name: e.Key, Caller: e.Caller}}
	}
	o := &origin{guest: h.Guest, note: e.Note, purpose: e.Purpose}
	if e.Within != 0 {
		for _, outer := range slices.Backward(h.Holds) { // Only an earlier hold can be the outer one, so holds form no loop.
			if outer.ID == e.Within {
				o.within = outer.Request
				break
			}
		}
	}
	return &Request{name: nameOf(e.Key), since: rc.now - e.Age, fence: e.Fence, kind: k, origin: o}
}

// adopt accepts or rejects a complete handoff. A HandoffAck counts from the first handoff, so it accepts none after one
// that it has rejected.
func (rc *handoffReceiver) adopt(from int, h *Handoff) {
	if !rc.maySucceed() || rc.rejected.Has(from) || !rc.cfg.Successor.Adopt(h) {
		rc.rejected, rc.unacknowledged = rc.rejected.With(from), rc.unacknowledged.Without(from)
		return
	}
	for _, hold := range h.Holds {
		rc.holds.inherit(hold.Request)
	}
	rc.adopted[from]++
	rc.unacknowledged, rc.neededLease = rc.unacknowledged.With(from), max(rc.neededLease, h.Guest.ReservedUntil)
	rc.acknowledge()
}

// acknowledge lets the old hosts leave, once this node cannot be dropped before the guest leases run out.
func (rc *handoffReceiver) acknowledge() {
	if rc.unacknowledged == 0 || !rc.leased || rc.standing.Until < rc.neededLease {
		return
	}
	for member := range rc.unacknowledged.All() {
		rc.send(member, HandoffAck{Count: rc.adopted[member]})
	}
	rc.unacknowledged = 0
}
