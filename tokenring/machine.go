package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// A Machine is one member's part of the algorithm, for one view. It is not safe for concurrent use.
type Machine struct {
	// self, prev and next are the indexes of this member, its predecessor and its successor.
	self, prev, next int
	// members holds the hashes of the members' names.
	members []uint64
	// unreported holds the members that have not yet reported everything that they hold (rule T5).
	unreported algo.Set
	// fresh holds the members that are new in this view, until their Ready arrives. They have nothing to report.
	fresh    algo.Set
	textbook bool

	// moved lists the names whose tokens have arrived since the previous sweep, perhaps without their homes knowing
	// (rule T9).
	moved []string
	// delayedRewants lists the names whose claims send a Rewant if they still wait when the short timer fires (rule
	// T10).
	delayedRewants []string

	clock  *lamport.Clock
	names  *algo.Table[lock]
	out    *algo.Effects          `state:"-"`
	marks  algo.Marks             `state:"-"`
	queued func(name string) bool `state:"-"`
}

var _ algo.Algorithm = (*Machine)(nil)

// A lock is this node's state for one name. Each event updates it, and then calls settle to act on the new state.
type lock struct {
	slot *algo.Slot[lock]
	claim

	token bool // token is true if the token is here.
	asked bool // asked is true if we have an outstanding Want at our predecessor.
	owed  bool // owed is true if our successor has an outstanding Want at this node.

	// askedUnneeded is true if our predecessor knows that no claim waits behind our Want.
	askedUnneeded bool
	// owedUnneeded is true if we know that no claim waits behind our successor's Want.
	owedUnneeded bool

	// awaitingReports is true at the home while it cannot create the token, because a member may still report holding
	// the name.
	awaitingReports bool
	// used is true if we have claimed the name, so that it is worth caching.
	used bool
	// stale is true if we have not claimed the name since the previous sweep.
	stale bool
	// wasContended is true if our successor was asking for the token when our last claim ended.
	wasContended bool
	// inMoved is true if the name is in Machine.moved.
	inMoved bool

	home int
	// borrower is set only at the home. It holds the member, if any, that probably has the token or gets it next.
	borrower algo.Set
	// probes holds the probes that wait here while awaitingReports is true, at most one from each member.
	probes []algo.Message
	circling

	// signed is true if our signature is on the token, wherever the token is.
	signed bool
	// signers holds the other members' signatures, while the token is here or awaitingReports is true.
	signers algo.Set
	// recalled is the stamp of the Recall that waits for our read to end, or zero.
	recalled lamport.Stamp
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	mode algo.Mode
	try  bool
	step step
	// contended is true if another member waits for this hold to end.
	contended bool
	// rewantDelayed is true if the claim relies on an implicit Want, and has not yet told the predecessor that it
	// waits.
	rewantDelayed bool
	// stamp orders the claim against probes, and distinguishes current answers from stale ones.
	stamp lamport.Stamp
}

// A step says how far a claim has come. A claim may skip steps, but never goes back.
type step uint8

const (
	unclaimed step = iota
	fetching       // The claim waits for the answer to its Fetch.
	seeking        // The claim waits for the token to come round or, if it is a try, for the result of its probe.
	recalling      // The claim has the token, and waits for the readers that signed it.
	holding
)

