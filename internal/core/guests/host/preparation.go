package host

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// maxTurns is how many guests connect to their successors at the same time.
	maxTurns = 4
	// maxTurn is the longest that one guest delays the turn of another. So at least 80 guests begin in a second, however far
	// away they are. A higher rate would swamp a member that is short of processor time.
	maxTurn = 50 * time.Millisecond
	// maxPreparationWait is the longest that a host waits for its guests after the last one's turn has begun.
	maxPreparationWait = 4 * time.Second
)

// A plan says where a closing host is going to hand a session off. The zero value means that it has not chosen.
type plan struct {
	successor string // successor is the address of the chosen member.
	announced bool   // announced is true once the host's responses name the successor.
	prepared  bool   // prepared is true once the guest has connected to the successor, or has given up.
}

func (p *plan) announcement() string {
	if !p.announced {
		return ""
	}
	return p.successor
}

// confirm takes in the field Prepared of a request.
func (p *plan) confirm(successor string) {
	p.prepared = p.prepared || p.announced && successor == p.successor
}

// A preparation has the guests of a closing host open standby connections to their successors (G4).
//
// A handoff stops the renewal of a guest lease, and what is left of it is too short for the handshakes of many guests, or of a
// far one. So the handshakes come first, while the host still renews. The guests take turns, so that the handshakes do
// not crowd out the renewals. Safety does not depend on any of this.
type preparation struct {
	*env
	waiting []*session // waiting has the sessions whose turns have not begun.
	turns   []turn     // turns has the turns that are running, oldest first.
	told    []*session // told has the sessions whose turns have begun. Those at its front are dropped once they are ready.
	giveUp  wire.Time  // giveUp is when the host stops waiting for the sessions in told.
}

type turn struct {
	session *session
	end     wire.Time
}

// ready reports whether the host need not wait for a session. It waits for a guest that has calls and is reconnecting.
func ready(s *session) bool { return s.plan.prepared || s.idle() }

// begin starts to prepare the given sessions, each of which has a plan.
func (p *preparation) begin(sessions []*session) { *p = preparation{env: p.env, waiting: sessions} }

// step begins the turns that are due. It returns when it is next due, or that the preparation has finished.
func (p *preparation) step() (deadline wire.Time, finished bool) {
	p.turns = slices.DeleteFunc(p.turns, func(t turn) bool { return ready(t.session) || p.now >= t.end })
	for len(p.waiting) > 0 && len(p.turns) < maxTurns {
		s := p.waiting[0]
		p.waiting, s.plan.announced = p.waiting[1:], true
		if !ready(s) {
			if s.conn != nil {
				s.conn.oweResponse()
			}
			p.turns, p.told = append(p.turns, turn{s, p.now + maxTurn}), append(p.told, s)
			p.giveUp = p.now + min(2*p.locks.Lease(), maxPreparationWait)
		}
	}
	if len(p.waiting) > 0 {
		return p.turns[0].end, false
	}
	for len(p.told) > 0 && ready(p.told[0]) {
		p.told = p.told[1:]
	}
	return p.giveUp, len(p.told) == 0 || p.now >= p.giveUp
}
