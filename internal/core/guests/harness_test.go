package guests_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

// A member is a host and its lock machine. The test supplies its view, and a lease that lasts.
type member struct {
	*host.Machine
	locks    *locks.Machine
	standing *wire.Standing
	now      wire.Time
	lastID   uint64
}

// newMembers returns the members of one view. Their addresses are 10.0.0.1:1, 10.0.0.2:1 and so on.
func newMembers(count int) (members []*member) {
	view := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: 1}, Base: 1, Lease: lease, Wait: lease, Seeds: wire.SeedList{Generation: 1, Version: 1, Expect: 1, Names: []string{"m0"}}}
	for i := range count {
		view.Members = append(view.Members, wire.Member{Name: fmt.Sprint("m", i), Incarnation: uint64(i + 1), Addr: fmt.Sprintf("10.0.0.%d:1", i+1)})
	}
	for i := range count {
		m := &member{Machine: host.New(host.Config{AllowGuests: true})}
		m.standing = &wire.Standing{View: view, Self: i, Tenure: 1, Until: time.Hour, Notice: time.Hour}
		m.locks = locks.New(locks.Config{Lease: lease, Successor: m.Machine, NoYield: true})
		m.Attach(m.locks)
		m.pass(time.Second)
		members = append(members, m)
	}
	return members
}

func newMember() *member { return newMembers(1)[0] }

func (m *member) pass(d time.Duration) {
	m.now += d
	m.locks.Advance(m.now, m.standing)
	m.Advance(m.now)
}

// exchange steps the members and delivers their lock messages, until there are no more.
func exchange(members ...*member) {
	for busy := true; busy; {
		busy = false
		for _, from := range members {
			from.Settle()
			from.locks.Output()
			for _, to := range members {
				for to != from {
					batch, ok := from.locks.Pull(to.standing.Self)
					if !ok {
						break
					}
					to.locks.Receive(batch)
					busy = true
				}
			}
		}
	}
}

func newHostConn() *host.Conn { return &host.Conn{Wake: func() {}} }

// open opens a session, and returns the host's first message.
func (m *member) open(holds ...uint64) (*host.Conn, guests.HostMessage) {
	m.lastID++
	conn := newHostConn()
	m.Receive(conn, guests.Request{Hello: &guests.Hello{Session: m.lastID, Name: "g", Holds: holds}})
	return conn, m.Pull(conn)
}

// acquire calls for a new name, which it lists count times for the weight. It returns the host's first update.
func (m *member) acquire(conn *host.Conn, count int) guests.Update {
	m.lastID++
	m.Receive(conn, guests.Request{Calls: acquireCall(m.lastID, repeated(fmt.Sprint(m.lastID), count))})
	return m.Pull(conn).(*guests.Response).Updates[0]
}

// repeated returns a call for one name that weighs count, or a plain call if count is zero.
func repeated(name string, count int) locks.Spec {
	spec := locks.Spec{Name: name}
	for range count {
		spec.Names = append(spec.Names, name)
	}
	return spec
}

func acquireCall(id uint64, spec locks.Spec) []guests.Call {
	return []guests.Call{{ID: id, Op: guests.Acquire{Spec: spec}}}
}

// A client is a guest whose latest connection the test carries by hand.
type client struct {
	*guest.Machine
	conn *guest.Conn
}

func (c *client) Dial(conn *guest.Conn) { c.conn = conn }
func (*client) Wake(*guest.Conn)        {}
func (*client) Disconnect(*guest.Conn)  {}

// newClient returns a guest that has made the given calls, and is dialling the first member.
func newClient(specs ...locks.Spec) (*client, []locks.Request) {
	c, requests := &client{}, make([]locks.Request, len(specs))
	c.Machine = guest.New(guest.Config{Name: "g", Lease: lease, Network: c, Rand: rand.New(rand.NewPCG(1, 1))})
	c.Advance(time.Second)
	c.Discover([]string{"10.0.0.1:1"}, "")
	for i, spec := range specs {
		c.Acquire(&requests[i], spec)
	}
	c.Settle()
	return c, requests
}

// send gives m all that the guest has for its latest connection, and returns that.
func (c *client) send(m *member, conn *host.Conn) (sent []guests.Request) {
	for req, ok := c.Pull(c.conn); ok; req, ok = c.Pull(c.conn) {
		m.Receive(conn, req)
		sent = append(sent, req)
	}
	return sent
}

// receive gives the guest all that m has for it, and returns that.
func (c *client) receive(m *member, conn *host.Conn) (received []guests.HostMessage) {
	for msg := m.Pull(conn); msg != nil; msg = m.Pull(conn) {
		c.Receive(c.conn, msg)
		received = append(received, msg)
	}
	c.Settle()
	return received
}

// connect carries the guest's latest connection to the first of the members, for one round trip.
func (c *client) connect(members ...*member) *host.Conn {
	conn := newHostConn()
	c.send(members[0], conn)
	exchange(members...)
	c.receive(members[0], conn)
	return conn
}
