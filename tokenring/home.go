package tokenring

import "github.com/peerlock/peerlock/internal/algo"

// open returns the lock of a name, which must then be settled. A home that remembers nothing about a
// name has its token (T3), unless a member may yet report it (T5).
func (m *Machine) open(name string) *lock {
	if l := m.names.Find(name); l != nil {
		m.names.Pin(l.slot)
		return l
	}
	return m.add(name)
}

func (m *Machine) add(name string) *lock {
	slot := m.names.Add(name)
	l := &slot.Value
	l.slot, l.home = slot, m.homeOf(name)
	if l.home == m.self {
		l.token, l.unmade = m.silent == 0, m.silent != 0
	}
	return l
}

// Parties names the readers, if the token is here. Otherwise a home has a guess at where it is.
func (m *Machine) Parties(name string) (p algo.Parties) {
	if m.hasToken(name) {
		p.Basis = algo.Custody
	}
	if l := m.names.Find(name); l != nil && l.token {
		p.Named = l.signers
	} else if l != nil {
		p.Named = l.borrower
	}
	return p
}

// jump sends a token that is spare and not owed to any member (T4).
func (m *Machine) jump(l *lock, to int) {
	msg := algo.Message{Kind: algo.Jump, Name: l.slot.Name, Set: m.giveUp(l)}
	msg.Stamp.Node = to
	m.noteBorrower(l, to)
	m.carry(msg)
}

// carry moves a jumping token towards its goal: all the way or, by the textbook, to our successor.
func (m *Machine) carry(msg algo.Message) {
	if m.textbook {
		m.out.Send(m.next, msg)
	} else {
		m.out.Send(msg.Stamp.Node, msg)
	}
}

// rest caches or forgets a name that neither we nor our successor need.
func (m *Machine) rest(l *lock) {
	switch {
	case l.home == m.self && m.silent != 0:
		// What we know of the token must outlast the reports, or a late one would mark it as out for
		// ever (T5).
		if l.unmade && l.signers == 0 && l.probes == nil {
			m.names.Drop(l.slot)
		}
	case !l.used:
		m.forget(l)
	default:
		if oldest := m.names.Rest(l.slot); oldest != nil {
			m.forget(oldest)
		}
		m.sweepLater()
	}
}

// sweep forgets the names that have not been claimed since the last one, so that their tokens and
// signatures are not lost with this node (T8).
func (m *Machine) sweep() {
	for l := range m.names.Idle() {
		if !l.stale {
			l.stale = true
			continue
		}
		if l.signed && !l.token { // Only where the token is can a signature be struck out.
			m.marks.Hit("ring: an idle reader fetches the token to unsign it")
			m.fetch(l)
		}
		m.forget(l)
	}
	m.sweepLater()
}

func (m *Machine) sweepLater() {
	if m.names.State().Idle > 0 {
		m.out.Start(algo.Sweep)
	}
}

// forget gives up our signature and the token. A signed token goes to one of its signers, and so
// comes home once the last of them has forgotten the name. A home remembers a token that is out (T3).
func (m *Machine) forget(l *lock) {
	l.used, l.stale, l.rivalled, l.signed = false, false, false, false
	if l.token && l.signers != 0 {
		m.marks.Hit("ring: a forgotten token goes to a signer")
		m.jump(l, l.signers.First())
	} else if l.token && l.home != m.self {
		m.marks.Hit("ring: a forgotten token goes home")
		m.jump(l, l.home)
	}
	if l.home == m.self && !l.token {
		m.names.Pin(l.slot)
	} else {
		m.names.Drop(l.slot)
	}
}

// homeOf returns the member that scores highest for a name: a rendezvous hash. All members
// must agree on it, so it is part of the wire format.
func (m *Machine) homeOf(name string) int {
	key := hash(name)
	home, best := 0, uint64(0)
	for i, member := range m.members {
		if score := mix(key ^ member); score > best {
			home, best = i, score
		}
	}
	return home
}

// hash is 64-bit FNV-1a, mixed. It is spelled out because hash/fnv would need a copy of s.
func hash(s string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return mix(h)
}

// mix is the last step of SplitMix64: every bit of x affects every bit of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
