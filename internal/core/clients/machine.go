package clients

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// Config sets up a Machine. The machine calls these functions, which must not call it.
type Config struct {
	// Start makes a call at the node. The driver later reports its result with Granted or Failed, even after cancel.
	Start func(*Call) (cancel func())
	// Lease returns the cluster's lease. It sets only timeouts, so it may be out of date.
	Lease func() time.Duration
	// NewID returns an id that no gateway has ever issued.
	NewID func() string
	Marks algo.Marks
}

// A Machine serves the clients of one gateway. In each step its driver calls Advance, gives it any inputs, and reads
// Deadline.
type Machine struct {
	cfg    Config
	now    wire.Time
	ids    idSet
	calls  map[string]*Call
	timers timers.Queue

	idRate, callRate, queryRate rateLimiter
}

// New returns a gateway that has issued no id.
func New(cfg Config) *Machine {
	return &Machine{cfg: cfg, ids: idSet{unused: map[string]bool{}}, calls: map[string]*Call{}}
}

// Advance begins a step. It answers the requests that have been open for long enough, and ends the calls that have expired.
func (m *Machine) Advance(now wire.Time) {
	m.now = max(m.now, now)
	m.timers.Fire(m.now)
}

// Deadline returns when the machine must next be stepped, or wire.Never.
func (m *Machine) Deadline() wire.Time { return m.timers.Next() }

// AdmitQuery returns ErrRate if a query must be refused.
func (m *Machine) AdmitQuery() error {
	if !m.queryRate.admit(m.now, QueryRate) {
		return ErrRate
	}
	return nil
}

// IssueIDs returns some ids, each of which can start one call (C1).
func (m *Machine) IssueIDs() ([]string, error) {
	if !m.idRate.admit(m.now, CallRate) {
		return nil, ErrRate
	}
	ids := make([]string, IDsPerRequest)
	for i := range ids {
		ids[i] = m.cfg.NewID()
		m.ids.add(ids[i])
	}
	return ids, nil
}

// Lock handles a request for a lock. The response comes during this step or a later one.
func (m *Machine) Lock(r *Request) {
	c, err := m.callFor(r)
	if err != nil {
		r.Respond(Response{ID: r.ID, Err: err})
		return
	}
	if c.open != nil { // Either request may be the one whose client still listens, so both get a response.
		m.cfg.Marks.Hit("gateway: two requests of one call meet")
		m.respond(c)
	}
	r.call, r.arrived, c.open = c, m.now, r
	switch {
	case !c.waiting():
		m.respond(c)
	case r.ID != "":
		m.setTimer(c, m.now+min(m.cfg.Lease()/2, MaxOpen), m.respond)
	}
}

// callFor returns the call that a request repeats, or starts a new one (C1).
func (m *Machine) callFor(r *Request) (*Call, error) {
	switch c := m.calls[r.ID]; {
	case c != nil && c.Spec != r.Spec:
		return nil, ErrIDInUse
	case c != nil:
		return c, nil
	case r.ID != "" && !m.ids.unused[r.ID]:
		m.cfg.Marks.Hit("gateway: a request comes after its id is forgotten")
		return nil, ErrUnknownID
	case len(m.calls) >= MaxCalls:
		return nil, ErrFull
	case !m.callRate.admit(m.now, CallRate):
		return nil, ErrRate
	}
	c := &Call{Spec: r.Spec, id: r.ID, expires: m.now + m.cfg.Lease()}
	if c.id == "" {
		c.id = m.cfg.NewID()
	}
	delete(m.ids.unused, c.id)
	m.calls[c.id], c.cancel = c, m.cfg.Start(c)
	return c, nil
}

// Disconnected reports that the client of a request has stopped listening. A wait that its client can repeat stays (C4).
func (m *Machine) Disconnected(r *Request) {
	switch c := r.call; {
	case c == nil || c.open != r:
	case r.ID == "":
		c.open = nil
		m.end(c)
	default:
		m.respond(c)
	}
}

// Granted reports that the node has granted a call.
func (m *Machine) Granted(c *Call, hold Hold) {
	if m.calls[c.id] != c {
		m.cfg.Marks.Hit("gateway: a grant comes after its call has ended")
		hold.Unlock()
		return
	}
	if c.hold = hold; c.open != nil {
		m.respond(c)
	}
}

// Failed reports that a call's wait has ended without a grant.
func (m *Machine) Failed(c *Call, err error) {
	if c.failure = err; c.open != nil {
		m.respond(c)
	}
}

// Renew handles a request that renews a hold. No limit on rate applies, so other clients cannot cost it its hold.
func (m *Machine) Renew(id string) Response {
	c := m.calls[id]
	if c == nil || c.hold == nil {
		return Response{ID: id, Err: ErrUnknownID}
	}
	return m.clientLease(c, m.now)
}

// Unlock ends the call of an id, whether it waits, holds or has yet to start. It reports whether there was such a call.
func (m *Machine) Unlock(id string) bool {
	delete(m.ids.unused, id) // The unlock may have overtaken its request for the lock.
	c := m.calls[id]
	if c != nil {
		m.end(c)
	}
	return c != nil
}

// respond answers a call's open request.
func (m *Machine) respond(c *Call) {
	r := c.open
	c.open = nil
	switch {
	case c.hold != nil:
		m.keep(c, m.now+m.cfg.Lease())
		r.Respond(m.clientLease(c, r.arrived))
	case c.failure != nil:
		m.end(c)
		r.Respond(Response{ID: c.id, Err: c.failure})
	default:
		m.keep(c, m.now+m.cfg.Lease())
		r.Respond(Response{ID: c.id})
	}
}

// clientLease returns the response to a request that arrived at the given time, for a call that was granted (C2).
//
// The node is asked after m.now was read. So a pause between the two shortens the client lease, and never lengthens it.
func (m *Machine) clientLease(c *Call, arrived wire.Time) Response {
	certain := m.now + c.hold.Remaining()
	if err := c.hold.Err(); err != nil {
		m.cfg.Marks.Hit("gateway: a client is told of a loss")
		return Response{ID: c.id, Err: err}
	}
	lease := m.cfg.Lease()
	m.keep(c, max(m.now+lease, certain+lease/10))
	valid := certain - arrived
	return Response{ID: c.id, Fence: c.hold.Fence(), Valid: valid - valid/50}
}

// keep puts off the expiry of a call that has no open request (C4).
func (m *Machine) keep(c *Call, until wire.Time) {
	c.expires = max(c.expires, until)
	m.setTimer(c, c.expires, m.expire)
}

func (m *Machine) expire(c *Call) {
	m.cfg.Marks.Hit("gateway: a call expires")
	m.end(c)
}

// end forgets a call, and frees its name. That is safe only if the client has unlocked or has no client lease (C3).
func (m *Machine) end(c *Call) {
	delete(m.calls, c.id)
	m.timers.Stop(c.timer)
	if r := c.open; r != nil {
		c.open = nil
		r.Respond(Response{ID: c.id, Err: ErrUnknownID})
	}
	if c.hold != nil {
		c.hold.Unlock()
	} else {
		c.cancel()
	}
}

// setTimer has run called at the given time, in place of the call's previous timer.
func (m *Machine) setTimer(c *Call, at wire.Time, run func(*Call)) {
	m.timers.Stop(c.timer)
	c.timer = m.timers.Start(at, func() { run(c) })
}
