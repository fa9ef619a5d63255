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
	fresh            algo.Set // Those that have nothing to report, and whose ready is yet to come.
	textbook         bool

	moved []string // The names whose tokens have strayed here since the last sweep (T9).
	tacit []string // Those whose claims wait behind an assumed want, and have yet to say so (T10).

	clock  *lamport.Clock
	names  *algo.Table[lock]
	out    *algo.Effects          `state:"-"`
	marks  algo.Marks             `state:"-"`
	queued func(name string) bool `state:"-"`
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

	unmade   bool // We are the home, and know of no token in this view so far.
	used     bool // We have claimed the name, so it is worth a place in the cache.
	stale    bool // But not since the last sweep.
	rivalled bool // Our successor was asking for it when our last claim ended.
	astray   bool // The name is in Machine.moved.

	home     int
	borrower algo.Set       // At the home: the member, if any, that is thought to have the token, or to get it next.
	probes   []algo.Message // The tries that wait here while it is unmade, at most one from each member.
	circling

	signed   bool          // Our signature is on the token, wherever that is.
	signers  algo.Set      // The other signatures, while the token is here or unmade.
	recalled lamport.Stamp // The recall that waits for our read to end, or zero.
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	mode      algo.Mode
	try       bool
	step      step
	contended bool          // Somebody waits for it to stop holding.
	tacit     bool          // It counts on an assumed want, and has told nobody that it waits.
	stamp     lamport.Stamp // Gives its age while it seeks, and tells the answers to it from stale ones.
}

// A step says how far a claim has come. A claim may skip steps, but never goes back.
type step uint8

const (
	unclaimed step = iota
	fetching       // It waits for the answer to its fetch.
	seeking        // It waits for the token to come round or, if it is a try, for its probe.
	recalling      // It has the token, and waits for the readers who signed it.
	holding
)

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
		silent:   algo.Everyone(n).Without(cfg.Self) &^ cfg.Fresh,
		fresh:    cfg.Fresh,
		textbook: cfg.Textbook,
		clock:    cfg.Clock,
		names:    algo.NewTable[lock](cfg.Cache, len(cfg.Held)),
		out:      cfg.Out,
		marks:    cfg.Marks,
		queued:   cfg.Queued,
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
	direct := m.goesDirect(l, try)
	l.claim, l.used, l.stale = claim{mode: mode, try: try, step: seeking}, true, false
	if !l.token && !l.mayRead() {
		l.stamp = m.newStamp()
		if direct && m.fetch(l) {
			l.step = fetching
		} else {
			m.seek(l)
		}
	}
	m.settle(l)
}

// Tick does what has waited for a timer.
func (m *Machine) Tick(t algo.Timer) {
	if t == algo.Short {
		m.speakUp()
	} else {
		m.sweep()
		m.tellHomes()
	}
}

// Release ends the claim on name, whether it waits or holds.
func (m *Machine) Release(name string) {
	l := m.names.Find(name)
	if l == nil || l.step == unclaimed {
		return
	}
	if l.step == recalling && !l.try { // Nobody defers a try.
		m.tellSigners(l, algo.Cancel)
	}
	if l.step == holding && l.mode == algo.Exclusive && (l.streak > 0 || l.owed) {
		m.noteWrite(l)
	}
	l.claim, l.rivalled = claim{}, l.owed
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
		m.pass(l)
	}
	m.resumeProbes(l)
	// T1. A Want for a token that is yet to be made here would go round to its sender, and pass for a waiter.
	if !l.token && !l.unmade && !l.asked && (l.owed || l.queues()) {
		l.asked, l.askedInVain = true, !l.needed()
		m.out.Send(m.prev, algo.Message{Kind: algo.Want, Name: l.slot.Name, Try: l.askedInVain})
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
func (m *Machine) onToken(l *lock, from int, msg algo.Message) {
	l.token, l.unmade, l.signers = true, false, msg.Set.Without(m.self)
	if msg.Kind == algo.Pass { // A jump clears no flag (T4).
		m.onPass(l, msg.Stamp, msg.Try)
	} else {
		l.borrower = 0
	}
	if fetched := l.step == fetching && !l.try; msg.Kind == algo.Pass || from != l.home && !fetched {
		m.noteStray(l)
	}
}

// giveUp lets go of the token, and returns the signatures that travel with it.
func (m *Machine) giveUp(l *lock) algo.Set {
	signers := l.signers
	if l.signed {
		signers, l.stale = signers.With(m.self), false // The home needs a sweep to learn where it goes.
	}
	l.token, l.signers = false, 0
	l.streak, l.writer, l.crowded = 0, 0, false
	return signers
}

func (m *Machine) newStamp() lamport.Stamp { return lamport.Stamp{Time: m.clock.Tick(), Node: m.self} }

// queues reports whether the claim waits for the token to come round.
func (c *claim) queues() bool { return c.step == seeking && !c.try }

// spare reports whether the token is here and free to leave. A reader needs only its signature.
func (l *lock) spare() bool { return l.token && l.mode != algo.Exclusive }

// mayRead reports whether our claim is a read that needs nothing from anybody else.
func (l *lock) mayRead() bool { return l.mode == algo.Shared && (l.signed || l.token) }
