package explore_test

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// released is Ricart-Agrawala as a node of wire version 1 runs it, for one name and with room to cache
// it: a permission from every peer, each good until that peer asks. It must not follow changes to the code.
type released struct {
	self  int
	peers algo.Set
	clock *lamport.Clock
	out   *algo.Effects `state:"-"`

	claim             algo.Message // Our request, or zero.
	held              bool
	mayRead, mayWrite algo.Set
	deferred          []algo.Message
}

func newReleased(cfg algo.Config) algo.Algorithm {
	m := &released{self: cfg.Self, peers: algo.Everyone(len(cfg.Members)).Without(cfg.Self), clock: cfg.Clock, out: cfg.Out}
	for _, c := range cfg.Held {
		m.claim, m.held = algo.Message{Name: c.Name, Mode: c.Mode}, true
	}
	return m
}

func (m *released) Tick(algo.Timer)           {}
func (m *released) State() algo.State         { return algo.State{} }
func (m *released) Check() error              { return nil }
func (*released) Parties(string) algo.Parties { return algo.Parties{} }

func (m *released) Contended(name string) bool {
	return m.held && name == m.claim.Name && len(m.deferred) > 0
}

func (m *released) Acquire(name string, mode algo.Mode, try bool) {
	if m.claim = (algo.Message{Kind: algo.Request, Name: name, Mode: mode, Try: try}); m.missing() != 0 {
		m.claim.Stamp = lamport.Stamp{Time: m.clock.Tick(), Node: m.self}
	}
	for peer := range m.missing().All() {
		m.out.Send(peer, m.claim)
	}
	m.enterIfAllowed()
}

func (m *released) Release(name string) {
	if !m.held && !m.claim.Try {
		for peer := range m.missing().All() {
			m.out.Send(peer, algo.Message{Kind: algo.Cancel, Name: name, Stamp: m.claim.Stamp})
		}
	}
	m.claim, m.held = algo.Message{}, false
	for _, theirs := range m.deferred {
		m.reply(theirs)
	}
	m.deferred = nil
}

func (m *released) Receive(from int, msg algo.Message) error {
	waits := m.claim.Mode != algo.None && !m.held
	switch {
	case msg.Kind >= 38: // Its node drops these.
	case msg.Kind > algo.Cancel || msg.Set != 0 || msg.Name == "":
		return fmt.Errorf("a node of wire version 1 refuses %+v", msg)
	case msg.Kind == algo.Cancel:
		m.withdraw(from)
	case msg.Kind == algo.Request:
		m.onRequest(from, msg, waits)
	case !waits || msg.Stamp != m.claim.Stamp:
	case msg.Kind == algo.Busy:
		m.out.Refused = append(m.out.Refused, msg.Name)
		m.Release(msg.Name)
	default:
		if m.mayRead = m.mayRead.With(from); m.claim.Mode == algo.Exclusive {
			m.mayWrite = m.mayWrite.With(from)
		}
		m.enterIfAllowed()
	}
	if m.held {
		m.out.Contended = append(m.out.Contended, m.claim.Name)
	}
	return nil
}

func (m *released) onRequest(from int, msg algo.Message, waits bool) {
	oursFirst := m.claim.Mode.Conflicts(msg.Mode) && (m.held || m.claim.Stamp.Before(msg.Stamp))
	switch {
	case oursFirst && msg.Try:
		m.out.Send(from, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case oursFirst:
		m.withdraw(from)
		m.deferred = append(m.deferred, msg)
	default:
		had := !m.missing().Has(from)
		if m.reply(msg); waits && had && m.missing().Has(from) {
			m.out.Send(from, m.claim)
		}
	}
}

func (m *released) withdraw(peer int) {
	m.deferred = slices.DeleteFunc(m.deferred, func(r algo.Message) bool { return r.Stamp.Node == peer })
}

func (m *released) reply(to algo.Message) {
	peer := to.Stamp.Node
	if m.mayWrite = m.mayWrite.Without(peer); to.Mode == algo.Exclusive {
		m.mayRead = m.mayRead.Without(peer)
	}
	m.out.Send(peer, algo.Message{Kind: algo.Reply, Name: to.Name, Stamp: to.Stamp})
}

func (m *released) enterIfAllowed() {
	if m.held = m.missing() == 0; m.held {
		m.out.Granted = append(m.out.Granted, m.claim.Name)
	}
}

func (m *released) missing() algo.Set {
	if m.claim.Mode == algo.Exclusive {
		return m.peers &^ m.mayWrite
	}
	return m.peers &^ m.mayRead
}
