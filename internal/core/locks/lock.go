package locks

import "github.com/peerlock/peerlock/internal/algo"

// A lock is the local state of a key that some request holds or waits for. The method flaw states its invariants.
type lock struct {
	key   string
	index int // index is the lock's position in table.all.

	waiters ticketList
	// holders all have the same mode. The ticket of a lost hold stays among them until the hold is released.
	holders ticketList
	// valid counts the holders that are not lost. While there are any, the claim is granted.
	valid int

	// claim is the mode of the node's claim on the key. It is None if the algorithm has no claim.
	claim algo.Mode
	// claimant is the id of the ticket that the claim was made for.
	claimant uint64
	// newestAtClaim is the id of the node's newest ticket when the claim was made.
	newestAtClaim uint64
	predecessor   predecessor

	granted   bool // granted is true once the algorithm has granted the claim.
	refused   bool // refused is true if the algorithm has refused a try, and the scheduler has yet to act on that.
	contended bool // contended is true while another member waits for the claim.
	notifyDue bool // notifyDue is true if some holder may not have been told that it is wanted.
	dirty     bool // dirty is true while the lock is in table.dirty.

	scanned uint16 // scanned is the number of the latest scan that has read the lock.
}

func (l *lock) idle() bool { return l.holders.first == nil && l.waiters.first == nil }

// keepsOut reports whether the local holders, lost or not, conflict with mode.
func (l *lock) keepsOut(mode algo.Mode) bool {
	return l.holders.first != nil && l.holders.first.mode.Conflicts(mode)
}

// hasClaimant reports whether the ticket that the claim was made for is still first in the queue.
func (l *lock) hasClaimant() bool { return l.waiters.first != nil && l.waiters.first.id == l.claimant }

// addHolder makes a holder of a ticket that is in no list.
func (l *lock) addHolder(t *ticket) {
	l.holders.push(t)
	t.state = admitted
	l.valid++
}

// notifyWanted tells the holders if a local or remote caller waits for them.
func (l *lock) notifyWanted(all *blockers) {
	if !l.notifyDue {
		return
	}
	if head := l.waiters.first; !l.contended && (head == nil || !l.keepsOut(head.mode)) {
		return
	}
	l.notifyDue = false
	l.notifyHolders(all)
}

// notifyHolders tells the holders that a caller waits for them, and reports whether the latest has been told.
func (l *lock) notifyHolders(all *blockers) bool {
	// The loop goes backwards because only the latest holders have not been told, and very many readers may precede them.
	for t := l.holders.last; t != nil && !t.request.wanted; t = t.prev {
		if r := t.request; r.State() == Held {
			r.wanted = true
			all.add(r)
			r.notify()
		}
	}
	return l.holders.last != nil && l.holders.last.request.wanted
}

// flaw returns an invariant that the lock breaks between two inputs, or "".
func (l *lock) flaw() string {
	valid := 0
	for t := l.holders.first; t != nil; t = t.next {
		if flaw := l.holderFlaw(t); flaw != "" {
			return flaw
		}
		if t.state == admitted {
			valid++
		}
	}
	for t := l.waiters.first; t != nil; t = t.next {
		overtaken := t.prev != nil && t.prev.id >= t.id && t.prev.request.onceCall() == nil
		if t.lock != l || t.state != queued || t.request.State() != Waiting || overtaken {
			return "a waiter's ticket is out of place"
		}
	}
	unusedGrant := l.granted && valid == 0
	switch {
	case valid != l.valid:
		return "its holders are miscounted"
	case l.idle() || l.dirty || l.refused || unusedGrant:
		return "the scheduler has left it with a step to take"
	case l.contended && !l.granted:
		return "it is contended without holding"
	case l.claim != algo.None && !l.granted && !l.hasClaimant():
		return "its claim is for nobody"
	}
	return ""
}

func (l *lock) holderFlaw(t *ticket) string {
	r := t.request
	// A successor may inherit a guest's hold of a name whose local hold is lost.
	afterLost := t.prev != nil && t.prev.state == lost && r.guest() != nil
	switch {
	case t.lock != l || t.state < admitted:
		return "a holder's ticket is out of place"
	case t.prev != nil && t.mode.Conflicts(t.prev.mode) && !afterLost:
		return "its holders conflict"
	case (t.state == lost) != (r.State() == Lost):
		return "a ticket and its request disagree on whether it is lost"
	case t.state == admitted && (!l.granted || l.claim != t.mode):
		return "a holder has no granted claim"
	case r.State() > Lost && (!r.reserved || r.timer == nil):
		return "it is kept for ever after its hold"
	}
	return ""
}

// A ticket is a request's position at one lock.
type ticket struct {
	request    *Request
	lock       *lock // lock is nil while the ticket is unqueued.
	prev, next *ticket
	id         uint64 // id is higher for each later ticket of this node.
	mode       algo.Mode
	try        bool
	state      ticketState
}

type ticketState uint8

const (
	unqueued ticketState = iota // The ticket is in no list.
	queued                      // The ticket is among the waiters.
	admitted                    // The ticket is among the holders, and the claim is granted.
	lost                        // The ticket is among the holders, but the lease under which it was admitted is over.
)

// A ticketList is a queue that tickets can leave at any position.
type ticketList struct {
	first, last *ticket
	// exclusive counts the tickets of that mode, and tries counts the tickets that are tries.
	exclusive, tries int32
}

// count adds n to the counts that include a ticket.
func (q *ticketList) count(t *ticket, n int32) {
	if t.mode == algo.Exclusive {
		q.exclusive += n
	}
	if t.try {
		q.tries += n
	}
}

func (q *ticketList) push(t *ticket) {
	q.count(t, 1)
	if t.prev = q.last; q.last == nil {
		q.first = t
	} else {
		q.last.next = t
	}
	q.last = t
}

func (q *ticketList) pushFront(t *ticket) {
	q.count(t, 1)
	if t.next = q.first; q.first == nil {
		q.last = t
	} else {
		q.first.prev = t
	}
	q.first = t
}

func (q *ticketList) remove(t *ticket) {
	q.count(t, -1)
	if t.prev == nil {
		q.first = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		q.last = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
}
