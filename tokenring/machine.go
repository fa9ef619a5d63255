package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// A Machine is one member's part of the algorithm, for one view. It is not safe for concurrent use.
type Machine struct {
	self, prev, next int
	members          []uint64 // The hashes of their names.
	silent           algo.Set // The members that have not yet reported all that they hold (T5).
	textbook         bool

	clock *lamport.Clock
	names *algo.Table[lock]
	out   *algo.Effects `state:"-"`
	marks algo.Marks    `state:"-"`
}

var _ algo.Algorithm = (*Machine)(nil)

// A lock is what this node knows about one name. Each event changes some of it, and calls settle to
// do whatever follows from that.
type lock struct {
	slot *algo.Slot[lock]
	claim

	token bool // The token is here.
	asked bool // We have asked our predecessor for it.
	owed  bool // Our successor has asked us for it.

	askedInVain bool // We have since said that nobody waits behind our Want.
	owedInVain  bool // Our successor has said so of its own.

	home   int
	unmade bool           // We are the home, and know of no token in this view so far.
	probes []algo.Message // The tries that wait here while it is unmade, at most one from each member.
	used   bool           // We have claimed the name, so it is worth a place in the cache.

	signed   bool          // Our signature is on the token, wherever that is.
	signers  algo.Set      // The other signatures, while the token is here or unmade.
	recalled lamport.Stamp // The recall that waits for our read to end, or zero.
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	mode      algo.Mode
	try       bool
	step      step
	stamp     lamport.Stamp // Gives its age while it seeks, and tells the answers to it from stale ones.
	contended bool          // Somebody waits for it to stop holding.
}

// A step says how far a claim has come. A claim may skip steps, but never goes back.
type step uint8

const (
	unclaimed step = iota
	fetching       // It waits for the home's answer.
	seeking        // It waits for the token to come round or, if it is a try, for its probe.
	recalling      // It has the token, and waits for the readers who signed it.
	holding
)

// State sums up what the machine remembers.
func (m *Machine) State() algo.State { return m.names.State() }

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error { return m.names.Check(m.broken) }

// broken says which invariant l breaks between two calls, if any.
func (m *Machine) broken(l *lock, idle bool) string {
	reads, writes := l.step == holding && l.mode == algo.Shared, l.step >= recalling && l.mode == algo.Exclusive
	switch {
	case (l.step == unclaimed) != (l.mode == algo.None):
		return "a claim lacks its mode or its step"
	case idle && (l.step != unclaimed || l.asked || l.owed || !l.used):
		return "an idle name is needed, or was never used"
	case writes && (!l.token || (l.signers == 0) != (l.step == holding)):
		return "a writer must have the token, and hold exactly if nobody else has signed it"
	case reads && !l.signed:
		return "a reader holds without its signature"
	case l.recalled != lamport.Stamp{} && !reads, l.contended && l.step != holding:
		return "somebody waits for a hold that is over"
	case l.signers.Has(m.self) || l.signers != 0 && !l.token && !l.unmade:
		return "the signatures include ours, or are here without the token"
	case l.unmade && (l.token || l.home != m.self || m.silent == 0), l.probes != nil && !l.unmade:
		return "only a home that lacks the token and a report may wait for one"
	case l.askedInVain && !l.asked, l.owedInVain && !l.owed:
		return "a want is in vain, and does not stand"
	}
	return ""
}

// New starts the algorithm in a new view, and tells the homes what this node still holds.
func New(cfg algo.Config) *Machine {
	if cfg.Textbook {
		cfg.Cache = 0
	}
	n := len(cfg.Members)
	m := &Machine{
		self:     cfg.Self,
		prev:     (cfg.Self + n - 1) % n,
		next:     (cfg.Self + 1) % n,
		silent:   algo.Everyone(n).Without(cfg.Self),
		textbook: cfg.Textbook,
		clock:    cfg.Clock,
		names:    algo.NewTable[lock](cfg.Cache, len(cfg.Held)),
		out:      cfg.Out,
		marks:    cfg.Marks,
	}
	for _, name := range cfg.Members {
		m.members = append(m.members, hash(name))
	}
	m.report(cfg.Held)
	return m
}

