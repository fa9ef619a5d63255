package host

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxOfferWait is the longest that a host waits for more successors after the first has offered.
const maxOfferWait = 10 * time.Millisecond

// A phase is how far a host's shutdown has come:
//
//	serving -> draining <-> seeking -> handingOff -> done
//	                                -> revoking   -> done
type phase uint8

const (
	serving    phase = iota // Close has not been called.
	draining                // The member's own holders are finishing. It serves its sessions, but opens no new one.
	seeking                 // The host has asked the other members for successors.
	revoking                // No member has offered. The host has revoked the holds, and waits for their release.
	handingOff              // The host has sent the handoffs, and waits for their confirmation.
	done                    // No session is left.
)

// acceptsCalls reports whether the host still takes on calls, from guests or by a handoff.
func (p phase) acceptsCalls() bool { return p <= seeking }

// handedOff reports whether the host has stopped speaking for its sessions. It then renews no guest lease.
func (p phase) handedOff() bool { return p >= handingOff }

// A shutdown decides what becomes of the sessions when the member closes (G4).
//
// It is done only when each hold has been released, has outlived its guest lease, or is at a successor whose lease
// outlasts that guest lease.
type shutdown struct {
	*env
	sessions *sessionTable
	phase    phase
	deadline wire.Time // deadline is when step is next due, or wire.Never.

	view     *wire.View           // view is the view in which the host has asked for successors.
	offered  bool                 // offered is true if some member of that view had offered at the previous step.
	handoffs map[*session]handoff // handoffs has an entry for each session, from the phase handingOff on.
}

// A handoff records where one session was sent.
type handoff struct {
	successor int // successor is an index into shutdown.view.Members.
	number    int // number counts the handoffs to that successor, from 1. It is zero if this one could not be sent.
}

func (sd *shutdown) begin() { sd.phase = max(sd.phase, draining) }

// step takes the shutdown as far as it can go.
func (sd *shutdown) step() {
	switch sd.phase {
	case draining, seeking:
		if sd.locks.Drained() {
			sd.seek()
		} else {
			sd.phase, sd.deadline = draining, wire.Never
		}
	}
	switch sd.phase {
	case revoking:
		sd.awaitReleases()
	case handingOff:
		sd.awaitConfirmations()
	}
}

// seek asks for successors, and then hands off or revokes. It waits a quarter of a lease for the first offer. It then
// waits a moment for more, so that the guests spread over the members.
func (sd *shutdown) seek() {
	lease, view := sd.locks.Lease(), sd.locks.View()
	if sd.phase == draining {
		sd.phase, sd.deadline, sd.view = seeking, sd.now+lease/4, nil
	}
	hasHolds := sd.locks.Meter().Held > 0
	if view != sd.view && hasHolds {
		sd.view, sd.offered = view, false
		sd.locks.SeekSuccessors()
	}
	offers, unanswered := sd.locks.Successors()
	if offers != 0 && !sd.offered {
		sd.deadline = min(sd.deadline, sd.now+min(lease/100, maxOfferWait))
	}
	sd.offered = offers != 0
	switch {
	case hasHolds && unanswered != 0 && sd.now < sd.deadline: // More offers may come.
	case hasHolds && sd.offered:
		sd.handOff(slices.Collect(offers.All()))
	default:
		sd.revoke()
	}
}

// handOff sends each session that has a valid hold to one of the successors, in turn. It ends the other sessions.
func (sd *shutdown) handOff(successors []int) {
	sd.phase, sd.deadline, sd.handoffs = handingOff, sd.now+sd.locks.Lease()/16, map[*session]handoff{}
	for s := range sd.sessions.all() { // The lock machine must have no wait left when it sends the first handoff.
		s.releaseUnless((*call).held)
	}
	var sent [algo.MaxMembers]int
	for s := range sd.sessions.all() {
		if len(s.calls) == 0 {
			sd.sessions.end(s, guests.Close{Reason: guests.HostClosing})
			continue
		}
		state := locks.Handoff{Session: s.id, Guest: s.guest}
		for c := range s.all() {
			state.Holds = append(state.Holds, locks.HandoffHold{ID: c.id, Request: c.request})
		}
		h := handoff{successor: successors[len(sd.handoffs)%len(successors)]}
		if sd.locks.HandOff(h.successor, state) {
			sent[h.successor]++
			h.number = sent[h.successor]
		}
		sd.handoffs[s] = h
	}
}

// awaitConfirmations ends each session whose handoff is confirmed or whose guest lease has ended. If a confirmation is
// late, the guest is sent to the successor without it, since the successor may have the session all the same.
func (sd *shutdown) awaitConfirmations() {
	late := sd.now >= sd.deadline
	if late {
		sd.deadline = wire.Never
	}
	for s := range sd.sessions.all() {
		h := sd.handoffs[s]
		redirect := guests.Close{Reason: guests.HandedOff, Successor: sd.view.Members[h.successor].Addr}
		confirmed := h.number != 0 && h.number <= sd.locks.ConfirmedHandoffs(h.successor)
		if confirmed || sd.now >= s.guest.ReservedUntil {
			sd.sessions.end(s, redirect)
			continue
		}
		if late {
			sd.marks.Hit("host: a handoff is not confirmed in time")
			s.disconnect(redirect)
		}
		sd.deadline = min(sd.deadline, s.guest.ReservedUntil)
	}
	if sd.sessions.len() == 0 {
		sd.phase, sd.deadline = done, wire.Never
	}
}

// revoke tells each guest that its holds are over, and ends the sessions that have none.
func (sd *shutdown) revoke() {
	sd.phase, sd.deadline = revoking, wire.Never
	for s := range sd.sessions.all() {
		s.releaseUnless((*call).granted)
		for c := range s.all() {
			sd.marks.Hit("host: a hold finds no successor")
			sd.locks.Revoke(c.request)
		}
		if len(s.calls) == 0 {
			sd.sessions.end(s, guests.Close{Reason: guests.HostClosing})
		}
	}
}

// awaitReleases finishes once each revoked hold has been released or has outlived its guest lease.
func (sd *shutdown) awaitReleases() {
	if !sd.locks.Drained() {
		return
	}
	for s := range sd.sessions.all() {
		sd.sessions.end(s, guests.Close{Reason: guests.HostClosing})
	}
	sd.phase = done
}
