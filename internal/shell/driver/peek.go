package driver

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxPeeks  = 64                     // How many names a node looks at, at a time, for the sake of its errors.
	peekFresh = 250 * time.Millisecond // For how long one inspection serves the waits that join a peek.
)

// A Peek finds out who is in the way of the waits for one name, which share it. A watch follows the holders of the
// lock. An inspection shows what a watch does not: a semaphore's holders, and what keeps a name taken with no hold.
type Peek struct {
	node  *Node
	name  string
	users int
	watch *Watch

	inspection *locks.Query  // The latest.
	claims     []locks.Entry // From the latest that was answered,
	at         wire.Time     // and when that was.
}

// Peek starts or joins a peek, which must be stopped. It returns nil if there are too many.
func (n *Node) Peek(name string) *Peek {
	n.Enter()
	defer n.Exit()
	p := n.peeks[name]
	if p == nil {
		if len(n.peeks) >= maxPeeks {
			return nil
		}
		p = &Peek{node: n, name: name, watch: n.watch(name)}
		n.peeks[name] = p
	}
	if p.users++; p.inspection == nil || p.inspection.Report() != nil && n.Time-p.at > peekFresh {
		p.inspection = &locks.Query{Observer: p}
		n.Locks.Inspect(p.inspection, name, locks.InspectPatience)
	}
	return p
}

// Changed is called from inside the machine.
func (p *Peek) Changed() { p.claims, p.at = p.inspection.Report().Entries, p.node.Time }

// Obstacles returns the requests, all of one stance and the oldest last, that keep this node from the lock or the
// semaphore, and how old that news is.
func (p *Peek) Obstacles(semaphore bool) ([]locks.Entry, time.Duration) {
	n := p.node
	n.Enter()
	defer n.Exit()
	claims := func(stance locks.Stance) []locks.Entry {
		return slices.DeleteFunc(slices.Clone(p.claims), func(e locks.Entry) bool {
			node, _ := e.Who()
			return e.Semaphore != semaphore || e.Stance != stance || stance == locks.Blocks && node != n.Name
		})
	}
	if semaphore {
		return claims(locks.Holds), n.Time - p.at
	}
	if holders := p.watch.query.Report(); holders != nil && len(holders.Entries) > 0 {
		return holders.Entries, n.Time - p.watch.at
	}
	if lost := claims(locks.Blocks); len(lost) > 0 {
		return lost, n.Time - p.at
	}
	return claims(locks.Reserves), n.Time - p.at
}

// Stop leaves the peek, and ends it if nobody else shares it.
func (p *Peek) Stop() {
	n := p.node
	n.Enter()
	defer n.Exit()
	if p.users--; p.users == 0 {
		n.Locks.Conclude(&p.watch.query)
		n.Locks.Conclude(p.inspection)
		delete(n.peeks, p.name)
	}
}
