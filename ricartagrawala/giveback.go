package ricartagrawala

import "github.com/peerlock/peerlock/internal/algo"

// returns is what this node needs for giving names back (W3).
type returns struct {
	cache  int        // How many idle names it keeps.
	unsent [][]string // By peer, the returns that wait for a batch to ride in.
}

// rest keeps a name whose claim has ended, if a permission is left and there is room (R4).
func (m *Machine) rest(l *lock) {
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

// sweep gives back the names that have not been used since the last sweep, so that they do not wait
// for this node if it falls silent.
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

// giveBack drops a name with its permission, and has the witnesses erase their records.
func (m *Machine) giveBack(l *lock) {
	if m.tellsWitnesses() {
		for peer := range l.told.All() {
			m.unsent[peer] = append(m.unsent[peer], l.slot.Name)
			m.start(algo.Short)
		}
	}
	m.names.Drop(l.slot)
}

// send sends a message, and ahead of it the returns that wait. One that came after a new request for
// its name would erase the record of that, so the request takes its place.
func (m *Machine) send(peer int, msg algo.Message) {
	if msg.Kind == algo.Request {
		m.flush(peer, msg.Name)
	} else {
		m.flush(peer, "")
	}
	m.out.Send(peer, msg)
}

// flush sends a peer the returns that wait, but for that of the given name.
func (m *Machine) flush(peer int, but string) {
	for _, name := range m.unsent[peer] {
		if name != but {
			m.out.Send(peer, algo.Message{Kind: algo.Return, Name: name})
		}
	}
	clear(m.unsent[peer])
	m.unsent[peer] = m.unsent[peer][:0]
}
