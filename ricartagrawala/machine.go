package ricartagrawala

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// A Machine is one member's part of the algorithm, for one view. It is not safe for concurrent use.
type Machine struct {
	self  int
	peers algo.Set // Every other member.
	clock *lamport.Clock
	names *algo.Table[lock]
	out   *algo.Effects `state:"-"`
	marks algo.Marks    `state:"-"`
}

var _ algo.Algorithm = (*Machine)(nil)

// A lock is what this node knows about one name.
type lock struct {
	slot *algo.Slot[lock]

	claim
	mayRead  algo.Set  // The peers whose permission to read we have.
	mayWrite algo.Set  // The peers whose permission to write we have: a subset of mayRead.
	deferred []request // The requests that wait for our claim to end, at most one from each peer.
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	request
	try  bool
	held bool
}

type request struct {
	mode  algo.Mode
	stamp lamport.Stamp
}

// State sums up what the machine remembers.
func (m *Machine) State() algo.State { return m.names.State() }

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error { return m.names.Check(m.broken) }

// broken says which invariant l breaks between two calls, if any.
func (m *Machine) broken(l *lock, idle bool) string {
	switch {
	case l.mayWrite&^l.mayRead != 0 || l.mayRead&^m.peers != 0:
		return "a permission is from no peer, or to write but not to read"
	case idle != (l.claim == claim{}) || idle != (l.mode == algo.None):
		return "a name must be idle exactly if it has no claim"
	case l.waits() && (m.missing(l) == 0 || l.stamp.Node != m.self):
		return "a claim waits with no request out"
	}
	others := m.peers
	for _, theirs := range l.deferred {
		if !others.Has(theirs.stamp.Node) {
			return "a deferred request is from no peer, or is its second"
		}
		if !l.mode.Conflicts(theirs.mode) || !l.held && theirs.stamp.Before(l.stamp) {
			return "a request is deferred, and our claim does not come first"
		}
		others = others.Without(theirs.stamp.Node)
	}
	return ""
}

// New starts the algorithm in a new view. The claims in cfg.Held hold without any permission: nobody
// else can enter without ours.
func New(cfg algo.Config) *Machine {
	if cfg.Textbook {
		cfg.Cache = 0
	}
	m := &Machine{
		self:  cfg.Self,
		peers: algo.Everyone(len(cfg.Members)).Without(cfg.Self),
		clock: cfg.Clock,
		names: algo.NewTable[lock](cfg.Cache, len(cfg.Held)),
		out:   cfg.Out,
		marks: cfg.Marks,
	}
	for _, c := range cfg.Held {
		l := m.open(c.Name)
		l.mode, l.held = c.Mode, true
	}
	return m
}

// Acquire starts a claim on a name that has none, and asks the peers whose permission it lacks (R1).
func (m *Machine) Acquire(name string, mode algo.Mode, try bool) {
	l := m.open(name)
	l.mode, l.try = mode, try
	if m.missing(l) == 0 {
		m.enter(l)
		return
	}
	l.stamp = lamport.Stamp{Time: m.clock.Tick(), Node: m.self}
	for peer := range m.missing(l).All() {
		m.ask(l, peer)
	}
}

// Tick does nothing: the machine starts no timer.
func (m *Machine) Tick(algo.Timer) {}

// Release ends the claim on name, whether it waits or holds.
func (m *Machine) Release(name string) {
	l := m.names.Find(name)
	if l == nil || l.mode == algo.None {
		return
	}
	if !l.held && !l.try { // Nobody defers a try.
		for peer := range m.missing(l).All() {
			m.out.Send(peer, algo.Message{Kind: algo.Cancel, Name: name, Stamp: l.stamp})
		}
	}
	m.leave(l)
}

// Contended reports whether another member waits for the claim that holds name.
func (m *Machine) Contended(name string) bool {
	l := m.names.Find(name)
	return l != nil && l.held && len(l.deferred) > 0
}

// Receive handles a message from another member. One that makes no sense is an error, and changes
// nothing.
func (m *Machine) Receive(from int, msg algo.Message) error {
	if !m.sensible(from, msg) {
		return fmt.Errorf("ricartagrawala: senseless %v from member %d: mode %d, stamp %v, name %q",
			msg.Kind, from, msg.Mode, msg.Stamp, msg.Name)
	}
	l := m.names.Find(msg.Name)
	switch {
	case msg.Kind == algo.Request:
		m.onRequest(l, msg)
	case msg.Kind == algo.Cancel:
		m.withdraw(l, from)
	case l == nil || !l.waits() || l.stamp != msg.Stamp: // R3.
		m.marks.Hit("ra: an answer comes after its request has ended")
	case msg.Kind == algo.Reply:
		m.onReply(l, from)
	case l.try:
		m.out.Refused = append(m.out.Refused, msg.Name)
		m.leave(l)
	default:
		return fmt.Errorf("ricartagrawala: member %d refused a request for %q that was no try", from, msg.Name)
	}
	return nil
}

