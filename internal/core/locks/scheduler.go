package locks

import "github.com/peerlock/peerlock/internal/algo"

// A scheduler makes and releases the node's claims, and admits tickets in the order of their queues. Its only state is in
// the table.
//
// Its invariant is that after run no lock is dirty, idle or able to take a step.
type scheduler struct {
	guard   *guard
	table   *table
	runner  *runner
	yielder *yielder
	waits   *waits
	once    *onceLocks
	slots   *slotTrackers
}

// run takes every possible step at each dirty lock. A step may make more locks dirty.
func (s *scheduler) run() {
	tb := s.table
	for i := 0; i < len(tb.dirty); i++ {
		l := tb.dirty[i]
		for moved := true; moved; {
			moved = s.once.concerns(l) && s.once.step(l) || s.step(l)
		}
		l.dirty = false
		if hidden(l.key) {
			s.slots.slotChanged(l)
		}
		if l.idle() {
			tb.close(l)
		} else {
			l.notifyWanted(&tb.blockers)
		}
	}
	tb.dirty = emptied(tb.dirty)
}

// step takes one step at a lock, and reports whether there was one to take.
func (s *scheduler) step(l *lock) bool {
	head, hasClaimant := l.waiters.first, l.hasClaimant()
	switch {
	case l.refused:
		l.refused = false
		if hasClaimant {
			s.waits.refused(head)
		}

	case l.granted && s.mayAdmit(head) && (hasClaimant || s.mayJoin(l, head)):
		l.waiters.remove(head)
		l.addHolder(head)
		s.waits.admitted(head)

	case l.claim != algo.None && l.valid == 0 && (l.granted || !hasClaimant):
		if hasClaimant {
			s.guard.mark("locks: a grant arrives when none may be handed out")
		}
		l.claim, l.granted, l.contended = algo.None, false, false
		if !s.guard.handedOff { // For the rest of the view, the algorithm must count a successor's holds as this node's (G4).
			s.runner.release(l.key)
		}

	case l.claim == algo.None && head != nil && s.mayClaim(l, head):
		l.claim, l.claimant, l.newestAtClaim = head.mode, head.id, s.table.newestTicket
		s.runner.acquire(l.key, head.mode, head.try)

	default:
		return false
	}
	return true
}

// mayAdmit reports whether the head of a queue, which may be nil, may become a holder once the claim is granted.
func (s *scheduler) mayAdmit(head *ticket) bool {
	return head != nil && s.guard.canGrant() && !s.once.keepsOut(head)
}

// mayClaim reports whether the node may make a claim for the head of a queue.
func (s *scheduler) mayClaim(l *lock, head *ticket) bool {
	if !s.guard.canGrant() || l.keepsOut(head.mode) || l == s.yielder.delayed {
		return false
	}
	// A request that waits for a window to end makes one claim all the same, so that the window's holder is wanted.
	return !s.once.keepsOut(head) || head.request.onceCall() == nil && head.id != l.claimant
}

// mayJoin reports whether a reader may share the claim of the local readers. Once another node waits, only the readers that
// were queued when the claim was made may do so.
func (s *scheduler) mayJoin(l *lock, t *ticket) bool {
	if l.valid == 0 || l.claim != algo.Shared || t.mode != algo.Shared || l.keepsOut(t.mode) {
		return false
	}
	if t.id > l.newestAtClaim && s.runner.algorithm.Contended(l.key) {
		s.guard.mark("locks: a writer elsewhere keeps a new reader out")
		return false
	}
	return true
}
