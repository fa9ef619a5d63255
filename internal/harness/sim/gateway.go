package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A gateway serves clients through the node of its process, which is a member or a guest. It stands in for package
// gateway.
type gateway struct {
	p       *process
	machine *clients.Machine
	alarm   wire.Time   // alarm is the earliest time for which a step is scheduled.
	serving *clientCall // serving is the call whose request the machine is handling.
}

var errEnded = errors.New("the call has ended")

// gatewayOf returns the gateway of a process, which starts with its first request.
func (p *process) gatewayOf() *gateway {
	if p.gateway == nil {
		w, g := p.w, &gateway{p: p, alarm: wire.Never}
		g.machine = clients.New(clients.Config{
			Start: g.start,
			Lease: func() time.Duration { return w.gatewayLease },
			NewID: func() string { w.issuedIDs++; return fmt.Sprint("id", w.issuedIDs) },
			Marks: w.Marks,
		})
		p.gateway = g
	}
	return p.gateway
}

// step gives the machine some input, and schedules its next step.
func (g *gateway) step(input func()) {
	p := g.p
	g.machine.Advance(p.clock())
	input()
	if due := g.machine.Deadline(); due < g.alarm {
		g.alarm = due
		p.later(max(p.when(due)-p.w.now, 0), func() {
			if g.alarm == due {
				g.alarm = wire.Never
				g.step(func() {})
			}
		})
	}
}

// A servedCall is the call that a gateway makes at its node for a client. It is the clients.Hold of that call.
type servedCall struct {
	*call
	g        *gateway
	outer    *clients.Call
	client   *clientCall
	reported bool // reported says that the machine has been given the result of the wait, or is about to be.
	released bool // released says that the gateway has ended the call. Nothing else in its process may.
}

func (g *gateway) start(outer *clients.Call) (cancel func()) {
	p, spec := g.p, outer.Spec
	s := &servedCall{g: g, outer: outer, client: g.serving}
	s.client.started(s)
	s.call = p.newCall(locks.Spec{Name: spec.Name, Shared: spec.Shared, Limit: spec.Limit, Try: spec.MaxWait == 0}, wire.Never)
	s.served = s
	s.acquire()
	return func() {
		if !s.reported {
			s.reported = true
			s.Unlock()
		}
	}
}

// changed passes the result of the wait to the machine, after the delay of a goroutine that has to wake.
func (s *servedCall) changed() {
	if s.reported {
		return
	}
	s.reported = true
	w := s.p.w
	s.p.later(w.upTo(pick(w.rand, w.latency, w.latency, w.lease)), func() {
		s.g.step(func() {
			if s.Fence() != 0 {
				s.g.machine.Granted(s.outer, s)
			} else {
				s.Unlock()
				s.g.machine.Failed(s.outer, errEnded)
			}
		})
	})
}

// Remaining returns what Hold.Remaining would.
func (s *servedCall) Remaining() time.Duration {
	p := s.p
	if p.stepLocks(func() {}); p.guest != nil {
		return max(p.guest.Certain(&s.Request)-p.clock(), 0)
	}
	return max(p.locks.Certain(&s.Request)-p.clock(), 0)
}

func (s *servedCall) Err() error {
	if s.State() != locks.Held || s.Closing() {
		return errEnded
	}
	return nil
}

func (s *servedCall) Unlock() {
	s.released = true
	s.end()
}

// usedByClient reports whether a client counts on the hold of a call at this instant, even if that client is paused.
func (c *call) usedByClient() bool { return c.served != nil && c.served.client.valid() }

// mayReachClient reports whether a response that is still on its way could make a client count on the hold of a call.
func (c *call) mayReachClient() bool { return c.served != nil && !c.served.client.over }
