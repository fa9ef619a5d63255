package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/wire"
)

// clientStory has clients lock through gateways that are killed, paused, closed and evicted.
var clientStory = story{name: "clients", minNodes: 2, clients: true, script: runClients, adjust: func(p *plan, r *rand.Rand) {
	p.numGuests, p.names = 2, 1+r.IntN(2)
}}

func runClients(w *world) {
	w.form()
	for range 10 {
		w.run(w.upTo(2 * w.lease))
		if w.heal(); w.oneIn(2) {
			w.faultGuests()
		} else {
			pick(w.rand, evict, evict, evict, closeNode, restart, pause, isolate)(w, w.anyNode())
		}
		w.after(w.upTo(2*w.lease), w.startAll)
	}
	w.run(2 * w.lease)
	w.heal()
	w.mustHeal()
}

// A client is a program that locks through the gateway on one node, and keeps rule C5. It makes one call at a time.
type client struct {
	w       *world
	name    string
	gateway *node
	drift   time.Duration // drift is the error of its clock's rate, in parts per million.
	resumes time.Duration // resumes is the end of its latest pause. Its clock runs during a pause.
	faults  int           // faults loses, delays and repeats one of its messages in this many. Zero does so to none.
	ids     []string
}

func (w *world) addClients() {
	// A gateway may have the wrong idea of the lease, which must cost no safety.
	w.gatewayLease = pick(w.rand, w.lease, w.lease, w.lease/4)
	for i := range 3 {
		c := &client{w: w, name: fmt.Sprint("client", i), gateway: w.anyNode(), faults: pick(w.rand, 0, 4, 20)}
		if len(w.guests) > 0 && !w.oneIn(3) {
			c.gateway = pick(w.rand, w.guests...)
		}
		if w.drift {
			c.drift = pick[time.Duration](w.rand, -maxDrift, maxDrift)
		}
		c.later(w.upTo(w.lease), c.work)
	}
}

func (c *client) clock() wire.Time { return c.w.now + c.w.now*c.drift/1e6 }

// later schedules something that the client does, once it is not paused.
func (c *client) later(delay time.Duration, do func()) {
	c.w.after(delay, func() {
		if c.w.now < c.resumes {
			c.later(c.resumes-c.w.now, do)
		} else {
			do()
		}
	})
}

// transmit carries a message between the client and its gateway.
func (c *client) transmit(deliver func()) {
	w := c.w
	for copies := 1; copies > 0; copies-- {
		delay := w.upTo(w.latency)
		if w.oneIn(c.faults) {
			delay = w.upTo(pick(w.rand, w.lease/4, 3*w.lease))
		}
		if !w.oneIn(c.faults) {
			w.after(delay, deliver)
		}
		if w.oneIn(c.faults) {
			copies++
		}
	}
}

// send carries a request to whichever process runs on the gateway's node when it arrives.
func (c *client) send(handle func(*gateway)) {
	c.transmit(func() {
		if p := c.gateway.proc; p != nil {
			p.later(0, func() { p.gatewayOf().step(func() { handle(p.gateway) }) })
		}
	})
}

// reply carries a response to the client.
func (c *client) reply(receive func()) { c.transmit(func() { c.later(0, receive) }) }

// work starts the client's next call, once it has an id.
func (c *client) work() {
	w := c.w
	if w.idle {
		return
	}
	if len(c.ids) == 0 {
		answered := false
		c.send(func(g *gateway) {
			ids, _ := g.machine.IssueIDs()
			c.reply(func() {
				if !answered {
					answered, c.ids = true, ids
				}
			})
		})
		c.later(w.lease/4, c.work)
		return
	}
	call := &clientCall{client: c, id: c.ids[0], spec: clients.Spec{Name: w.anyName(), MaxWait: pick(w.rand, 0, wire.Never, wire.Never)}}
	c.ids = c.ids[1:]
	switch w.rand.IntN(6) {
	case 0:
		call.spec.Shared, call.spec.MaxWait = !w.anyOrder, wire.Never
	case 1:
		call.spec = clients.Spec{Name: semaphore, Limit: pick(w.rand, 1, 2), MaxWait: wire.Never}
	}
	w.logf(nil, "%s asks %s for %+v as %s", c.name, c.gateway.name, call.spec, call.id)
	call.lock()
	if w.oneIn(4) { // The client gives up, or dies and is started again, at whatever point the call has reached.
		c.later(w.upTo(pick(w.rand, 4*w.latency, 2*w.lease)), func() { call.finish(w.oneIn(2)) })
	}
	if w.oneIn(6) {
		w.after(w.upTo(w.lease), func() { c.resumes = max(c.resumes, w.now+w.upTo(2*w.lease)) })
	}
}

// A clientCall is a call as its client sees it.
type clientCall struct {
	*client
	id     string
	spec   clients.Spec
	served *servedCall // served is the call that a gateway has started for it. Only the checks read it.

	requests int       // requests counts the requests for the lock. The client listens only for the response to the last.
	granted  bool      // granted says that the client has heard of the grant.
	inUse    bool      // inUse says that the program has been given the hold.
	until    wire.Time // until is the end of the client lease, by the client's clock.
	over     bool
}

