package locks

import "github.com/peerlock/peerlock/internal/wire"

// A guard decides whether the node may grant a hold.
//
// Its invariant is that the links send no message while pausedUntil is set.
type guard struct {
	*env
	// pausedUntil is the time before which the node sends and grants nothing. It is zero once that time has passed.
	pausedUntil wire.Time
	// handedOff is true once the node has begun its handoffs. It then grants and frees nothing for the rest of its life (G4).
	handedOff bool
}

func (g *guard) canGrant() bool {
	return g.leased && !g.paused() && !g.handedOff && g.hasFences()
}

func (g *guard) paused() bool { return g.pausedUntil != 0 }

// hasFences reports whether the view's range of fences has another one left.
func (g *guard) hasFences() bool { return g.clock.Now()+1 < g.cfg.FenceRange }

// pauseSending makes the node send and grant nothing before the given time.
func (g *guard) pauseSending(until wire.Time) {
	if until > g.now {
		g.pausedUntil = max(g.pausedUntil, until)
		g.links.PauseSending(g.now, true)
	}
}

// advance ends a pause whose time has passed.
func (g *guard) advance() {
	if g.now >= g.pausedUntil {
		g.pausedUntil = 0
	}
	g.links.PauseSending(g.now, g.paused())
}

// deadline returns when time alone next changes the result of canGrant.
func (g *guard) deadline() wire.Time {
	at := wire.Never
	if g.leased {
		at = g.standing.Notice
	}
	if g.paused() {
		at = min(at, g.pausedUntil)
	}
	return at
}
