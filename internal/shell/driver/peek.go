package driver

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxPeeks  = 64                     // How many names a node looks at, at a time, for the sake of its errors.
	peekFresh = 250 * time.Millisecond // For how long one inspection serves the waits that share a peek.

	// An inspection lists every waiter, and weighs on a guest's limits. The text of an error is worth only a few.
	lookBurst = 8
	lookGap   = 100 * time.Millisecond
)

// A target is the lock of a name, or its semaphore.
type target struct {
	name      string
	semaphore bool
}

// A Peek finds out who is in the way of the waits for one target, which share it. A watch follows the holders of a
// lock. An inspection shows what a watch does not: a semaphore's holders, and what keeps a name taken with no hold.
type Peek struct {
	target
	node  *Node
	users int
	watch *Watch // Nil for a semaphore.

	inspection *locks.Query  // The latest, if any.
	claims     []locks.Entry // From the latest that was answered,
	at         wire.Time     // and when that was.
}

// Peek starts or joins a peek, which must be stopped. It returns nil if there are too many.
func (n *Node) Peek(name string, semaphore bool) *Peek {
	n.Enter()
	defer n.Exit()
	t := target{name, semaphore}
	p := n.peeks[t]
	if p == nil {
		if len(n.peeks) >= maxPeeks {
			return nil
		}
		p = &Peek{target: t, node: n}
		if !semaphore {
			p.watch = n.watch(name)
		}
		n.peeks[t] = p
	}
	p.users++
	return p
}

// LookCloser inspects the name, unless what is in the way is known or being asked, or the node has looked too often.
func (p *Peek) LookCloser() {
	n := p.node
	n.Enter()
	defer n.Exit()
	switch {
	case len(p.holders()) > 0:
	case p.inspection != nil && (p.inspection.Report() == nil || n.Time-p.at <= peekFresh):
	case n.looksPaid-n.Time >= lookBurst*lookGap:
		p.claims = nil
	default:
		n.looksPaid = max(n.looksPaid, n.Time) + lookGap
		p.inspection = &locks.Query{Observer: p}
		n.Locks.Inspect(p.inspection, p.name, locks.InspectTimeout)
	}
}

func (p *Peek) holders() []locks.Entry {
	if p.watch == nil || p.watch.query.Report() == nil {
		return nil
	}
	return p.watch.query.Report().Entries
}

// Changed is called from inside the machine.
func (p *Peek) Changed() { p.claims, p.at = p.inspection.Report().Entries, p.node.Time }

// Obstacles returns the requests, all of one stance and the oldest last, that keep this node from the lock or the
// semaphore, and how old that news is.
func (p *Peek) Obstacles() ([]locks.Entry, time.Duration) {
	n := p.node
	n.Enter()
	defer n.Exit()
	if holders := p.holders(); len(holders) > 0 {
		return holders, n.Time - p.watch.at
	}
	stances := []locks.EntryState{locks.Blocks, locks.Reserves} // The watch knows better that a lock has no holder.
	if p.semaphore {
		stances = []locks.EntryState{locks.Blocks, locks.Holds}
	}
	for _, stance := range stances {
		claims := slices.DeleteFunc(slices.Clone(p.claims), func(e locks.Entry) bool {
			node, _ := e.Who()
			return e.Semaphore != p.semaphore || e.State != stance || stance == locks.Blocks && node != n.Name
		})
		if len(claims) > 0 {
			return claims, n.Time - p.at
		}
	}
	return nil, 0
}

// Stop leaves the peek, and ends it if nobody else shares it.
func (p *Peek) Stop() {
	n := p.node
	n.Enter()
	defer n.Exit()
	if p.users--; p.users == 0 {
		if p.watch != nil {
			n.Locks.EndQuery(&p.watch.query)
		}
		if p.inspection != nil {
			n.Locks.EndQuery(p.inspection)
		}
		delete(n.peeks, p.target)
	}
}
