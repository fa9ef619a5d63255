package ricartagrawala

import "github.com/peerlock/peerlock/internal/algo"

// A witness holds what this node knows about the claims of other members.
type witness struct {
	records *algo.Table[record]
	// alwaysNamed holds the peers for which we keep no records. We name them in every reply (rule W5).
	alwaysNamed algo.Set
	// unreported holds the peers whose Reported has not arrived. A reply from one of them counts as naming every
	// member.
	unreported algo.Set

	// swamped is true if we have too many names to report, and have asked the other members to always name us.
	swamped bool
}

// A record lists the peers that have requested or reported a name, and have not returned it (rule W1).
type record struct {
	slot             *algo.Slot[record]
	readers, writers algo.Set
}

// quorum reports whether the given peers and this node form a quorum. A quorum is more than half of the view, or
// exactly half including the oldest member. Any two quorums share a member.
func (m *Machine) quorum(peers algo.Set) bool {
	all := peers.With(m.self)
	return 2*all.Len() > m.size || 2*all.Len() == m.size && all.Has(0)
}

// conflicting returns the peers that, according to our records, may have a claim that conflicts with the given one.
func (m *Machine) conflicting(name string, mode algo.Mode) algo.Set {
	r := m.records.Find(name)
	switch {
	case r == nil:
		return m.alwaysNamed
	case mode == algo.Shared:
		return m.alwaysNamed | r.writers
	default:
		return m.alwaysNamed | r.writers | r.readers
	}
}

// Parties returns the peers that a writer would have to ask.
func (m *Machine) Parties(name string) algo.Parties {
	return algo.Parties{Named: m.conflicting(name, algo.Exclusive), Basis: algo.Witness}
}

// answer sends a Reply or a Deferred, which names the peers that may conflict with the request (rule W1). A Deferred
// that would name no peer is not sent.
func (m *Machine) answer(kind algo.Kind, name string, to request) {
	peer, msg := to.stamp.Node, algo.Message{Kind: kind, Name: name, Stamp: to.stamp}
	if !m.textbook {
		msg.Set = m.conflicting(name, to.mode).Without(peer)
	}
	if kind == algo.Reply || msg.Set != 0 {
		m.send(peer, msg)
	}
}

// setRecord records the mode in which a peer has claimed a name, or erases the record if the mode is None. It replaces
// the peer's earlier record, because a node drops its permission before it sends a new request (rule R1).
func (m *Machine) setRecord(peer int, name string, mode algo.Mode) {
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

// onWitnessMessage handles the messages that only update a witness's records.
func (m *Machine) onWitnessMessage(peer int, msg algo.Message) {
	switch {
	case m.textbook:
	case msg.Kind == algo.Return:
		m.setRecord(peer, msg.Name, algo.None)
	case msg.Kind == algo.Report:
		m.setRecord(peer, msg.Name, msg.Mode)
	case msg.Kind == algo.Reported:
		m.unreported, m.alwaysNamed = m.unreported.Without(peer), m.alwaysNamed.Without(peer)
	case msg.Kind == algo.Swamped:
		m.unreported, m.alwaysNamed = m.unreported.Without(peer), m.alwaysNamed.With(peer)
		for _, r := range m.records.Busy() {
			m.setRecord(peer, r.slot.Name, algo.None)
		}
	}
}

// report tells the witnesses about every name that we claim or have a permission for (rule W4).
func (m *Machine) report() {
	m.swamped = false
	tell := func(l *lock) {
		for peer := range l.recordedBy.All() {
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

// tellsWitnesses reports whether other members keep records of our names.
func (m *Machine) tellsWitnesses() bool { return m.peers != 0 && !m.textbook && !m.swamped }

// swamp sends Swamped once this node has more than twice as many names as its cache holds. The witnesses then drop
// their records of this node and always name it. This bounds their memory, and our reports and Returns (rule W5). The
// result is whether the node is swamped.
func (m *Machine) swamp() bool {
	if m.tellsWitnesses() && m.names.Len() > 2*m.cache {
		m.marks.Hit("ra: a member has too many names for its witnesses")
		m.swamped = true
		m.announce(algo.Swamped)
	}
	return m.swamped
}

// unswamp reports our names again once their number is well below the limit that swamp enforces.
func (m *Machine) unswamp() {
	if m.swamped && m.names.Len() <= m.cache+m.cache/2 {
		m.marks.Hit("ra: a member reports its names again")
		m.report()
	}
}

// announce sends every peer a message that has no name.
func (m *Machine) announce(kind algo.Kind) {
	for peer := range m.peers.All() {
		m.send(peer, algo.Message{Kind: kind})
	}
}
