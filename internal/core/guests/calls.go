package guests

import (
	"container/list"
	"fmt"

	"github.com/peerlock/peerlock/internal/core/locks"
)

type call struct {
	session *session // Nil once it has ended.
	id      uint64
	weight  int
	place   *list.Element
	dirty   bool

	request *locks.Request // One of these two.
	query   *locks.Query
}

func (h *Host) add(s *session, id uint64, weight int) *call {
	c := &call{session: s, id: id, weight: weight}
	s.calls[id], c.place = c, s.order.PushBack(c)
	s.weight, h.weight = s.weight+weight, h.weight+weight
	h.calls++
	return c
}

// start makes a guest's call, which queues like the host's own (G1).
func (h *Host) start(s *session, ask *Call) {
	weight := ask.weight()
	switch {
	case s.weight+weight > MaxWeight || h.weight+weight > MaxHostWeight:
		h.refuse(s, ask.ID, locks.Snapshot{State: locks.Denied, Why: fmt.Sprintf(
			"a guest may hold and wait for %d names, and the guests of one member for %d; unlock some, or make this node a member",
			MaxWeight, MaxHostWeight)})
	case ask.Inspect:
		c := h.add(s, ask.ID, weight)
		c.query = &locks.Query{Observer: c}
		if ask.Watch {
			h.locks.Watch(c.query, ask.Name)
		} else {
			h.locks.Inspect(c.query, ask.Name, locks.InspectTimeout)
		}
	default:
		c, spec := h.add(s, ask.ID, weight), ask.Spec
		if outer := s.calls[ask.Within]; outer != nil {
			spec.Within = outer.request
		}
		if spec.Guest = s.Guest; spec.Window > 0 {
			spec.Uncertainty = max(h.now-spec.Elapsed-ask.Made, 0)
		}
		c.request = &locks.Request{Observer: c}
		h.locks.Acquire(c.request, spec)
	}
}

// fewRefusals is how many a guest may leave unread, however many the others have.
const fewRefusals = 256

// refuse answers a call without making it. A guest that piles up answers which it does not read is sent away.
func (h *Host) refuse(s *session, id uint64, image locks.Snapshot) {
	if len(s.calls) >= 2*MaxWeight || h.calls >= 2*MaxHostWeight && len(s.calls) >= s.weight+fewRefusals {
		s.dismiss(News{Farewell: Gone})
		return
	}
	c := h.add(s, id, 0)
	c.request = &locks.Request{Observer: c}
	c.request.Mirror("", image)
}

// Changed is called from inside the lock machine.
func (c *call) Changed() {
	s := c.session
	if s == nil || s.seat == nil || c.dirty {
		return
	}
	if len(s.dirty) > 2*len(s.calls) { // A guest that does not read must not make the list grow.
		s.tidy()
	}
	c.dirty, s.dirty = true, append(s.dirty, c)
	s.seat.Wake()
}

func (s *session) tidy() {
	all := s.dirty
	s.dirty = nil
	for _, c := range all {
		if c.session != nil {
			s.dirty = append(s.dirty, c)
		}
	}
}

func (h *Host) release(c *call) {
	s := c.session
	delete(s.calls, c.id)
	s.order.Remove(c.place)
	s.weight, h.weight, c.session = s.weight-c.weight, h.weight-c.weight, nil
	h.calls--
	if c.query != nil {
		h.locks.EndQuery(c.query)
	} else {
		h.locks.Release(c.request)
	}
}

func (c *call) granted() bool { return c.request != nil && c.request.Fence() != 0 }
