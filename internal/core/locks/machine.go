package locks

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/delivery"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/pauses"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

const (
	defaultCache   = 1 << 14
	defaultBacklog = 1 << 17
)

// Config sets up a Machine. Only Lease is required.
type Config struct {
	Name      string        // Name is the node's name. A machine with no name records no history.
	Lease     time.Duration // Lease paces the timers while the node is in no view.
	Textbook  bool          // Textbook turns off the algorithm's caching and shortcuts.
	Trace     func(Event)   // Trace is called from inside the machine, which it must not call.
	Successor Successor     // Successor is nil if this node takes over no guests.
	// OnEvict is optional, and is called like Trace after each eviction at this node, with the number of holds that ended.
	OnEvict func(target Target, holds int)
	Marks   algo.Marks
	// Pauses is optional. It watches the steps of membership, and tells a pause of the process from a lost quorum.
	Pauses *pauses.Detector

	Surroundings Surroundings // Surroundings is optional, and completes an overview.

	// The remaining fields are for tests and the simulator. Zero stands for the default.

	Cache      int    // Cache is how many idle names the algorithm remembers.
	FenceRange uint64 // FenceRange is how many of a view's fences to use. It is at most wire.FenceRange.
	Window     int    // Window is how many messages may be in flight to one member.
	Backlog    int    // Backlog is how many messages may be queued for one member, beyond those that start a view.
	Slots      int    // Slots is how many of a semaphore's slots an inspection looks at. It is at most MaxLimit.
	NoYield    bool   // NoYield turns yielding off, for a test whose clock stands still.
	Windows    windows.Limits
}

// A Machine is one member's locking. It routes each input to the part that handles it. The package comment lists the parts.
type Machine struct {
	env
	guard     guard
	table     table
	runner    runner
	scheduler scheduler
	yielder   yielder
	waits     waits
	holds     holds
	once      onceLocks
	readTries readTries
	slots     slotTrackers

	client    *queries.Client
	server    *queries.Server
	inspector inspector
	watcher   watcher
	detector  detector
	evictor   evictor
	recorder  recorder
	scanner   scanner

	sender   handoffSender
	receiver handoffReceiver

	problem error // problem is the next Output.Problem.
	// diverged is true if a message was refused in this view. Its sender may disagree with this node until the next view.
	diverged bool
	output   Output
}

// Output is what a Machine asks of its driver. Members are indices in View.
type Output struct {
	View     *wire.View
	Due      algo.Set // Due holds the members for which Pull may have a new batch.
	Redial   algo.Set // Redial holds the members whose connections seem dead.
	Needs    wire.Needs
	Deadline wire.Time // Deadline is when Advance must next be called.
	Problem  error     // Problem is about the first invalid message since the previous Output.
}

