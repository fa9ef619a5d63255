package locks

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

// maxTime is a Lamport time that no honest member reaches. Clocks do run past the range of fences
// while a new view is agreed on, but one near its end would wrap round.
const maxTime = 1 << 48

func newAlgorithm(kind wire.Algorithm, cfg algo.Config) algo.Algorithm {
	if kind == wire.TokenRing {
		return tokenring.New(cfg)
	}
	return ricartagrawala.New(cfg)
}

// Receive handles a batch from another node. What makes no sense ends up in Output.Problem.
func (m *Machine) Receive(b wire.Batch) {
	messages, err := m.links.Receive(m.now, b)
	if err != nil && m.problem == nil {
		m.problem = err
	}
	m.courtesy.receiving = true
	for i := range messages {
		if err := m.handle(b.From, &messages[i]); err != nil {
			m.confused = true
			if m.problem == nil {
				m.problem = fmt.Errorf("from %q: %w", m.view.Members[b.From].Name, err)
			}
		}
		m.settle()
	}
	if c := &m.courtesy; c.waits != nil && c.sent != m.meter.Sent { // The peer has had its answer.
		m.endCourtesy()
		m.settle()
	}
	m.courtesy.receiving = false
}

// Pull returns the next batch for a member of View, if there is one.
func (m *Machine) Pull(member int) (wire.Batch, bool) { return m.links.Pull(member) }

// Reconnected records that what was pulled for a member of View so far may have been lost.
func (m *Machine) Reconnected(member int) { m.links.Reconnected(member) }

func (m *Machine) handle(from int, msg *algo.Message) error {
	if msg.Kind >= windowCopy && msg.Kind <= isHeld {
		return m.handleWindow(from, msg)
	}
	if msg.Kind.ForNode() {
		m.handleOwn(from, msg)
		return nil
	}
	if msg.Time > maxTime {
		return fmt.Errorf("a message has the impossible Lamport time %d", msg.Time)
	}
	m.clock.Observe(msg.Time)
	m.meter.Received++
	if m.cfg.Trace != nil {
		m.trace(Event{Kind: Received, Peer: from, Name: msg.Name, Message: *msg})
	}
	err := m.algorithm.Receive(from, *msg)
	m.absorb()
	return err
}

// send stamps a message with a time above that of every grant so far, which is what makes fences rise.
func (m *Machine) send(to int, msg algo.Message) {
	m.windows.Precede(to, msg.Name)
	msg.Time = m.clock.Tick()
	m.meter.Sent++
	if m.cfg.Trace != nil {
		m.trace(Event{Kind: Sent, Peer: to, Name: msg.Name, Message: msg})
	}
	m.links.Send(m.now, to, msg)
}

// absorb empties the effects of one call to the algorithm. It must follow each call at once: later,
// a grant could be taken for that of a newer claim.
func (m *Machine) absorb() {
	e := &m.effects
	for i := range e.Sent {
		m.send(e.Sent[i].To, e.Sent[i].Message)
	}
	for _, key := range e.Granted {
		l := m.table.find(key)
		l.granted = true
		m.touch(l)
	}
	for _, key := range e.Refused {
		l := m.table.find(key)
		l.claim, l.refused = algo.None, true
		m.touch(l)
	}
	for _, key := range e.Contended {
		if l := m.table.find(key); l != nil {
			l.contended = m.algorithm.Contended(key)
			m.touch(l) // Its holders are wanted, or readers whom a writer kept out may join after all.
		}
	}
	if e.Started != 0 {
		m.startTicks()
	}
	e.Sent, e.Granted, e.Refused, e.Contended = emptied(e.Sent), e.Granted[:0], e.Refused[:0], e.Contended[:0]
}

// emptied returns s with no elements, and without its array if a burst has made that large.
func emptied[T any](s []T) []T {
	if cap(s) > 4096 {
		return nil
	}
	return s[:0]
}
