package guest

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = time.Second

var threeMembers = &wire.View{
	ViewID:  wire.ViewID{Epoch: 1},
	Members: []wire.Member{{Name: "a", Addr: "a:1"}, {Name: "b", Addr: "b:1"}, {Name: "c", Addr: "c:1"}},
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

// A fakeNetwork has the open connections, by address.
type fakeNetwork map[string]*Conn

func (n fakeNetwork) Dial(c *Conn)       { n[c.Addr] = c }
func (fakeNetwork) Wake(*Conn)           {}
func (n fakeNetwork) Disconnect(c *Conn) { delete(n, c.Addr) }

// A fixture is a guest whose hosts the test plays.
type fixture struct {
	*Machine
	t     *testing.T
	conns fakeNetwork
}

// newFixture returns a guest that is dialling addr, the only address in its Join.
func newFixture(t *testing.T, addr string) *fixture {
	f := &fixture{t: t, conns: fakeNetwork{}}
	f.Machine = New(Config{Lease: lease, Network: f.conns, Rand: newRand()})
	f.Discover([]string{addr}, "")
	f.Settle()
	return f
}

// stepTo steps the guest at the given time, and checks its invariants.
func (f *fixture) stepTo(now wire.Time) {
	f.Advance(now)
	f.Settle()
	require.NoError(f.t, f.Check())
}

func (f *fixture) acquire(spec locks.Spec) *locks.Request {
	r := new(locks.Request)
	f.Acquire(r, spec)
	f.stepTo(f.now)
	return r
}

// serve plays member a for one round trip on the connection to addr. It grants the calls for the given names, and
// returns the request.
func (f *fixture) serve(addr string, grants ...string) guests.Request {
	req, _ := f.Pull(f.conns[addr])
	resp := &guests.Response{Echo: f.now, GuestLease: lease * 7 / 10, Lease: lease, View: threeMembers, Host: "a:1"}
	for _, c := range req.Calls {
		for _, name := range grants {
			if c.Op.(guests.Acquire).Name == name {
				resp.Updates = append(resp.Updates, guests.Update{ID: c.ID, Snapshot: locks.Snapshot{State: locks.Held, Fence: 1}})
			}
		}
	}
	f.Receive(f.conns[addr], resp)
	f.stepTo(f.now)
	return req
}

// hold returns a hold of name at member a, which the guest reaches at addr.
func (f *fixture) hold(addr, name string) *locks.Request {
	r := f.acquire(locks.Spec{Name: name})
	f.serve(addr, name)
	require.Equal(f.t, locks.Held, r.State())
	return r
}

func (f *fixture) sessionOf(r *locks.Request) *session { return f.calls.byRequest[r].session }