// New returns a machine that is in no view.
func New(cfg Config) *Machine {
	cfg.Cache = cmp.Or(cfg.Cache, defaultCache)
	cfg.FenceRange = cmp.Or(cfg.FenceRange, wire.FenceRange)
	cfg.Backlog = cmp.Or(cfg.Backlog, defaultBacklog)
	cfg.Slots = cmp.Or(cfg.Slots, MaxLimit)

	m := &Machine{}
	e, guard, table := &m.env, &m.guard, &m.table
	e.cfg, e.standing = cfg, &wire.Standing{}
	e.links = delivery.New(delivery.Config{Window: cfg.Window, Marks: cfg.Marks})
	store := windows.New(adapter{e, table}, cfg.Windows, cfg.Marks)
	m.client, m.server = queries.New(adapter{e, table}, answers{&m.inspector, &m.detector, &m.evictor, &m.recorder, &m.scanner}, cfg.Marks)
	m.recorder = recorder{env: e, guard: guard, history: history.New(adapter{e, table}, m.client)}

	m.guard.env = e
	m.table.byKey, m.table.node = map[string]*lock{}, &e.cfg.Name
	m.runner = runner{env: e, table: table, windows: store}
	m.yielder = yielder{env: e, table: table}
	m.scheduler = scheduler{guard: guard, table: table, runner: &m.runner, yielder: &m.yielder, waits: &m.waits, once: &m.once, slots: &m.slots}
	m.holds = holds{env: e, guard: guard, table: table, server: m.server, recorder: &m.recorder, closeBy: wire.Never}
	m.waits = waits{env: e, table: table, holds: &m.holds, yielder: &m.yielder}
	m.once = onceLocks{env: e, guard: guard, table: table, waits: &m.waits, store: store}
	m.readTries = readTries{env: e, table: table, waits: &m.waits, windows: store, probing: map[uint64]*readTry{}}
	m.slots = slotTrackers{env: e, table: table, waits: &m.waits, byName: map[string]*slotTracker{}}
	m.inspector = inspector{env: e, table: table, runner: &m.runner, slots: &m.slots, windows: store, client: m.client}
	m.watcher = watcher{env: e, client: m.client, watches: map[uint64]*watch{}}
	m.detector = detector{env: e, table: table, runner: &m.runner, waits: &m.waits, client: m.client}
	m.evictor = evictor{env: e, holds: &m.holds, windows: store, client: m.client}
	m.scanner = scanner{env: e, table: table, cycles: &m.detector.broken}
	m.sender = handoffSender{env: e, guard: guard, server: m.server}
	m.receiver = handoffReceiver{env: e, guard: guard, holds: &m.holds}
	return m
}

// Check returns an error if an invariant is broken between two inputs. It changes nothing. Its cost grows with the
// number of requests.
func (m *Machine) Check() error {
	if len(m.table.dirty) > 0 || m.server.Dirty() {
		return errors.New("an input has left work undone")
	}
	requests := m.holds.allRequests()
	return cmp.Or(m.table.check(), m.runner.check(), m.waits.check(requests), m.holds.check(requests),
		m.slots.check(), m.once.store.Check(), m.links.Check())
}

// Advance brings the machine up to date. It must be called before every other input.
func (m *Machine) Advance(now wire.Time, s *wire.Standing) {
	m.now = max(m.now, now)
	if s == m.standing && m.now < m.deadline() {
		return
	}
	couldGrant, wasLeased, before := m.guard.canGrant(), m.leased, m.standing
	view := s.View
	if m.guard.handedOff && !sameView(view, m.view) { // The successor has the holds in later views (G4).
		view = nil
	}
	m.standing, m.leased = s, view != nil && m.now < s.Notice
	if wasLeased && (!m.leased || s.Tenure != before.Tenure) {
		m.loseLease(before.Until)
	}
	m.guard.advance()

	// Timers fire first, so that an expired hold is not carried into a new view.
	m.timers.Fire(m.now)
	m.once.store.Advance()
	switch {
	case !sameView(view, m.view):
		m.install(view, s.Self, before.Until)
	case !couldGrant && m.guard.canGrant():
		m.table.markAllDirty()
	}
	m.links.Advance(m.now, s.Lagging)
	m.receiver.acknowledge()
	if m.leased != wasLeased {
		m.watcher.publishAll()
	}
	m.settle()
}

// loseLease ends every hold, because the lease that runs to until can no longer be counted on.
func (m *Machine) loseLease(until wire.Time) {
	m.recorder.notice = until - m.lease()/10
	for _, r := range m.holds.allRequests() {
		if r.State() == Waiting {
			m.waits.loseLease(r)
		} else {
			m.holds.loseLease(r, until)
		}
	}
}