// New starts the algorithm in a new view, and tells the homes what this node still holds.
func New(cfg algo.Config) *Machine {
	if cfg.Textbook {
		cfg.Cache = 0
	}
	n := len(cfg.Members)
	m := &Machine{
		self:       cfg.Self,
		prev:       (cfg.Self + n - 1) % n,
		next:       (cfg.Self + 1) % n,
		unreported: algo.Everyone(n).Without(cfg.Self) &^ cfg.Fresh,
		fresh:      cfg.Fresh,
		textbook:   cfg.Textbook,
		clock:      cfg.Clock,
		names:      algo.NewTable[lock](cfg.Cache, len(cfg.Held)),
		out:        cfg.Out,
		marks:      cfg.Marks,
		queued:     cfg.Queued,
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
	direct := m.startsWithFetch(l, try)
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

// Tick handles a timer that has fired.
func (m *Machine) Tick(t algo.Timer) {
	if t == algo.Short {
		m.sendDelayedRewants()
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
	if l.step == recalling && !l.try { // A try's Recall is never deferred, so it needs no Cancel.
		m.tellSigners(l, algo.Cancel)
	}
	if l.step == holding && l.mode == algo.Exclusive && (l.streak > 0 || l.owed) {
		m.noteWrite(l)
	}
	l.claim, l.wasContended = claim{}, l.owed
	if l.recalled != (lamport.Stamp{}) {
		m.unsign(l, l.recalled)
	}
	if m.textbook {
		l.signed = false
	}
	m.settle(l)
}

// settle takes every action that the state of l calls for. It may forget l, so it must be the last step of each event.
func (m *Machine) settle(l *lock) {
	m.serve(l)
	if l.owed && l.spare() { // Our own claim is served before the token moves on (rule T2).
		m.pass(l)
	}
	m.resumeProbes(l)
	// Ask once for the token, if we or our successor need it (rule T1).
	if l.mayAsk() && (l.owed || l.queues()) {
		l.asked, l.askedUnneeded = true, !l.needed()
		m.out.Send(m.prev, algo.Message{Kind: algo.Want, Name: l.slot.Name, Try: l.askedUnneeded})
	}
	m.noteContention(l)
	if l.step == unclaimed && !l.asked && !l.owed {
		m.cacheOrForget(l)
	}
}

// serve advances a waiting claim. It grants the claim if it can, or else recalls the readers if the token is here
// (rules T2 and T7).
func (m *Machine) serve(l *lock) {
	switch {
	case l.step == unclaimed || l.step == holding:
	case l.mayRead(), l.token && l.signers == 0:
		l.step, l.signed = holding, l.mode == algo.Shared
		m.out.Granted = append(m.out.Granted, l.slot.Name)
	case l.token && l.step != recalling:
		// The member that has the token decides the claim. The new stamp makes any answer to an earlier probe stale.
		l.step, l.stamp = recalling, m.newStamp()
		m.tellSigners(l, algo.Recall)
	}
}

// onToken receives the token. Our own signature on it counts only if we still remember signing.
func (m *Machine) onToken(l *lock, from int, msg algo.Message) {
	l.token, l.awaitingReports, l.signers = true, false, msg.Set.Without(m.self)
	if msg.Kind == algo.Pass { // Only a Pass ends our Want. A Jump does not (rule T4).
		m.onPass(l, msg.Stamp, msg.Try)
	} else {
		l.borrower = 0
	}
	if fetched := l.step == fetching && !l.try; msg.Kind == algo.Pass || from != l.home && !fetched {
		m.noteMoved(l)
	}
}

// giveUp records that the token leaves this node, and returns the signatures that travel with it.
func (m *Machine) giveUp(l *lock) algo.Set {
	signers := l.signers
	if l.signed {
		signers, l.stale = signers.With(m.self), false // Keep the name until the home has learned where the token is.
	}
	l.token, l.signers = false, 0
	l.streak, l.writer, l.writerHadQueue = 0, 0, false
	return signers
}

func (m *Machine) newStamp() lamport.Stamp { return lamport.Stamp{Time: m.clock.Tick(), Node: m.self} }

// mayAsk reports whether we lack the token and have not asked for it. A home that awaits reports must not ask: its Want
// would travel round the ring back to it, and look like another member's.
func (l *lock) mayAsk() bool { return !l.token && !l.awaitingReports && !l.asked }

// queues reports whether the claim waits for the token to come round.
func (c *claim) queues() bool { return c.step == seeking && !c.try }

// spare reports whether the token is here and free to leave. A reader needs only its signature.
func (l *lock) spare() bool { return l.token && l.mode != algo.Exclusive }

// mayRead reports whether our claim is a read that needs no message, because we have signed the token or have it.
func (l *lock) mayRead() bool { return l.mode == algo.Shared && (l.signed || l.token) }
