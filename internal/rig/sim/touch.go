package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A contact is what a process has received from a member of a cluster. The checker keeps it, to judge
// founders by what they could have known.
type contact struct {
	addr     string        // Where the member said that it is.
	answered time.Duration // When it last answered a ping promptly, or zero.
	leased   time.Duration // When it last said that it has a lease, or zero.
	ailed    time.Duration // When it last said that it cannot save, or zero.
}

func (p *process) noteContact(from *process, c *wire.Control) {
	s := c.From
	if s.Phase != wire.Joined {
		return
	}
	last := p.contacts[from]
	if last.addr = s.Addr; s.Leased {
		last.leased = p.w.now
	}
	if c.Kind == wire.Ailing {
		last.ailed = p.w.now
	}
	if c.Kind == wire.Pong && c.Echo.To == s.Addr && c.Echo.Sent <= p.clock() && p.clock()-c.Echo.Sent < p.lease/4 {
		last.answered = p.w.now
	}
	p.contacts[from] = last
}

// inTouch returns the running nodes whose cluster a founder must not overlook: those that have just told
// it of their lease or disk, and unless an operator has vouched for their death, those that answered it within two
// leases, or that it has known as seeds for less than that.
func (p *process) inTouch(recovery bool) algo.Set {
	var touch algo.Set
	now, twoLeases := p.w.now, 2*p.lease*9/10
	for _, n := range p.w.nodes {
		last := p.contacts[n.proc]
		spoke, answered := max(last.leased, last.ailed), max(last.answered, last.ailed)
		switch {
		case n.proc == nil || n.proc.closing || n.moved > p.booted || last.addr != "" && last.addr != n.addr:
		case spoke != 0 && now-spoke < min(p.lease/4, time.Second),
			!recovery && answered != 0 && now-answered < twoLeases,
			!recovery && now-p.booted < twoLeases && n.proc.booted < p.booted && slices.Contains(p.seeds, n.addr):
			touch = touch.With(n.id)
		}
	}
	for other, last := range p.contacts { // G5
		lately := last.leased != 0 && now-last.leased < p.lease || last.answered != 0 && now-last.answered < twoLeases
		if p.w.hosting && other.dead && other.proc == nil && lately && !recovery {
			touch = touch.With(other.id)
		}
	}
	return touch
}
