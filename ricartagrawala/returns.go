package ricartagrawala

import "github.com/peerlock/peerlock/internal/algo"

// returns is the state that this node needs to return the permissions that it no longer uses (rule W3).
type returns struct {
	cache  int        // cache is how many idle names the node keeps.
	unsent [][]string // unsent holds, for each peer, the names whose Returns wait to be piggybacked.
}

// cacheOrReturn handles a name whose claim has ended. It caches the name if a permission is left, and otherwise returns
// it. If the cache overflows, it returns the oldest name (rule R4).
func (m *Machine) cacheOrReturn(l *lock) {
	if l.permit == algo.None {
		m.giveBack(l)
	} else if oldest := m.names.Rest(l.slot); oldest != nil {
		m.marks.Hit("ra: an idle name is forgotten")
		m.giveBack(oldest)
	}
	if !m.running.Has(algo.Sweep) && (m.names.State().Idle > 0 || m.swamped || m.slow != 0) {
		m.start(algo.Sweep)
	}
}

// sweep returns the names that have not been claimed since the previous sweep. Other nodes then do not need this node's
// reply for those names if it fails.
func (m *Machine) sweep() {
	for l := range m.names.Idle() {
		if l.stale {
			m.marks.Hit("ra: an idle name is given back")
			m.giveBack(l)
		} else {
			l.stale = true
			m.start(algo.Sweep)
		}
	}
	m.unswamp()
	m.trialDue = m.slow != 0
}

// giveBack forgets a name and its permission, and queues a Return for each witness that may have a record of it.
func (m *Machine) giveBack(l *lock) {
	if m.tellsWitnesses() {
		for peer := range l.recordedBy.All() {
			m.unsent[peer] = append(m.unsent[peer], l.slot.Name)
			m.start(algo.Short)
		}
	}
	m.names.Drop(l.slot)
}

// send sends the peer's queued Returns, and then msg. A new request replaces a queued Return of the same name. If that
// Return arrived after the request, it would erase the request's record.
func (m *Machine) send(peer int, msg algo.Message) {
	if msg.Kind == algo.Request {
		m.flush(peer, msg.Name)
	} else {
		m.flush(peer, "")
	}
	m.out.Send(peer, msg)
}

// flush empties a peer's queue of Returns. It sends all of them except the one for the name in except.
func (m *Machine) flush(peer int, except string) {
	for _, name := range m.unsent[peer] {
		if name != except {
			m.out.Send(peer, algo.Message{Kind: algo.Return, Name: name})
		}
	}
	clear(m.unsent[peer])
	m.unsent[peer] = m.unsent[peer][:0]
}
