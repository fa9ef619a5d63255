package ricartagrawala

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// A Machine is one member's part of the algorithm, for one view. It is not safe for concurrent use.
type Machine struct {
	self, size int
	// peers holds every other member.
	peers algo.Set
	// textbook selects the paper's algorithm: the machine asks every member, keeps no records and sends no reports
	// (rule W5).
	textbook bool
	clock    *lamport.Clock
	names    *algo.Table[lock]
	// running holds the timers that have been started and have not fired.
	running algo.Timers

	witness
	returns
	selection

	out   *algo.Effects `state:"-"`
	marks algo.Marks    `state:"-"`
}

var _ algo.Algorithm = (*Machine)(nil)

// A lock is this node's own state for one name.
type lock struct {
	slot *algo.Slot[lock]

	claim
	// deferred holds the requests that wait for our claim to end, at most one from each peer.
	deferred []request
	// permit is the strongest mode in which we may enter without asking (rule R4).
	permit algo.Mode
	// recordedBy holds the peers that may have a record of our request, and so must get a Return (rule W3).
	recordedBy algo.Set
	// stale is true if the name has been idle since the previous sweep.
	stale bool
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	request
	try  bool
	held bool

	// The remaining fields are used only while the claim waits.
	asked, replied algo.Set
	// named holds the peers that may have a conflicting claim. Their replies are needed in addition to a quorum (rule
	// W2).
	named algo.Set
	watch
}

type request struct {
	mode  algo.Mode
	stamp lamport.Stamp
}

// New starts the algorithm in a new view. The claims in cfg.Held keep holding, although they have no permission. That
// is safe because New reports them to the witnesses, so no other node can enter without this node's reply (rule W4).
func New(cfg algo.Config) *Machine {
	size := len(cfg.Members)
	peers := algo.Everyone(size).Without(cfg.Self)
	m := &Machine{
		self: cfg.Self, size: size, peers: peers, textbook: cfg.Textbook, clock: cfg.Clock, out: cfg.Out, marks: cfg.Marks,
		witness: witness{records: algo.NewTable[record](0, 0), unreported: peers, alwaysNamed: peers &^ cfg.Fresh},
		returns: returns{cache: cfg.Cache, unsent: make([][]string, size)},
	}
	if m.textbook {
		m.cache, m.alwaysNamed = 0, peers
	}
	m.names = algo.NewTable[lock](m.cache, len(cfg.Held))
	for _, c := range cfg.Held {
		l := m.open(c.Name)
		l.mode, l.held, l.recordedBy = c.Mode, true, peers
	}
	if !m.textbook && !m.swamp() {
		m.report()
	}
	return m
}

// Acquire starts a claim on a name that has none. If the node has a strong enough permission, the claim holds at once.
// Otherwise it sends new requests. It does not reuse earlier replies, because they may name a member that has died
// since (rule R1).
func (m *Machine) Acquire(name string, mode algo.Mode, try bool) {
	l := m.open(name)
	l.mode = mode
	if l.permit >= mode {
		l.held = true
		m.out.Granted = append(m.out.Granted, name)
		return
	}
	m.swamp()
	l.permit, l.try, l.stamp = algo.None, try, lamport.Stamp{Time: m.clock.Tick(), Node: m.self}
	l.named = m.conflicting(name, mode)
	m.ask(l, m.firstChoice(l))
	m.proceed(l)
}

// Release ends the claim on name, whether it waits or holds.
func (m *Machine) Release(name string) {
	l := m.names.Find(name)
	if l == nil || l.mode == algo.None {
		return
	}
	if !l.held {
		m.endWait(l, l.ticks > 0 && l.watched())
	}
	m.leave(l)
}

// Contended reports whether another member waits for the claim that holds name.
func (m *Machine) Contended(name string) bool {
	l := m.names.Find(name)
	return l != nil && l.held && len(l.deferred) > 0
}

// Receive handles a message from another member. An invalid message causes an error, and changes nothing.
func (m *Machine) Receive(from int, msg algo.Message) error {
	if !m.valid(from, msg) {
		return fmt.Errorf("ricartagrawala: invalid %v from member %d: mode %d, stamp %v, name %q, set %b",
			msg.Kind, from, msg.Mode, msg.Stamp, msg.Name, msg.Set)
	}
	switch msg.Kind {
	case algo.Request:
		m.onRequest(from, msg)
	case algo.Cancel:
		m.onCancel(from, msg.Name)
	case algo.Reply, algo.Busy, algo.Deferred:
		m.onAnswer(from, msg)
	default:
		m.onWitnessMessage(from, msg)
	}
	return nil
}

// Tick handles a timer that has fired.
func (m *Machine) Tick(t algo.Timer) {
	m.running = m.running.Without(t)
	if t == algo.Short {
		m.askMorePeers()
	} else {
		m.sweep()
	}
	for peer := range m.peers.All() {
		m.flush(peer, "")
	}
}

// State counts the names that the machine remembers. Its records of other members count as busy names.
func (m *Machine) State() algo.State {
	s := m.names.State()
	s.Busy += m.records.Len()
	return s
}

