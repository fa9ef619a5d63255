package locks

import (
	"container/list"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// The waits of a node take each request from its start to its grant or failure.
//
// Their invariants are that Meter.Waiting counts the waiting requests, and that only waiting requests are tracked.
type waits struct {
	*env
	table   *table
	holds   *holds
	yielder *yielder

	// tracked has the waiting requests that may keep other requests waiting, for the deadlock detector.
	tracked requestSet
}

func (w *waits) check(requests []*Request) error {
	waiting := 0
	for _, r := range requests {
		if r.State() == Waiting {
			waiting++
		}
	}
	if waiting != w.meter.Waiting {
		return fmt.Errorf("%d requests wait, but %d are counted", waiting, w.meter.Waiting)
	}
	for r := range w.tracked.all() {
		if r.State() != Waiting {
			return errors.New("a request that does not wait is tracked for deadlocks")
		}
	}
	return nil
}

// start queues a new request, or refuses a try of a name that another local request holds or waits for.
func (w *waits) start(r *Request, spec *Spec) {
	switch key := lockKey(spec.Name); {
	case r.kind != nil:
		r.kind.start()
	case spec.Try && w.table.busy(key):
		w.fail(r, Refused)
	case spec.Shared:
		w.table.enqueue(&r.ticket, r, key, algo.Shared, false)
	default:
		w.table.enqueue(&r.ticket, r, key, algo.Exclusive, spec.Try)
	}
	w.yielder.consider(r)
}

// admitted continues a request whose ticket has become a holder. The node can grant during the call.
func (w *waits) admitted(t *ticket) {
	t.inheritPredecessor()
	if r := t.request; r.kind != nil {
		r.kind.admitted(t)
	} else {
		w.grant(r, w.nextFence())
	}
}

// refused continues a request whose try the algorithm has refused. The ticket is still first in its queue.
func (w *waits) refused(t *ticket) {
	if r := t.request; r.kind != nil {
		r.kind.refused(t)
	} else {
		w.fail(r, Refused)
	}
}

// limitTry fails a try after the given time if the node then has no lease. That time lets the try outlast a view change.
func (w *waits) limitTry(r *Request, after time.Duration) {
	w.setTimer(r, w.now+after, func() {
		if c := r.onceCall(); w.leased || c != nil && c.inDoubt() {
			w.limitTry(r, w.lease()/10)
			return
		}
		w.mark("locks: a try finds no quorum")
		w.fail(r, NoQuorum)
	})
}

// loseLease starts a waiting request again if it holds any of its tickets, because other nodes may now be granted those.
func (w *waits) loseLease(r *Request) {
	if r.firstTicket().state == admitted {
		w.mark("locks: a part is lost before the whole is granted")
		w.table.removeAll(r)
		r.kind.start()
	}
}

// grant ends a wait with a hold. The caller has checked that the node can grant.
func (w *waits) grant(r *Request, fence int64) {
	w.finish(r)
	w.meter.Grant(w.now - r.since)
	w.yielder.noteGrant(r)
	w.holds.begin(r, fence)
}

// fail ends a wait without a hold.
func (w *waits) fail(r *Request, why State) {
	w.finish(r)
	w.meter.Fail(why)
	w.holds.recorder.failed(r, why)
	if r.kind != nil {
		r.kind.failed()
	}
	w.table.removeAll(r)
	r.setState(why)
}

func (w *waits) finish(r *Request) {
	w.tracked.remove(r)
	w.stopTimer(r)
}

// A requestSet is a set of requests in the order in which they were added. The zero value is empty.
type requestSet struct {
	order    list.List
	elements map[*Request]*list.Element
}

func (s *requestSet) add(r *Request) {
	if s.elements == nil {
		s.elements = map[*Request]*list.Element{}
	}
	s.elements[r] = s.order.PushBack(r)
}

func (s *requestSet) remove(r *Request) {
	if s.elements != nil {
		s.removeSlow(r)
	}
}

func (s *requestSet) removeSlow(r *Request) {
	if e := s.elements[r]; e != nil {
		s.order.Remove(e)
		delete(s.elements, r)
	}
	if len(s.elements) == 0 {
		s.elements = nil // A map never shrinks.
	}
}

// all yields the requests, oldest first. The loop must not change the set.
func (s *requestSet) all() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for e := s.order.Front(); e != nil && yield(e.Value.(*Request)); {
			e = e.Next()
		}
	}
}
