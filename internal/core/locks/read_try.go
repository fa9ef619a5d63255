package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// A readTry is a request that reads a name only if no writer holds it or asks for it. Usually it joins the local readers,
// or the algorithm decides its try.
//
// The node has only one claim on a name, so the request may have to queue behind another local reader. That reader may be a
// round trip from its grant, or may wait for a writer. The request finds out which by asking the members for a writer, and
// asks again after a pause for as long as it is queued.
//
// Its invariant is that only a writer or a window refuses it.
type readTry struct {
	kindBase
	tries   *readTries
	request *Request

	pause time.Duration // pause is the length of the latest pause.
	timer *timers.Timer
}

// The readTries of a node answer the probes of other members, and route the responses to their own.
type readTries struct {
	*env
	table   *table
	waits   *waits
	windows *windows.Store

	probing map[uint64]*readTry // probing has the requests that have sent a probe, by the id of their tickets.
}

func (c *readTry) start() {
	rt, r := c.tries, c.request
	key := lockKey(r.name)
	if l := rt.table.find(key); l != nil && rt.knowsOfWriter(l) {
		rt.waits.fail(r, Refused)
		return
	}
	behind := rt.table.hasWaiter(key)
	rt.table.enqueue(&r.ticket, r, key, algo.Shared, true)
	if behind {
		c.probe()
	}
	c.probeLater()
}

func (c *readTry) admitted(*ticket) {
	c.stopProbing()
	c.tries.waits.grant(c.request, c.tries.nextFence())
}

func (c *readTry) refused(*ticket) { c.tries.waits.fail(c.request, Refused) }

func (c *readTry) failed() { c.stopProbing() }

func (c *readTry) awaitedTicket() *ticket { return &c.request.ticket }

func (c *readTry) probe() {
	rt, t := c.tries, &c.request.ticket
	rt.probing[t.id] = c
	for member := range rt.peers().All() {
		rt.sendIfSpare(member, HolderProbe{Key: t.lock.key, Ticket: t.id, Shared: true})
	}
}

// probeLater looks for a writer again after a pause, unless the algorithm is deciding the request's own try by then.
func (c *readTry) probeLater() {
	rt, t := c.tries, &c.request.ticket
	c.pause = min(max(2*c.pause, rt.lease()/100), rt.lease()/8)
	c.timer = rt.timers.Start(rt.now+c.pause, func() {
		if rt.knowsOfWriter(t.lock) {
			rt.waits.fail(c.request, Refused)
			return
		}
		if t.lock.claimant != t.id {
			c.probe()
		}
		c.probeLater()
	})
}

func (c *readTry) stopProbing() {
	c.tries.timers.Stop(c.timer)
	delete(c.tries.probing, c.request.ticket.id)
}

// knowsOfWriter reports whether this node can tell that a writer or a window keeps a new reader from a lock.
func (rt *readTries) knowsOfWriter(l *lock) bool {
	return l.keepsOut(algo.Shared) || l.waiters.exclusive > 0 || l.contended || rt.windows.Reserved(l.key)
}

func (rt *readTries) onProbe(from int, probe HolderProbe) {
	l := rt.table.find(probe.Key)
	if l != nil && (l.valid > 0 && l.claim == algo.Exclusive || l.waiters.exclusive > 0) {
		rt.sendIfSpare(from, HolderFound(probe))
	}
}

func (rt *readTries) onWriterFound(found HolderFound) {
	if c := rt.probing[found.Ticket]; c != nil {
		rt.mark("locks: a writer elsewhere refuses a try that is queued behind a reader")
		rt.waits.fail(c.request, Refused)
	}
}
