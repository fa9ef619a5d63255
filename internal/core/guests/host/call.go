package host

import (
	"container/list"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// A call is one call of a guest, as its host sees it. Exactly one of request and query is set.
type call struct {
	session *session // session is nil once the call has been released.
	id      uint64
	weight  int
	entry   *list.Element // entry is the call's place in session.order.
	dirty   bool          // dirty is true while the call is in session.dirty.

	request *locks.Request
	query   *locks.Query
}

// observe makes r the call's request, and returns it.
func (c *call) observe(r *locks.Request) *locks.Request {
	c.request, r.Observer = r, c
	return r
}

// Changed queues an update for the guest. The lock machine calls it. A session without a connection queues nothing,
// because the next connection reports every call.
func (c *call) Changed() {
	s := c.session
	if s == nil {
		return
	}
	if c.request != nil && c.request.State().Ended() {
		if s.ended == nil {
			s.ended = map[uint64]bool{}
		}
		s.ended[c.id] = true
	}
	if s.conn != nil && !c.dirty {
		s.dirty.push(c, len(s.calls))
		s.conn.Wake()
	}
}

// granted reports whether the call was ever granted. Its hold may have ended since.
func (c *call) granted() bool { return c.request != nil && c.request.Fence() != 0 }

// held reports whether the call is a valid hold.
func (c *call) held() bool { return c.granted() && c.request.State() == locks.Held }
