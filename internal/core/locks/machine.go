package locks

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
	"github.com/peerlock/peerlock/internal/core/delivery"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

const (
	defaultCache   = 1 << 14
	defaultBacklog = 1 << 17
)

// Config sets up a Machine. Only Lease is needed; the sizes are for a simulator to shrink.
type Config struct {
	Lease     time.Duration // Paces the timers while there is no view.
	Textbook  bool
	Trace     func(Event) // Called inside the machine, which it must not call.
	Successor Successor   // Nil if this node inherits nothing.
	Marks     algo.Marks

	Cache      int    // How many idle names the algorithm remembers.
	FenceRange uint64 // How many of a view's fences to use, at most wire.FenceRange.
	Window     int    // How many messages may be on their way to one member.
	Backlog    int    // How many may be queued for it, beyond what a view's start takes.
	Slots      int    // How many of a semaphore's slots an inspection looks into, at most MaxLimit.
	NoYield    bool   // No caller gives way, for a test whose clock stands still.

	Windows windows.Limits
}

// A Machine is one node's locks.
type Machine struct {
	cfg      Config
	now      wire.Time
	standing *wire.Standing
	leased   bool      // Holds are valid (L2).
	quiet    wire.Time // Until then nothing is sent or granted. Zero once it has passed.
	timers   agenda.Agenda
	meter    Meter
	closeBy  wire.Time // When Close ends the holds that are left. Never before it is called.
	pinned   int       // This process's holds, and the requests that keep their names after their end.

	// What lives for one view. All are zero outside a view, and while resting in one.
	view      *wire.View
	self      int
	algorithm algo.Algorithm
	ticks     [algo.NumTimers]*agenda.Timer // The algorithm's timers. Nil unless they run.
	clock     lamport.Clock
	confused  bool // A member's message was refused, so the two may disagree from then on.

	links   *delivery.Links
	effects algo.Effects
	problem error
	output  Output

	table  table
	dirty  []*lock // Locks that may be able to move.
	serial uint64  // The latest id of a ticket or a survey.
	widest int     // The highest limit of any semaphore so far.

	bequest
	watching
	courtesy courtesy
	surveys  map[uint64]*survey
	prefixes [algo.MaxMembers]string // Of the question that each member is sending.
	detector detector

	windows    *windows.Store
	windowLink windowLink
}

// Check returns an invariant that the machine breaks between two inputs, or nil. It changes nothing,
// and its cost grows with the requests.
func (m *Machine) Check() error {
	for _, l := range m.table.all {
		if l.claim != algo.None && m.view == nil || l.valid > 0 && !m.leased {
			return fmt.Errorf("lock %q is claimed without a view, or held without a lease", l.key)
		}
	}
	var held, waits, pinned int
	for _, r := range m.requests() {
		if r.lingers() || r.State() == Held && r.guest() == nil {
			pinned++
		}
		switch r.State() {
		case Held:
			held++
		case Waiting:
			waits++
		}
	}
	switch {
	case held != m.meter.Held || waits != m.meter.Waiting:
		return fmt.Errorf("%d requests hold and %d wait, but %d and %d are counted", held, waits, m.meter.Held, m.meter.Waiting)
	case pinned != m.pinned:
		return fmt.Errorf("%d requests would hold up Close, but %d are counted", pinned, m.pinned)
	case m.detector.waits.Len() > waits:
		return errors.New("a request that does not wait is suspected of a deadlock")
	case (m.view == nil) != (m.algorithm == nil):
		return errors.New("the view and its algorithm do not come and go together")
	case len(m.dirty) > 0 || len(m.stirred) > 0 || len(m.effects.Sent) > 0:
		return errors.New("an input has left work undone")
	}
	return cmp.Or(m.table.check(), m.windows.Check(), m.links.Check())
}

// Output is what a Machine wants of its driver. Members are indices in View.
type Output struct {
	View     *wire.View
	Due      algo.Set // Members for which Pull may have something new.
	Redial   algo.Set // Members whose connections seem dead.
	Needs    wire.Needs
	Deadline wire.Time
	Problem  error // The first senseless message since the previous Output.
}

// New returns a machine that is in no view.
func New(cfg Config) *Machine {
	cfg.Cache = cmp.Or(cfg.Cache, defaultCache)
	cfg.FenceRange = cmp.Or(cfg.FenceRange, wire.FenceRange)
	cfg.Backlog = cmp.Or(cfg.Backlog, defaultBacklog)
	cfg.Slots = cmp.Or(cfg.Slots, MaxLimit)
	m := &Machine{
		cfg:      cfg,
		standing: &wire.Standing{},
		closeBy:  wire.Never,
		links:    delivery.New(delivery.Config{Window: cfg.Window, Marks: cfg.Marks}),
		table:    table{byKey: map[string]*lock{}},
		surveys:  map[uint64]*survey{},
		watching: watching{watches: map[uint64]*watch{}, posts: map[string][]post{}},
	}
	m.windowLink.m = m
	m.windows = windows.New(&m.windowLink, cfg.Windows, cfg.Marks)
	return m
}