// install starts every part on a new view, which may be nil. The new algorithm knows only the valid holds, so the waiters
// make their claims again. The lease of the last view ran to leasedUntil.
func (m *Machine) install(view *wire.View, self int, leasedUntil wire.Time) {
	last := m.view
	m.view, m.self, m.clock, m.diverged = view, self, lamport.Clock{}, false
	m.holds.insertInherited()
	m.sender.reset()
	m.receiver.reset()
	m.detector.reset()
	m.slots.reset()
	m.once.reopenWindows()
	unacknowledged := m.recorder.unacknowledged()
	early := m.links.Install(view, self, m.cfg.Backlog+3*len(m.table.all)+m.once.store.Backlog())
	m.once.store.Install(view, self)
	m.runner.install(last)
	m.recorder.install(leasedUntil, unacknowledged)
	m.client.Install(view, self)
	m.recorder.history.Resume()
	for _, b := range early {
		m.Receive(b)
	}
	m.table.markAllDirty()
}

// settle finishes an input. It takes every step that the input has made possible.
func (m *Machine) settle() {
	m.scheduler.run()
	if m.server.Dirty() {
		m.server.Flush()
	}
	if m.holds.closing() && m.holds.closeBlockers == 0 { // The local holders have finished, so O4 can begin.
		m.once.store.Leave(max(m.holds.closeBy, m.now+m.lease()/4))
	}
}

func (m *Machine) deadline() wire.Time {
	return min(m.timers.Next(), m.links.Deadline(), m.once.store.Deadline(), m.guard.deadline())
}

// Output returns what has gathered since the previous Output. The result is valid until the next.
func (m *Machine) Output() *Output {
	m.once.store.SendQueued()
	out := &m.output
	if out.View != m.view || out.Problem != nil || m.problem != nil { // The test spares most steps the write barriers.
		out.View, out.Problem, m.problem = m.view, m.problem, nil
	}
	out.Needs = m.links.Needs()
	out.Needs.NewView = out.Needs.NewView || m.diverged || m.clock.Now() >= m.cfg.FenceRange/2
	out.Due, out.Redial = m.links.Take()
	out.Deadline = m.deadline()
	return out
}

// Receive handles a batch from another node. An invalid message is reported in Output.Problem.
func (m *Machine) Receive(b wire.Batch) {
	messages, err := m.links.Receive(m.now, b)
	if err != nil && m.problem == nil {
		m.problem = err
	}
	m.yielder.receiving = true
	for i := range messages {
		if err := m.route(b.From, &messages[i]); err != nil {
			m.diverged = true
			if m.problem == nil {
				m.problem = fmt.Errorf("from %q: %w", m.memberName(b.From), err)
			}
		}
		m.settle()
	}
	if m.yielder.peerWasAnswered() {
		m.yielder.resume()
		m.settle()
	}
	m.yielder.receiving = false
}

// route passes a message to the part that handles it.
func (m *Machine) route(from int, message *wire.Message) error {
	switch msg := message.Node.(type) {
	case nil:
		return m.runner.receiveFromReleaser(from, message)
	case history.Record:
		m.recorder.history.Receive(msg)
	case windows.Message:
		return m.once.receive(from, msg)
	case queries.Request:
		m.server.Receive(from, msg)
	case queries.Response:
		m.client.Receive(from, msg)
	case SlotsRequest, SlotsHeld, SlotWait:
		m.slots.receive(from, msg)
	case HolderProbe:
		if msg.Shared {
			m.readTries.onProbe(from, msg)
		} else {
			m.once.onProbe(from, msg)
		}
	case HolderFound:
		if msg.Shared {
			m.readTries.onWriterFound(msg)
		} else {
			m.once.onHolderFound(msg)
		}
	case SuccessorRequest, HandoffStart, HandoffEntry, HandoffKey, HandoffEnd:
		m.receiver.receive(from, msg)
	case SuccessorOffer, HandoffAck:
		m.sender.receive(from, msg)
	default:
		return fmt.Errorf("a message has the unknown type %T", msg)
	}
	return nil
}

// Pull returns the next batch for a member of View, if there is one.
func (m *Machine) Pull(member int) (wire.Batch, bool) { return m.links.Pull(member) }

// Reconnected records that the batches which were pulled for a member of View so far may have been lost.
func (m *Machine) Reconnected(member int) { m.links.Reconnected(member) }

