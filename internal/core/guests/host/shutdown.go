package host

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// maxOfferWait is the longest that a host waits for more successors after the first has offered.
	maxOfferWait = 10 * time.Millisecond
	// maxRenewedOfferWait replaces maxOfferWait while a member for which guests have prepared has not offered again.
	maxRenewedOfferWait = 500 * time.Millisecond
	// maxPreparations is how often a host has its guests prepare, if the successors that it chooses keep going away.
	maxPreparations = 3
)

// A phase is how far a host's shutdown has come. After preparing, the host seeks again, since the offers may be stale:
//
//	serving -> draining <-> seeking -> handingOff -> done
//	              ^            |    -> revoking   -> done
//	              +-------- preparing
type phase uint8

const (
	serving    phase = iota // Close has not been called.
	draining                // The member's own holders are finishing. It serves its sessions, but opens no new one.
	seeking                 // The host has asked the other members for successors.
	preparing               // The host has chosen successors, and waits for its guests to connect to them.
	revoking                // No member has offered. The host has revoked the holds, and waits for their release.
	handingOff              // The host sends the handoffs, and waits for their confirmation.
	done                    // No session is left.
)

// acceptsCalls reports whether the host still takes on calls, from guests or by a handoff.
func (p phase) acceptsCalls() bool { return p <= preparing }

// A shutdown decides what becomes of the sessions when the member closes (G4).
//
// It is done only when each hold has been released, has outlived its guest lease, or is at a successor whose lease
// outlasts that guest lease.
type shutdown struct {
	*env
	sessions *sessionTable
	phase    phase
	deadline wire.Time // deadline is when step is next due, or wire.Never.

	view       *wire.View // view is the view in which the host has asked for successors.
	seekUntil  wire.Time  // seekUntil is when the host stops waiting for the first offer.
	firstOffer wire.Time  // firstOffer is when the first member of that view offered, or wire.Never.

	chosen       []string // chosen has the addresses of the successors in the sessions' plans.
	preparation  preparation
	preparations int // preparations counts the preparations that have begun.

	handoffs handoffs
}

func (sd *shutdown) begin() { sd.phase = max(sd.phase, draining) }

// step takes the shutdown as far as it can go.
func (sd *shutdown) step() {
	for was := serving; was != sd.phase; {
		switch was = sd.phase; sd.phase {
		case draining, seeking:
			if sd.locks.Drained() {
				sd.seek()
			} else {
				sd.phase, sd.deadline = draining, wire.Never
			}
		case preparing:
			var finished bool
			if sd.deadline, finished = sd.preparation.step(); finished {
				sd.phase = draining
			}
		case revoking:
			sd.awaitReleases()
		case handingOff:
			if sd.deadline = sd.handoffs.step(); sd.sessions.len() == 0 {
				sd.phase, sd.deadline = done, wire.Never
			}
		}
	}
}

// seek asks for successors, and then prepares, hands off or revokes. It waits a quarter of a lease for the first offer. It
// then waits a moment for more, so that the guests spread over the members.
func (sd *shutdown) seek() {
	lease, view := sd.locks.Lease(), sd.locks.View()
	if sd.phase == draining {
		sd.phase, sd.seekUntil, sd.view = seeking, sd.now+lease/4, nil
	}
	hasHolds := sd.locks.Meter().Held > 0
	if view != sd.view && hasHolds {
		sd.view, sd.firstOffer = view, wire.Never
		sd.locks.SeekSuccessors()
	}
	offers, unanswered := sd.locks.Successors()
	if sd.deadline = sd.seekUntil; hasHolds && offers != 0 {
		sd.firstOffer = min(sd.firstOffer, sd.now)
		sd.deadline = min(sd.deadline, sd.firstOffer+sd.offerWait(unanswered))
	}
	switch {
	case hasHolds && unanswered != 0 && sd.now < sd.deadline: // More offers may come.
	case !hasHolds || offers == 0:
		sd.revoke()
	default:
		if changed := sd.choose(offers); len(changed) > 0 && sd.preparations < maxPreparations {
			sd.phase, sd.preparations = preparing, sd.preparations+1
			sd.preparation.begin(changed)
		} else {
			sd.phase = handingOff
			sd.handoffs.begin(sd.view, offers)
		}
	}
}

// offerWait returns how long after the first offer the host waits for those of the given members.
func (sd *shutdown) offerWait(unanswered algo.Set) time.Duration {
	for member := range unanswered.All() {
		if slices.Contains(sd.chosen, sd.view.Members[member].Addr) {
			return maxRenewedOfferWait
		}
	}
	return min(sd.locks.Lease()/100, maxOfferWait)
}

// choose gives each session a successor that has offered, and returns the sessions that must prepare for another. A
// session keeps its successor if it can, and otherwise gets the one that has the most capacity left.
func (sd *shutdown) choose(offers algo.Set) (changed []*session) {
	sd.chosen = nil
	capacity := map[string]int{}
	for member := range offers.All() {
		addr := sd.view.Members[member].Addr
		sd.chosen, capacity[addr] = append(sd.chosen, addr), sd.locks.OfferedCapacity(member)
	}
	var unplaced []*session
	for s := range sd.sessions.all() {
		if capacity[s.plan.successor] > 0 {
			capacity[s.plan.successor]--
		} else {
			unplaced = append(unplaced, s)
		}
	}
	for _, s := range unplaced {
		addr := slices.MaxFunc(sd.chosen, func(a, b string) int { return cmp.Compare(capacity[a], capacity[b]) })
		if capacity[addr]--; addr == s.plan.successor {
			continue
		}
		if s.plan = (plan{successor: addr}); !s.idle() {
			changed = append(changed, s)
		}
	}
	return changed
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