// onRequest replies at once, unless our own claim comes first (rule R2).
func (m *Machine) onRequest(peer int, msg algo.Message) {
	theirs, l := request{msg.Mode, msg.Stamp}, m.names.Find(msg.Name)
	oursFirst := l != nil && l.mode.Conflicts(theirs.mode) && (l.held || l.stamp.Before(theirs.stamp))
	if oursFirst && msg.Try {
		m.send(peer, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
		return
	}
	// A peer's Reported arrives before its first request. So this peer is in textbook mode and will send no Return,
	// and we must always name it (rule W5).
	if m.unreported.Has(peer) {
		m.alwaysNamed = m.alwaysNamed.With(peer)
	}
	if !m.alwaysNamed.Has(peer) {
		m.setRecord(peer, msg.Name, msg.Mode)
	}
	switch {
	case l == nil:
		m.answer(algo.Reply, msg.Name, theirs)
	case oursFirst:
		l.deferred = append(without(l.deferred, peer), theirs)
		m.noteContention(l)
		// The writer must ask the other readers now, and not only when we have finished.
		if l.mode == algo.Shared {
			m.answer(algo.Deferred, msg.Name, theirs)
		}
	default:
		m.reply(l, theirs)
		// The peer's claim comes before ours, so we need its reply (rule W2).
		if l.waits() && l.mode.Conflicts(theirs.mode) {
			l.named = l.named.With(peer)
			m.proceed(l)
		} else if l.mode == algo.None && l.permit == algo.None {
			m.giveBack(l)
		}
	}
}

// onAnswer handles a Reply, Busy or Deferred. It ignores the answer unless the request is still waiting (rule R3).
func (m *Machine) onAnswer(peer int, msg algo.Message) {
	m.noteAnswer(peer, msg.Stamp)
	l := m.names.Find(msg.Name)
	if l == nil || !l.waits() || l.stamp != msg.Stamp {
		m.marks.Hit("ra: an answer comes after its request has ended")
		return
	}
	if msg.Kind != algo.Deferred {
		l.replied = l.replied.With(peer)
	}
	switch {
	case msg.Kind == algo.Busy:
		m.out.Refused = append(m.out.Refused, msg.Name)
		m.endWait(l, l.overdue())
		m.leave(l)
		return
	case msg.Kind == algo.Deferred:
		m.marks.Hit("ra: a reader names the others to a writer")
		l.named |= msg.Set.With(peer)
	case m.unreported.Has(peer): // This peer may keep no records, so any member may conflict (rule W5).
		l.named = m.peers
	default:
		l.named |= msg.Set
	}
	m.proceed(l)
}

// onCancel forgets the deferred request of a peer that has stopped waiting for it.
func (m *Machine) onCancel(peer int, name string) {
	l := m.names.Find(name)
	if l == nil {
		return
	}
	if rest := without(l.deferred, peer); len(rest) < len(l.deferred) {
		m.marks.Hit("ra: a deferred request is cancelled")
		l.deferred = rest
		m.noteContention(l)
	}
}

// proceed sends our request to the members that have been named. It enters once all of them and a quorum have replied
// (rule W2).
func (m *Machine) proceed(l *lock) {
	m.ask(l, l.named)
	if l.named&^l.replied != 0 || !m.quorum(l.replied) {
		m.updateWatch(l)
		return
	}
	m.endWait(l, l.overdue())
	l.permit, l.claim = l.mode, claim{request: l.request, held: true}
	m.out.Granted = append(m.out.Granted, l.slot.Name)
	if len(l.deferred) > 0 {
		m.noteContention(l)
	}
}

// ask sends our request to each of the given peers that has not been sent it yet.
func (m *Machine) ask(l *lock, peers algo.Set) {
	for peer := range (peers &^ l.asked).All() {
		m.send(peer, algo.Message{Kind: algo.Request, Name: l.slot.Name, Mode: l.mode, Try: l.try, Stamp: l.stamp})
	}
	l.asked |= peers
	l.recordedBy |= peers
}

// reply gives a peer our permission to enter, and gives up as much of our own permission as conflicts with its request
// (rule R2).
func (m *Machine) reply(l *lock, to request) {
	if l.permit = min(l.permit, algo.Shared); to.mode == algo.Exclusive {
		l.permit = algo.None
	}
	m.answer(algo.Reply, l.slot.Name, to)
}

// endWait cancels the unanswered requests, so that a holder does not think that we still wait (rule R3). The late
// argument says whether the wait lasted long enough to show which peers are slow.
func (m *Machine) endWait(l *lock, late bool) {
	m.stopWatching(l, late)
	if !l.try { // A try is never deferred, so it needs no Cancel.
		for peer := range (l.asked &^ l.replied).All() {
			m.send(peer, algo.Message{Kind: algo.Cancel, Name: l.slot.Name, Stamp: l.stamp})
		}
	}
}

// leave ends our claim, and replies to every request that it deferred (rule R3).
func (m *Machine) leave(l *lock) {
	l.claim = claim{}
	for _, theirs := range l.deferred {
		m.reply(l, theirs)
	}
	l.deferred = l.deferred[:0]
	m.cacheOrReturn(l)
}

// noteContention tells the node that the set of requests waiting for its hold has changed.
func (m *Machine) noteContention(l *lock) {
	if l.held {
		m.out.Contended = append(m.out.Contended, l.slot.Name)
	}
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
	l.stale = false
	return l
}

// start starts a timer, unless it is running.
func (m *Machine) start(t algo.Timer) {
	if !m.running.Has(t) {
		m.running = m.running.With(t)
		m.out.Start(t)
	}
}

func (c *claim) waits() bool { return c.mode != algo.None && !c.held }

// without removes a peer's request from requests.
func without(requests []request, peer int) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return r.stamp.Node == peer })
}