// Advance brings the machine up to date. It comes before every other input.
func (m *Machine) Advance(now wire.Time, s *wire.Standing) {
	m.now = max(m.now, now)
	if s == m.standing && m.now < m.deadline() {
		return
	}
	couldGrant, before := m.CanGrant(), m.standing
	m.standing = s
	view := s.View
	if m.bequeathed && !sameView(view, m.view) { // G4
		view = nil
	}

	wasLeased := m.leased
	m.leased = view != nil && m.now < s.Notice
	if wasLeased && (!m.leased || s.Term != before.Term) {
		m.loseAll(before.Until)
	}
	if m.now >= m.quiet {
		m.quiet = 0
	}
	m.links.PauseSending(m.now, m.quiet != 0)

	// Timers come first, so that an expired hold is not carried into a new view.
	m.timers.Fire(m.now)
	m.windows.Advance()
	switch {
	case !sameView(view, m.view):
		m.install(view, s.Self)
	case !couldGrant && m.CanGrant():
		m.touchAll()
	}
	m.links.Advance(m.now)
	m.confirmWills()
	if m.leased != wasLeased {
		m.eachWatch(m.publish)
	}
	m.settle()
}

// Output returns what has gathered since the previous Output. It is valid until the next.
func (m *Machine) Output() *Output {
	m.windows.Pump()
	out := &m.output
	if out.View != m.view || out.Problem != nil || m.problem != nil { // Most steps are spared the write barriers.
		out.View, out.Problem, m.problem = m.view, m.problem, nil
	}
	out.Needs = m.links.Needs()
	out.Needs.NewView = out.Needs.NewView || m.confused || m.clock.Now() >= m.cfg.FenceRange/2
	out.Due, out.Redial = m.links.Take()
	out.Deadline = m.deadline()
	return out
}

// View returns the view whose lock messages the machine handles, or nil.
func (m *Machine) View() *wire.View { return m.view }

// peers returns the other members of the view, if there is one.
func (m *Machine) peers() algo.Set {
	if m.view == nil {
		return 0
	}
	return m.view.Everyone().Without(m.self)
}

// CanGrant reports whether the node may hand out a hold now.
func (m *Machine) CanGrant() bool {
	return m.leased && m.quiet == 0 && !m.bequeathed && m.clock.Now()+1 < m.cfg.FenceRange
}

// hush makes the node send and grant nothing until the given time.
func (m *Machine) hush(until wire.Time) {
	if until > m.now {
		m.quiet = max(m.quiet, until)
		m.links.PauseSending(m.now, true)
	}
}

// Lease returns the lease that is in force.
func (m *Machine) Lease() time.Duration {
	if v := m.standing.View; v != nil {
		return v.Lease
	}
	return m.cfg.Lease
}

func (m *Machine) deadline() wire.Time {
	at := min(m.timers.Next(), m.links.Deadline(), m.windows.Deadline())
	if m.leased {
		at = min(at, m.standing.Notice)
	}
	if m.quiet != 0 {
		at = min(at, m.quiet)
	}
	return at
}

// loseAll ends every hold, because the lease that ran to until is over. The algorithm lets go of
// the names at once, but nobody learns of that before until: the holders need time to stop.
func (m *Machine) loseAll(until wire.Time) {
	for _, r := range m.requests() {
		if g := r.guest(); g != nil && r.State() == Held {
			m.hush(g.LeaseEnd)
		} else if r.more != nil {
			m.hush(r.more.promised)
		}
		switch {
		case r.State() == Held:
			m.cfg.Marks.Hit("locks: a hold is lost")
			m.hush(until)
			m.lose(r)
		case r.State() == Waiting && r.more != nil && r.holdsPart():
			m.cfg.Marks.Hit("locks: a part is lost before the whole is granted")
			m.dropTickets(r)
			m.begin(r)
		case r.lingers():
			m.hush(until)
			m.disarm(r)
			m.dropTickets(r)
		}
	}
}

// install starts a new algorithm that knows only the valid holds. The waiters ask again.
func (m *Machine) install(view *wire.View, self int) {
	last := m.view
	m.view, m.self, m.algorithm, m.clock, m.confused = view, self, nil, lamport.Clock{}, false
	m.enterEstate()
	m.reopenWindows()
	m.stopTicks()
	held := make([]algo.Claim, 0, len(m.table.all))
	for _, l := range m.table.all {
		l.contended = false
		if l.valid > 0 {
			m.cfg.Marks.Hit("locks: a hold is carried into a new view")
			held = append(held, algo.Claim{Name: l.key, Mode: l.claim})
		} else {
			l.claim, l.granted = algo.None, false
		}
	}
	early := m.links.Install(view, self, m.cfg.Backlog+3*len(m.table.all)+m.windows.Backlog())
	clear(m.detector.newest[:])
	clear(m.prefixes[:])
	m.windowLink.install(view)
	m.windows.Install(view, self)
	if view != nil {
		m.startAlgorithm(held, view.Admitted(last))
	}
	m.askAgain()
	clear(m.posts)
	m.eachWatch(m.beginWatch)
	for _, b := range early {
		m.Receive(b)
	}
	m.touchAll()
}

func (m *Machine) startAlgorithm(held []algo.Claim, fresh algo.Set) {
	m.meter.Views++
	m.trace(Event{Kind: Installed})
	m.algorithm = newAlgorithm(m.view.Algorithm, algo.Config{
		Self: m.self, Members: m.view.Names(), Clock: &m.clock, Held: held, Fresh: fresh,
		Cache: m.cfg.Cache, Textbook: m.cfg.Textbook, Out: &m.effects, Marks: m.cfg.Marks, Queued: m.queued,
	})
	m.absorb()
}

func sameView(a, b *wire.View) bool {
	return a == b || a != nil && b != nil && a.ViewID == b.ViewID
}
