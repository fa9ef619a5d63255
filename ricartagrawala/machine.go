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
	peers      algo.Set // Every other member.
	textbook   bool     // It follows the paper: it asks everybody, keeps no records, and never says ready (W5).
	clock      *lamport.Clock
	names      *algo.Table[lock]
	running    algo.Timers

	witness
	returns
	pace

	out   *algo.Effects `state:"-"`
	marks algo.Marks    `state:"-"`
}

var _ algo.Algorithm = (*Machine)(nil)

// A lock is this node's own part in one name.
type lock struct {
	slot *algo.Slot[lock]

	claim
	deferred []request // The requests that wait for our claim to end, at most one from each peer.
	permit   algo.Mode // How we may enter without asking (R4).
	told     algo.Set  // The peers that may have a record of us (W3).
	stale    bool      // It has been idle since the last sweep.
}

// A claim is this node's wait or hold. The zero value is no claim.
type claim struct {
	request
	try  bool
	held bool

	// While it waits:
	asked, replied algo.Set
	named          algo.Set // The peers whose replies it needs, whatever the quorum (W2).
	watch
}

type request struct {
	mode  algo.Mode
	stamp lamport.Stamp
}

// New starts the algorithm in a new view. The claims in cfg.Held hold without any permission: they are
// reported, so nobody else can enter without ours (W4).
func New(cfg algo.Config) *Machine {
	size := len(cfg.Members)
	peers := algo.Everyone(size).Without(cfg.Self)
	m := &Machine{
		self: cfg.Self, size: size, peers: peers, textbook: cfg.Textbook, clock: cfg.Clock, out: cfg.Out, marks: cfg.Marks,
		witness: witness{records: algo.NewTable[record](0, 0), silent: peers, unknown: peers &^ cfg.Fresh},
		returns: returns{cache: cfg.Cache, unsent: make([][]string, size)},
	}
	if m.textbook {
		m.cache, m.unknown = 0, peers
	}
	m.names = algo.NewTable[lock](m.cache, len(cfg.Held))
	for _, c := range cfg.Held {
		l := m.open(c.Name)
		l.mode, l.held, l.told = c.Mode, true, peers
	}
	if !m.textbook && !m.swamp() {
		m.report()
	}
	return m
}

// Acquire starts a claim on a name that has none. Unless it has the permission already, it asks
// afresh: the replies of old may name a member that has died since (R1).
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
	l.named = m.rivals(name, mode)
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

// Receive handles a message from another member. One that makes no sense is an error, and changes
// nothing.
func (m *Machine) Receive(from int, msg algo.Message) error {
	if !m.sensible(from, msg) {
		return fmt.Errorf("ricartagrawala: senseless %v from member %d: mode %d, stamp %v, name %q, set %b",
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
		m.onNews(from, msg)
	}
	return nil
}

// Tick handles a timer that has run out.
func (m *Machine) Tick(t algo.Timer) {
	m.running = m.running.Without(t)
	if t == algo.Short {
		m.hurry()
	} else {
		m.sweep()
	}
	for peer := range m.peers.All() {
		m.flush(peer, "")
	}
}

// State sums up what the machine remembers. Its records of others are among what it must keep.
func (m *Machine) State() algo.State {
	s := m.names.State()
	s.Busy += m.records.Len()
	return s
}

// onRequest replies at once, unless our own claim comes first (R2).
func (m *Machine) onRequest(peer int, msg algo.Message) {
	theirs, l := request{msg.Mode, msg.Stamp}, m.names.Find(msg.Name)
	oursFirst := l != nil && l.mode.Conflicts(theirs.mode) && (l.held || l.stamp.Before(theirs.stamp))
	if oursFirst && msg.Try {
		m.send(peer, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
		return
	}
	if m.silent.Has(peer) { // W5: its ready would have come first, so it follows the paper and gives nothing back.
		m.unknown = m.unknown.With(peer)
	}
	if !m.unknown.Has(peer) {
		m.note(peer, msg.Name, msg.Mode)
	}
	switch {
	case l == nil:
		m.testify(algo.Reply, msg.Name, theirs)
	case oursFirst:
		l.deferred = append(without(l.deferred, peer), theirs)
		m.noteContention(l)
		if l.mode == algo.Shared { // The other readers must learn of the writer now, not when we are done.
			m.testify(algo.Deferred, msg.Name, theirs)
		}
	default:
		m.reply(l, theirs)
		if l.waits() && l.mode.Conflicts(theirs.mode) { // W2: we are a witness to our own claim too.
			l.named = l.named.With(peer)
			m.proceed(l)
		} else if l.mode == algo.None && l.permit == algo.None {
			m.giveBack(l)
		}
	}
}

// onAnswer handles an answer to a request of ours, if that still waits for it (R3).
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
	case m.silent.Has(peer): // W5.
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

// proceed asks whoever has been named, and enters once all those and a quorum have replied (W2).
func (m *Machine) proceed(l *lock) {
	m.ask(l, l.named)
	if l.named&^l.replied != 0 || !m.quorum(l.replied) {
		m.watchOver(l)
		return
	}
	m.endWait(l, l.overdue())
	l.permit, l.claim = l.mode, claim{request: l.request, held: true}
	m.out.Granted = append(m.out.Granted, l.slot.Name)
	if len(l.deferred) > 0 {
		m.noteContention(l)
	}
}

// ask sends our request to those of the given peers that do not have it.
func (m *Machine) ask(l *lock, peers algo.Set) {
	for peer := range (peers &^ l.asked).All() {
		m.send(peer, algo.Message{Kind: algo.Request, Name: l.slot.Name, Mode: l.mode, Try: l.try, Stamp: l.stamp})
	}
	l.asked |= peers
	l.told |= peers
}

// reply gives a peer its permission, and gives up as much of ours as conflicts with it (R2).
func (m *Machine) reply(l *lock, to request) {
	if l.permit = min(l.permit, algo.Shared); to.mode == algo.Exclusive {
		l.permit = algo.None
	}
	m.testify(algo.Reply, l.slot.Name, to)
}

// endWait withdraws the requests that are unanswered, or a holder would think that it is wanted (R3).
// late says that the wait has lasted long enough to show who is slow.
func (m *Machine) endWait(l *lock, late bool) {
	m.stopWatching(l, late)
	if !l.try { // Nobody defers a try.
		for peer := range (l.asked &^ l.replied).All() {
			m.send(peer, algo.Message{Kind: algo.Cancel, Name: l.slot.Name, Stamp: l.stamp})
		}
	}
}

// leave ends our claim and answers everybody whom it kept waiting (R3).
func (m *Machine) leave(l *lock) {
	l.claim = claim{}
	for _, theirs := range l.deferred {
		m.reply(l, theirs)
	}
	l.deferred = l.deferred[:0]
	m.rest(l)
}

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

func (m *Machine) start(t algo.Timer) {
	if !m.running.Has(t) {
		m.running = m.running.With(t)
		m.out.Start(t)
	}
}

func (c *claim) waits() bool { return c.mode != algo.None && !c.held }

func without(requests []request, peer int) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return r.stamp.Node == peer })
}
