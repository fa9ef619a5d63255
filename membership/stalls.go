package membership

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A stalls finds the members that answer pings but take no lock messages, though they should. Rule V2 counts them as
// not heard, since they would hold up every name.
type stalls struct {
	group   *group
	members algo.Set
	since   []stopwatch // For each member: since when the lock machine has reported it.
}

func newStalls(g *group) stalls {
	return stalls{group: g, since: make([]stopwatch, len(g.view.Members))}
}

// review takes the members that the lock machine reports, and excuses some of them:
//
//   - A member that waits for a view, since without its vote there may never be one.
//   - For a limited time, a member whose heartbeats are slow on the stream too. It is busy or on a bad link (rule L7).
//   - All of them if this node has moved, since their answers then go astray.
func (s *stalls) review(reported algo.Set) {
	g := s.group
	s.members = reported.Without(g.self)
	for i, p := range g.peers {
		if long := s.since[i].held(&g.schedule, reported.Has(i), g.timing.streamTimeout()); !long && p != nil && p.stream.slow() {
			s.members = s.members.Without(i)
		}
	}
	if s.members != 0 && g.moved() {
		s.members = 0
	}
	if s.members != 0 {
		s.members &= g.those(func(s *wire.Status) bool { return !s.WantsView })
	}
}
