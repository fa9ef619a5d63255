package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// stragglerPatience is how much longer an inspection waits for the members that cannot be holding its name. They
// may have a lost hold, or a wait that nobody else has heard of.
const stragglerPatience = 40 * time.Millisecond

// parties returns what this node can say of who else may hold a name. Without a lease, its view may be over.
func (m *Machine) parties(name string, semaphore bool) (p algo.Parties) {
	if !m.leased || name == "" {
		return p
	}
	if p = m.algorithm.Parties(lockKey(name)); p.Basis == algo.Hearsay {
		p.Named = 0 // Another member knows better.
	}
	if semaphore {
		p.Named |= m.algorithm.Parties(gateKey(name)).Named
		for slot := range m.cfg.Slots {
			p.Named |= m.algorithm.Parties(slotKey(name, slot)).Named
		}
	}
	return p
}

// accounted reports whether the answers so far, among them this node's own, include that of every holder (I1).
func (m *Machine) accounted(answers []answer, silent algo.Set) bool {
	var named, witnesses algo.Set
	whole := false
	for member, a := range answers {
		if silent.Has(member) {
			continue
		}
		named |= a.parties.Named
		whole = whole || a.parties.Basis == algo.Custody
		if a.parties.Basis == algo.Witness {
			witnesses = witnesses.With(member)
		}
	}
	return silent == 0 || named&silent == 0 && (whole || m.view.Quorum(witnesses))
}

// hasten ends an inspection of one name soon, once the holders and a quorum have answered. The time that those
// took is allowed for again, since the members may be far apart.
func (m *Machine) hasten(s *survey, name string, began wire.Time) {
	if name == "" || s.hastened || !m.view.Quorum(algo.Everyone(len(s.answers))&^s.silent) {
		return
	}
	if s.answers[m.self].parties = m.parties(name, true); !m.accounted(s.answers, s.silent) {
		return
	}
	s.hastened = true
	m.endSurveyAt(s, min(s.deadline, m.now+(m.now-began)+stragglerPatience))
}
