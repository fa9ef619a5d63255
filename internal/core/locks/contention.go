package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// This file keeps track of who has waited for whom. It sends no message of its own, and no grant depends on it.

// Behind returns the node whose hold a request last waited for, or "" if there was none or that is not known. For a hold at
// another member it names that member, even if the holder was its guest.
func (r *Request) Behind() string {
	if r.behind == nil {
		return ""
	}
	return *r.behind
}

// A predecessor is the node that last gave a lock up while requests were queued for it here.
type predecessor struct {
	node *string
	upTo uint64 // upTo is the id of the newest ticket at that time.
}

// notePredecessor records that a node has given up a lock, which may be nil.
func (tb *table) notePredecessor(l *lock, node *string) {
	if l != nil && l.waiters.first != nil {
		l.predecessor = predecessor{node, tb.newestTicket}
	}
}

// receiveFromReleaser passes a message to the algorithm, and notes its releaser. Any message that follows from it names the
// same releaser, since a token may pass other members on its way.
func (rn *runner) receiveFromReleaser(from int, m *wire.Message) error {
	if rn.releaser = m.Releaser & rn.peers(); rn.releaser != 0 {
		rn.table.notePredecessor(rn.table.find(m.Name), &rn.view.Members[rn.releaser.First()].Name)
	}
	err := rn.receive(from, &m.Message)
	rn.releaser = 0
	return err
}

// holder returns the name of the request's guest, or else the given name of this node.
func (r *Request) holder(node *string) *string {
	if g := r.guest(); g != nil {
		return &g.Name
	}
	return node
}

// inheritPredecessor tells the request of a ticket that has been admitted whom it waited for.
func (t *ticket) inheritPredecessor() {
	if p := t.lock.predecessor; t.id <= p.upTo {
		t.request.behind = p.node
	}
}

// Blocking returns the age of the oldest hold that a caller has had to wait for. It leaves out holds that are meant to last.
func (m *Machine) Blocking() (age time.Duration) {
	for _, r := range m.table.blockers {
		age = max(age, m.now-r.since)
	}
	return age
}

// blockers are the holds that are wanted and are not meant to last, in no order. Request.blocker is an index, plus one.
type blockers []*Request

func (b *blockers) add(r *Request) {
	if !r.purpose().Lasting() {
		*b = append(*b, r)
		r.blocker = int32(len(*b))
	}
}

func (b *blockers) remove(r *Request) {
	if r.blocker == 0 {
		return
	}
	all, n := *b, len(*b)-1
	all[r.blocker-1], all[n].blocker = all[n], r.blocker
	all[n], *b, r.blocker = nil, all[:n], 0
}
