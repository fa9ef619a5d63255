package tokenring

import "github.com/peerlock/peerlock/internal/algo"

// open returns the lock of a name. The caller must call settle on it afterwards.
func (m *Machine) open(name string) *lock {
	if l := m.names.Find(name); l != nil {
		m.names.Pin(l.slot)
		return l
	}
	return m.add(name)
}

// add creates the lock of a name that this node does not remember. A home that remembers nothing about a name has its
// token (rule T3), unless a member may still report holding the name (rule T5).
func (m *Machine) add(name string) *lock {
	slot := m.names.Add(name)
	l := &slot.Value
	l.slot, l.home = slot, m.homeOf(name)
	if l.home == m.self {
		l.token, l.awaitingReports = m.unreported == 0, m.unreported != 0
	}
	return l
}

// Parties returns the readers of a name if the token is here. Otherwise a home returns its guess of where the token is.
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

// jump sends the token directly to a member. The token must be spare, and our successor must not have asked for it
// (rule T4).
func (m *Machine) jump(l *lock, to int) {
	msg := algo.Message{Kind: algo.Jump, Name: l.slot.Name, Set: m.giveUp(l)}
	msg.Stamp.Node = to
	m.noteBorrower(l, to)
	m.forwardJump(msg)
}

// forwardJump sends a Jump towards its destination. It goes there directly, or in textbook mode to our successor.
func (m *Machine) forwardJump(msg algo.Message) {
	if m.textbook {
		m.out.Send(m.next, msg)
	} else {
		m.out.Send(msg.Stamp.Node, msg)
	}
}

// cacheOrForget handles a name that neither we nor our successor need.
func (m *Machine) cacheOrForget(l *lock) {
	switch {
	case l.home == m.self && m.unreported != 0:
		// The home must remember the token until all reports are in. Otherwise a late report would mark the token as
		// away for ever (rule T5).
		if l.awaitingReports && l.signers == 0 && l.probes == nil {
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

// sweep forgets the names that have not been claimed since the previous sweep. Their tokens and signatures then do not
// depend on this node staying alive (rule T8).
func (m *Machine) sweep() {
	for l := range m.names.Idle() {
		if !l.stale {
			l.stale = true
			continue
		}
		if l.signed && !l.token { // Only the member that has the token can remove a signature.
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

// forget gives up our signature and the token. A signed token goes to one of its signers, so it returns home once the
// last signer has forgotten the name. A home keeps the name for as long as the token is away (rule T3).
func (m *Machine) forget(l *lock) {
	l.used, l.stale, l.wasContended, l.signed = false, false, false, false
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

// homeOf returns the home of a name, by rendezvous hashing. All members must agree on it, so the hash is part of the
// wire format.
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

// hash returns the 64-bit FNV-1a hash of s, passed through mix. It does not use hash/fnv, which would need a copy of s.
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
