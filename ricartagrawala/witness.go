package ricartagrawala

import "github.com/peerlock/peerlock/internal/algo"

// A witness is what this node can say about the claims of others.
type witness struct {
	records *algo.Table[record]
	unknown algo.Set // The peers of which we keep no records, and so name always (W5).
	silent  algo.Set // Those whose ready has not come. Their replies count as naming everybody.

	swamped bool // We have asked the others to name us always.
}

// A record says who has asked us for a name, or reported it, and has not given it back (W1).
type record struct {
	slot             *algo.Slot[record]
	readers, writers algo.Set
}

// quorum reports whether some peers and this node are more than half of the view, or half with its
// oldest member. Any two quorums share a member.
func (m *Machine) quorum(peers algo.Set) bool {
	all := peers.With(m.self)
	return 2*all.Len() > m.size || 2*all.Len() == m.size && all.Has(0)
}

// rivals returns the peers that, for all we know, may be in the way of a claim.
func (m *Machine) rivals(name string, mode algo.Mode) algo.Set {
	r := m.records.Find(name)
	switch {
	case r == nil:
		return m.unknown
	case mode == algo.Shared:
		return m.unknown | r.writers
	default:
		return m.unknown | r.writers | r.readers
	}
}

// Parties names whom a writer would have to ask.
func (m *Machine) Parties(name string) algo.Parties {
	return algo.Parties{Named: m.rivals(name, algo.Exclusive), Basis: algo.Witness}
}

// testify answers a request, and names its rivals (W1).
func (m *Machine) testify(kind algo.Kind, name string, to request) {
	peer, msg := to.stamp.Node, algo.Message{Kind: kind, Name: name, Stamp: to.stamp}
	if !m.textbook {
		msg.Set = m.rivals(name, to.mode).Without(peer)
	}
	if kind == algo.Reply || msg.Set != 0 {
		m.send(peer, msg)
	}
}

// note records a peer's latest word on a name. It voids the earlier ones, since a node that asks has
// dropped its permission (R1).
func (m *Machine) note(peer int, name string, mode algo.Mode) {
	r := m.records.Find(name)
	if r == nil {
		slot := m.records.Add(name)
		r, slot.Value.slot = &slot.Value, slot
	}
	r.readers, r.writers = r.readers.Without(peer), r.writers.Without(peer)
	switch {
	case mode == algo.Shared:
		r.readers = r.readers.With(peer)
	case mode == algo.Exclusive:
		r.writers = r.writers.With(peer)
	case r.readers|r.writers == 0:
		m.records.Drop(r.slot)
	}
}

// onNews handles what a peer tells its witnesses.
func (m *Machine) onNews(peer int, msg algo.Message) {
	switch {
	case m.textbook:
	case msg.Kind == algo.Return:
		m.note(peer, msg.Name, algo.None)
	case msg.Kind == algo.Report:
		m.note(peer, msg.Name, msg.Mode)
	case msg.Kind == algo.Reported:
		m.silent, m.unknown = m.silent.Without(peer), m.unknown.Without(peer)
	case msg.Kind == algo.Swamped:
		m.silent, m.unknown = m.silent.Without(peer), m.unknown.With(peer)
		for _, r := range m.records.Busy() {
			m.note(peer, r.slot.Name, algo.None)
		}
	}
}

// report gives the witnesses a record of every name that we have a part in (W4).
func (m *Machine) report() {
	m.swamped = false
	tell := func(l *lock) {
		for peer := range l.told.All() {
			m.send(peer, algo.Message{Kind: algo.Report, Name: l.slot.Name, Mode: max(l.mode, l.permit)})
		}
	}
	for _, l := range m.names.Busy() {
		tell(l)
	}
	for l := range m.names.Idle() {
		tell(l)
	}
	m.announce(algo.Reported)
}

// tellsWitnesses reports whether others keep records of our names.
func (m *Machine) tellsWitnesses() bool { return m.peers != 0 && !m.textbook && !m.swamped }

// swamp has the witnesses name us always once we have twice the names that a cache holds, and reports
// whether they do. That bounds their records, and our reports and returns (W5).
func (m *Machine) swamp() bool {
	if m.tellsWitnesses() && m.names.Len() > 2*m.cache {
		m.marks.Hit("ra: a member has too many names for its witnesses")
		m.swamped = true
		m.announce(algo.Swamped)
	}
	return m.swamped
}

// unswamp reports again once our names are well below that bound.
func (m *Machine) unswamp() {
	if m.swamped && m.names.Len() <= m.cache+m.cache/2 {
		m.marks.Hit("ra: a member reports its names again")
		m.report()
	}
}

func (m *Machine) announce(kind algo.Kind) {
	for peer := range m.peers.All() {
		m.send(peer, algo.Message{Kind: kind})
	}
}