func (c *clientCall) valid() bool { return c.inUse && !c.over && c.clock() < c.until }

// started checks that an id starts only one call (C1).
func (c *clientCall) started(s *servedCall) {
	if c.served != nil {
		c.w.fail("retry", "%s has started a second call with %s", c.name, c.id)
	}
	c.served = s
}

// lock sends a request for the lock, and repeats it if no response comes.
func (c *clientCall) lock() {
	w := c.w
	if w.idle {
		c.finish(w.oneIn(2))
	}
	if c.over {
		return
	}
	c.requests++
	number, sent := c.requests, c.clock()
	listening := func() bool { return !c.over && !c.granted && c.requests == number }
	c.send(func(g *gateway) {
		if w.idle { // The request is lost, since the last checks need names that nobody else asks for.
			return
		}
		r := &clients.Request{ID: c.id, Spec: c.spec, Respond: func(resp clients.Response) {
			limit := c.certainAtGateway(resp)
			c.reply(func() {
				if listening() {
					c.receive(resp, sent, limit)
				}
			})
		}}
		g.serving = c
		g.machine.Lock(r)
		if w.oneIn(c.faults) {
			g.p.later(w.upTo(w.lease/2), func() { g.step(func() { g.machine.Disconnected(r) }) })
		}
	})
	c.later(pick(w.rand, w.lease/8, w.lease), func() {
		if listening() {
			c.lock()
		}
	})
}

// renew renews the hold four times in a lease, until the call is over.
func (c *clientCall) renew() {
	if c.w.idle || c.clock() >= c.until && c.w.oneIn(2) {
		c.finish(c.w.oneIn(2))
	}
	if c.over {
		return
	}
	sent := c.clock()
	c.send(func(g *gateway) {
		resp := g.machine.Renew(c.id)
		limit := c.certainAtGateway(resp)
		c.reply(func() { c.receive(resp, sent, limit) })
	})
	c.later(c.w.lease/4, c.renew)
}

// certainAtGateway returns the true time until which the gateway's own hold is certain, as a response is made.
func (c *clientCall) certainAtGateway(resp clients.Response) time.Duration {
	if resp.Fence == 0 {
		return 0
	}
	p := c.served.p
	return p.when(p.clock() + c.served.Remaining())
}

// receive handles the response to a request that was sent at the given time. Limit is only for the checks.
func (c *clientCall) receive(resp clients.Response, sent wire.Time, limit time.Duration) {
	switch {
	case c.over:
	case resp.Err != nil && c.inUse: // The program may take the rest of its client lease to stop.
	case resp.Err != nil:
		if errors.Is(resp.Err, clients.ErrUnknownID) {
			c.ids = nil
		}
		c.finish(true)
	case resp.Fence == 0:
		c.lock()
	case c.inUse && c.clock() >= c.until: // The loss is final.
	default:
		c.until = max(c.until, sent+resp.Valid)
		c.use()
		c.checkClientLease(sent+resp.Valid, limit)
	}
}

// use starts the renewals, and gives the hold to the program once it is valid.
func (c *clientCall) use() {
	w := c.w
	if !c.granted {
		c.granted = true
		c.later(0, c.renew)
	}
	if !c.inUse && c.clock() < c.until {
		w.Marks.Hit("sim: a client holds")
		w.logf(nil, "%s holds %s", c.name, c.id)
		c.inUse = true
		c.later(w.upTo(pick(w.rand, 4*w.latency, w.lease, 4*w.lease)), func() { c.finish(true) })
	}
}

// checkClientLease checks a client lease that ends at the given time by the client's clock. One that is too long gives
// two holders only if a fault follows at just the right time, so it is also checked against the gateway's own hold.
func (c *clientCall) checkClientLease(end wire.Time, limit time.Duration) {
	if c.valid() && c.served.overtaken {
		c.w.fail("exclusion", "%s holds %v, after another was granted it", c.name, c.served.call)
	}
	if end -= end * c.drift / (1e6 + c.drift); end > limit {
		c.w.fail("client lease", "%s counts on %v until %v, but its gateway only until %v", c.name, c.served.call, end, limit)
	}
}

// finish ends the call, and starts the next. A client that has died does not unlock.
func (c *clientCall) finish(unlock bool) {
	if c.over {
		return
	}
	c.w.logf(nil, "%s is done with %s, and unlocks: %v", c.name, c.id, unlock)
	if c.over = true; unlock {
		c.send(func(g *gateway) { g.machine.Unlock(c.id) })
	}
	c.later(c.w.upTo(c.w.lease), c.work)
}

// hasClients reports whether clients take part in a history. They do in their own story, and in a quarter of the
// other histories whose story allows them.
func (p *plan) hasClients(seed uint64) bool {
	return p.story.clients && (seed%4 == 0 || p.story.name == clientStory.name)
}
