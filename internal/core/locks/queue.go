package locks

import "github.com/peerlock/peerlock/internal/algo"

// enqueue puts t at the back of a lock's queue. Like leave, it only marks the lock for settle.
func (m *Machine) enqueue(t *ticket, r *Request, key string, mode algo.Mode, try bool) {
	l := m.table.open(key)
	m.serial++
	*t = ticket{request: r, lock: l, id: m.serial, mode: mode, try: try, place: waiting}
	l.waiters.push(t)
	m.touch(l)
}

// leave takes t out of whichever line it is in.
func (m *Machine) leave(t *ticket) {
	l := t.lock
	switch t.place {
	case nowhere:
		return
	case waiting:
		l.waiters.remove(t)
	case holding:
		l.valid--
		l.holders.remove(t)
	case stale:
		l.holders.remove(t)
	}
	t.lock, t.place = nil, nowhere
	m.touch(l)
}

// busy reports whether a local caller holds or waits for key.
func (m *Machine) busy(key string) bool {
	l := m.table.find(key)
	return l != nil && !l.idle()
}

// queued reports whether a local caller waits for key.
func (m *Machine) queued(key string) bool {
	l := m.table.find(key)
	return l != nil && l.waiters.first != nil
}

func (l *lock) idle() bool { return l.holders.first == nil && l.waiters.first == nil }

func (m *Machine) touch(l *lock) {
	if !l.dirty {
		l.dirty = true
		m.dirty = append(m.dirty, l)
	}
}

// touchAll leaves out the locks that are only held, which cannot move, and of which there may be millions.
func (m *Machine) touchAll() {
	for _, l := range m.table.all {
		if l.valid == 0 || l.waiters.first != nil || l.holders.first.request.opening() {
			m.touch(l)
		}
	}
}

// settle moves every marked lock as far as it can go. Each input ends with it.
func (m *Machine) settle() {
	for i := 0; i < len(m.dirty); i++ {
		l := m.dirty[i]
		for m.moveOnce(l) || m.move(l) {
		}
		l.dirty = false
		if l.idle() {
			m.table.close(l)
		} else {
			l.tellHolders()
		}
	}
	m.dirty = emptied(m.dirty)
	if len(m.stirred) > 0 {
		m.answerPosts()
	}
	m.handOverWindows()
}

// move takes one step at a lock, and reports whether there was one to take.
func (m *Machine) move(l *lock) bool {
	head := l.waiters.first
	claimant := head != nil && head.id == l.claimant
	switch {
	case l.refused:
		l.refused = false
		if claimant {
			m.refused(head)
		}

	case l.granted && m.mayAdmit(head) && (claimant || m.mayJoin(l, head)):
		l.waiters.remove(head)
		l.holders.push(head)
		head.place = holding
		l.valid++
		m.admitted(head)

	case l.claim != algo.None && l.valid == 0 && (l.granted || !claimant):
		if claimant {
			m.cfg.Marks.Hit("locks: a grant arrives when none may be handed out")
		}
		l.claim, l.granted, l.contended = algo.None, false, false
		if !m.bequeathed { // G4
			m.algorithm.Release(l.key)
			m.absorb()
		}

	case l.claim == algo.None && m.mayClaim(head) && !l.keepsOut(head.mode) && l != m.courtesy.waits:
		l.claim, l.claimant, l.asked = head.mode, head.id, m.serial
		m.algorithm.Acquire(l.key, head.mode, head.try)
		m.absorb()

	default:
		return false
	}
	return true
}

// mayAdmit reports whether the head of a queue, which may be nil, may have the lock once its claim is granted.
func (m *Machine) mayAdmit(head *ticket) bool {
	return head != nil && m.CanGrant() && !m.windowKeepsOut(head)
}

// mayClaim reports whether the head of a queue, which may be nil, may make a claim. One that waits for a window
// to end makes a first claim all the same, so that the window's holder learns that it is wanted.
func (m *Machine) mayClaim(head *ticket) bool {
	if head == nil || !m.CanGrant() {
		return false
	}
	return !m.windowKeepsOut(head) || head.request.once() == nil && head.id != head.lock.claimant
}

// mayJoin reports whether a reader may share the claim of other local readers. Once another node
// waits, only those may that were queued when the claim was made.
func (m *Machine) mayJoin(l *lock, t *ticket) bool {
	if l.valid == 0 || l.claim != algo.Shared || t.mode != algo.Shared || l.keepsOut(t.mode) {
		return false
	}
	if t.id > l.asked && m.algorithm.Contended(l.key) {
		m.cfg.Marks.Hit("locks: a writer elsewhere keeps a new reader out")
		return false
	}
	return true
}

// keepsOut reports whether the local holders, lost or not, conflict with mode.
func (l *lock) keepsOut(mode algo.Mode) bool {
	return l.holders.first != nil && l.holders.first.mode.Conflicts(mode)
}