func (m *Machine) sensible(from int, msg algo.Message) bool {
	if from < 0 || !m.peers.Has(from) || msg.Name == "" || msg.Mode > algo.Exclusive || msg.Set != 0 {
		return false
	}
	switch msg.Kind {
	case algo.Request:
		return msg.Stamp.Node == from && msg.Mode.Valid()
	case algo.Cancel:
		return msg.Stamp.Node == from
	case algo.Reply, algo.Busy:
		return msg.Stamp.Node == m.self
	default:
		return false
	}
}

// onRequest replies at once, unless our own claim comes first (R2). l is nil for an unknown name.
func (m *Machine) onRequest(l *lock, msg algo.Message) {
	theirs, peer := request{msg.Mode, msg.Stamp}, msg.Stamp.Node
	if l == nil { // R4: we have no permission to give up, and need not remember that we replied.
		m.out.Send(peer, algo.Message{Kind: algo.Reply, Name: msg.Name, Stamp: msg.Stamp})
		return
	}
	oursFirst := l.mode.Conflicts(theirs.mode) && (l.held || l.stamp.Before(theirs.stamp))
	switch {
	case oursFirst && msg.Try:
		m.out.Send(peer, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case oursFirst:
		l.deferred = append(without(l.deferred, peer), theirs)
		m.noteContention(l)
	default:
		had := !m.missing(l).Has(peer)
		m.reply(l, theirs)
		if l.waits() && had && m.missing(l).Has(peer) {
			m.marks.Hit("ra: an older request takes a permission from a waiter")
			m.ask(l, peer)
		}
	}
}

// onReply takes a permission, and enters if it was the last one missing.
func (m *Machine) onReply(l *lock, peer int) {
	l.mayRead = l.mayRead.With(peer)
	if l.mode == algo.Exclusive {
		l.mayWrite = l.mayWrite.With(peer)
	}
	if m.missing(l) == 0 {
		m.enter(l)
	}
}

// withdraw forgets the deferred request of a peer that has stopped waiting.
func (m *Machine) withdraw(l *lock, peer int) {
	if l == nil {
		return
	}
	if rest := without(l.deferred, peer); len(rest) < len(l.deferred) {
		m.marks.Hit("ra: a deferred request is cancelled")
		l.deferred = rest
		m.noteContention(l)
	}
}

func (m *Machine) ask(l *lock, peer int) {
	m.out.Send(peer, algo.Message{Kind: algo.Request, Name: l.slot.Name, Mode: l.mode, Try: l.try, Stamp: l.stamp})
}

// reply gives a peer its permission, and gives up as much of ours as conflicts with it (R2).
func (m *Machine) reply(l *lock, to request) {
	peer := to.stamp.Node
	l.mayWrite = l.mayWrite.Without(peer)
	if to.mode == algo.Exclusive {
		l.mayRead = l.mayRead.Without(peer)
	}
	m.out.Send(peer, algo.Message{Kind: algo.Reply, Name: l.slot.Name, Stamp: to.stamp})
}

func (m *Machine) enter(l *lock) {
	l.held = true
	m.out.Granted = append(m.out.Granted, l.slot.Name)
	if len(l.deferred) > 0 {
		m.noteContention(l)
	}
}

// leave ends our claim and answers everybody whom it kept waiting (R3). The permissions that remain
// are a cache (R4).
func (m *Machine) leave(l *lock) {
	l.claim = claim{}
	for _, theirs := range l.deferred {
		m.reply(l, theirs)
	}
	l.deferred = l.deferred[:0]
	if oldest := m.names.Rest(l.slot); oldest != nil {
		m.marks.Hit("ra: an idle name is forgotten")
		m.names.Drop(oldest.slot)
	}
}

func (m *Machine) noteContention(l *lock) {
	if l.held {
		m.out.Contended = append(m.out.Contended, l.slot.Name)
	}
}

// missing returns the peers whose permission is too weak for our claim.
func (m *Machine) missing(l *lock) algo.Set {
	if l.mode == algo.Exclusive {
		return m.peers &^ l.mayWrite
	}
	return m.peers &^ l.mayRead
}

// open returns the lock of a name that is about to be claimed.
func (m *Machine) open(name string) *lock {
	l := m.names.Find(name)
	if l == nil {
		slot := m.names.Add(name)
		slot.Value.slot = slot
		return &slot.Value
	}
	if l.mode != algo.None {
		panic("ricartagrawala: two claims on one name")
	}
	m.names.Pin(l.slot)
	return l
}

func (c *claim) waits() bool { return c.mode != algo.None && !c.held }

func without(requests []request, peer int) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return r.stamp.Node == peer })
}