// Acquire starts r, which may be granted or fail during the call.
func (m *Machine) Acquire(r *Request, spec Spec) {
	r.init(&spec, m.now)
	r.kind = m.newKind(r, &spec)
	m.meter.Begin()
	switch {
	case m.holds.closing() && spec.Guest == nil:
		m.waits.fail(r, Aborted)
	case r.within() != nil && !spec.Try && m.detector.failIfReentrant(r):
	default:
		m.waits.start(r, &spec)
	}
	m.settle()
	switch {
	case r.State() != Waiting:
	case spec.Try:
		m.waits.limitTry(r, m.lease()*19/10)
	default:
		m.detector.track(r)
	}
}

// newKind returns the kind of lock that a spec asks for, or nil for a plain lock.
func (m *Machine) newKind(r *Request, spec *Spec) kind {
	switch {
	case spec.Names != nil:
		return newMultiLock(&m.waits, r, spec.Names, spec.Try)
	case spec.Limit > 0:
		return &semaphore{trackers: &m.slots, request: r, limit: spec.Limit, try: spec.Try}
	case spec.Window > 0:
		return newOnceCall(&m.once, r, spec)
	case spec.Shared && spec.Try:
		return &readTry{tries: &m.readTries, request: r}
	}
	return nil
}

// Release ends r, whether it waits or holds, and returns the state that it was in. For a guest's request, it means that the
// guest has released the hold or that the guest lease has run out.
func (m *Machine) Release(r *Request) State {
	was := r.State()
	if was == Waiting {
		m.waits.fail(r, Released)
	} else {
		m.holds.release(r)
	}
	if r.origin != nil {
		r.origin.within = nil // The outer holds no longer wait for the requests within r.
	}
	m.settle()
	return was
}

// ExpireAt ends a hold at the given time, in place of any earlier limit. The end frees the local queue too.
func (m *Machine) ExpireAt(r *Request, at wire.Time) {
	if r.State() == Held {
		m.holds.expireAt(r, at)
		m.timers.Fire(m.now)
		m.settle()
	}
}

// Revoke ends a guest's hold. Its names stay reserved until the guest releases it or the guest lease runs out.
func (m *Machine) Revoke(r *Request) {
	if r.State() == Held {
		m.holds.end(r, HostClosed, 0)
		m.settle()
	}
}

// Close begins to close the node (V3). It fails this program's waits, notifies its holders, and gives them a lease to
// finish. Guests are still served.
func (m *Machine) Close() {
	m.holds.beginClose()
	for _, r := range m.holds.allRequests() {
		switch {
		case r.guest() != nil:
		case r.State() == Waiting:
			m.waits.fail(r, Aborted)
		case r.State() == Held:
			m.holds.notifyClosing(r)
		}
	}
	m.settle()
}

// Drained reports, after Close, whether the node has passed its windows on and only guests still count on its names.
func (m *Machine) Drained() bool {
	return m.holds.closeBlockers == 0 && !m.guard.paused() && m.once.store.Left()
}

// CanGrant reports whether the node may grant a hold now.
func (m *Machine) CanGrant() bool { return m.guard.canGrant() }

// Certain returns the time up to which a hold is certain as of the latest Advance, or zero.
func (m *Machine) Certain(r *Request) wire.Time { return r.Certain(m.standing) }

// Holder returns this program's request that holds name exclusively, or nil. The hold may be lost, and may have other names.
func (m *Machine) Holder(name string) *Request { return m.table.localWriter(lockKey(name)) }

// View returns the view whose lock messages the machine handles, or nil.
func (m *Machine) View() *wire.View { return m.view }

// Lease returns the length of the lease that is in force.
func (m *Machine) Lease() time.Duration { return m.lease() }

// Standing returns the standing as of the latest Advance, or nil if holds are not valid.
func (m *Machine) Standing() *wire.Standing {
	if !m.leased {
		return nil
	}
	return m.standing
}

// Meter returns the machine's counters, which it goes on changing.
func (m *Machine) Meter() *Meter { return &m.meter }