// Acquire starts a claim on a name that has none.
func (m *Machine) Acquire(name string, mode algo.Mode, try bool) {
	l := m.open(name)
	if l.step != unclaimed {
		panic("tokenring: two claims on one name")
	}
	known := l.used || l.asked || l.home == m.self
	l.claim, l.used = claim{mode: mode, try: try, step: seeking}, true
	if !l.token && !l.mayRead() {
		l.stamp = m.newStamp()
		if known || m.textbook {
			m.seek(l)
		} else { // T4.
			l.step = fetching
			m.out.Send(l.home, algo.Message{Kind: algo.Fetch, Name: name})
		}
	}
	m.settle(l)
}

// Tick does nothing: the ring starts no timer.
func (m *Machine) Tick(algo.Timer) {}

// Release ends the claim on name, whether it waits or holds.
func (m *Machine) Release(name string) {
	l := m.names.Find(name)
	if l == nil || l.step == unclaimed {
		return
	}
	if l.step == recalling && !l.try { // Nobody defers a try.
		m.tellSigners(l, algo.Cancel)
	}
	l.claim = claim{}
	if l.recalled != (lamport.Stamp{}) {
		m.unsign(l, l.recalled)
	}
	if m.textbook {
		l.signed = false
	}
	m.settle(l)
}

// settle does all that the state of l calls for. It may forget l, so it comes last in every event.
func (m *Machine) settle(l *lock) {
	m.serve(l)
	if l.owed && l.spare() { // T2.
		l.owed, l.owedInVain = false, false
		m.out.Send(m.next, algo.Message{Kind: algo.Pass, Name: l.slot.Name, Set: m.giveUp(l)})
	}
	m.resumeProbes(l)
	if !l.token && !l.asked && (l.owed || l.queues()) { // T1.
		l.asked = true
		m.out.Send(m.prev, algo.Message{Kind: algo.Want, Name: l.slot.Name})
	}
	m.noteContention(l)
	if l.step == unclaimed && !l.asked && !l.owed {
		m.rest(l)
	}
}

// serve takes a waiting claim as far as it can go (T2, T7).
func (m *Machine) serve(l *lock) {
	switch {
	case l.step == unclaimed || l.step == holding:
	case l.mayRead(), l.token && l.signers == 0:
		l.step, l.signed = holding, l.mode == algo.Shared
		m.out.Granted = append(m.out.Granted, l.slot.Name)
	case l.token && l.step != recalling:
		// The new stamp makes the answer to an earlier probe stale: whoever has the token decides.
		l.step, l.stamp = recalling, m.newStamp()
		m.tellSigners(l, algo.Recall)
	}
}

// onToken takes the token. Our own signature on it counts only if we still remember it.
func (m *Machine) onToken(l *lock, msg algo.Message) {
	l.token, l.unmade, l.signers = true, false, msg.Set.Without(m.self)
	if msg.Kind == algo.Pass { // A jump clears no flag (T4).
		l.asked, l.askedInVain = false, false
	}
}

// giveUp lets go of the token, and returns the signatures that travel with it.
func (m *Machine) giveUp(l *lock) algo.Set {
	signers := l.signers
	if l.signed {
		signers = signers.With(m.self)
	}
	l.token, l.signers = false, 0
	return signers
}

func (m *Machine) newStamp() lamport.Stamp { return lamport.Stamp{Time: m.clock.Tick(), Node: m.self} }

// queues reports whether the claim waits for the token to come round.
func (c *claim) queues() bool { return c.step == seeking && !c.try }

// spare reports whether the token is here and free to leave. A reader needs only its signature.
func (l *lock) spare() bool { return l.token && l.mode != algo.Exclusive }

// mayRead reports whether our claim is a read that needs nothing from anybody else.
func (l *lock) mayRead() bool { return l.mode == algo.Shared && (l.signed || l.token) }
