// Package gateway serves a node's locks over HTTP and JSON, to programs in any language. The node may be a member or a
// guest:
//
//	mux.Handle("/v1/", gateway.Handler(node, token))
//
// Each grant and renewal tells the client how long its hold is good for, counted from when it sent its request. The name
// stays taken for that long, whatever happens to the connection, the server or the node, unless the client unlocks. A
// client that falls silent frees its names after a lease.
//
// docs/gateway.md has the API, and the clients for Python and Node. The handler serves its OpenAPI description at
// /v1/openapi.json.
package gateway

import (
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// Handler returns a handler for the paths under /v1/. Each request must carry token as a bearer token, and must use TLS
// unless it arrives on loopback or a Unix socket. Requests from web pages are refused. If [CheckToken] refuses the token,
// every request fails with that error.
//
// The handler needs no closing. To stop quickly, close the node while the server still runs: the clients then learn that
// their holds are ending, and unlock. Any other order is as safe. Do not call [mutex.Node.Unlock] for a name that a
// client may hold, since that would release the client's hold.
func Handler(node *mutex.Node, token string) http.Handler {
	g := &gateway{node: node, access: newAccess(token), started: time.Now(), lease: cachedLease{node: node}, alarmAt: wire.Never}
	g.machine = clients.New(clients.Config{Start: g.start, Lease: g.lease.get, NewID: rand.Text})
	g.alarm = time.AfterFunc(wire.Never, func() { g.step(func(*clients.Machine) { g.alarmAt = wire.Never }) })
	g.alarm.Stop()
	return g
}

// A gateway drives a clients.Machine, which makes every decision about holds.
type gateway struct {
	node   *mutex.Node
	access access
	// started is the origin of the machine's clock. That clock may stop in a suspend, which only shortens client leases
	// and delays expiries. The time for which a hold is certain comes from the node, whose clock does not stop.
	started time.Time

	// mu is held during a step, and guards the fields below.
	mu      sync.Mutex
	machine *clients.Machine
	lease   cachedLease
	alarm   *time.Timer
	alarmAt wire.Time
}

// step gives the machine some input, and sets the alarm for its next step.
func (g *gateway) step(input func(*clients.Machine)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Since(g.started)
	g.machine.Advance(now)
	input(g.machine)
	if due := g.machine.Deadline(); due < g.alarmAt {
		g.alarmAt = due
		g.alarm.Reset(due - now)
	}
}
