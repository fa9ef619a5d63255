package views

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Config describes a node to its Machine.
type Config struct {
	Name, Addr   string
	Expect       int
	Algorithm    wire.Algorithm
	Lease        time.Duration
	RecoverAfter time.Duration // Zero: never.
	Roster       bool          // F5: it asks for lists in Step.Read, and they take the place of Expect.
	Guests       bool          // Callers on other machines may count on a node's promise after it has died.

	Rand  *rand.Rand
	Wall  func() int64           // Nanoseconds since 1970. Only forming reads it.
	Save  func(wire.State) error // Makes the state durable, or is nil. Step calls it.
	Marks algo.Marks
}

// A Machine is one node's part in views, leases and forming. Its driver calls Step after every other
// method but Report, and at each Step's deadline. It is not safe for concurrent use.
type Machine struct {
	cfg   Config
	state wire.State   // What outlasts a restart, given a disk.
	said  *wire.Status // What the node says of itself.
	disk  disk

	now     wire.Time
	started wire.Time // When it began to listen: at its start, or when its disk let it.
	wake    wire.Time // When time alone next changes something.
	bound   wire.Time // Until then somebody may count on a promise of an earlier cluster, so it founds none.
	silence wire.Time // F3: until then it is Restarting, unless it leaves its view. Zero afterwards.
	stale   bool      // An input has changed something since the last think.

	peers    peerTable
	beat     heartbeat
	lease    lease
	seat     seat // Empty unless the phase is Joined.
	forming  forming
	hosts    hosts
	recovery recovery
	roster   roster
	closing  closing
	flaps    map[string]flap
	needs    wire.Needs
	looking  bool   // Discovery has yet to resolve some of the seeds.
	lost     string // Why the node's address is not its machine's, if it is not.

	out      wire.Step
	standing *wire.Standing
}

// Check returns an error if an invariant is broken, which takes a bug. They hold after every Step.
func (m *Machine) Check() error {
	st, broken := &m.state, ""
	switch {
	case m.said.Incarnation != st.Incarnation || m.said.Phase != st.Phase:
		broken = "its status is out of date"
	case m.joined() && (m.seat.self < 0 || m.seat.self != st.View.Index(st.Incarnation) || len(m.seat.backed) != len(st.View.Members)):
		broken = "its seat is not in its view"
	case st.View != nil && st.Past.Floor < st.View.Base+wire.FenceRange:
		broken = "its floor is below the fences of its view"
	case st.Ballot > st.Promised || (st.Ballot == 0) != (st.Accepted == nil):
		broken = "it has accepted what it did not promise"
	case st.Accepted != nil && (!m.joined() || st.Accepted.View.Epoch != st.View.Epoch+1):
		broken = "it has accepted a view that is not the next"
	case m.leased() && !m.mayLease():
		broken = "it has a lease while it is in no view, rests or closes"
	case m.silence != 0 && !m.seat.resting:
		broken = "it takes part in a view during its silence"
	case m.roster.outdated && m.roster.digest != 0:
		broken = "it counts on an outdated roster"
	case m.lease.notice > m.lease.until:
		broken = "its lease ends before its holders are told"
	case m.recovery.id != 0 && (!m.recovery.begun || m.joined()):
		broken = "it leads a recovery from within a view"
	default:
		return m.peers.check(m.cfg.Addr)
	}
	return errors.New(broken)
}

// disk tracks whether Machine.state is durable.
type disk struct {
	behind bool
	deaf   bool // F2: the first write, or one that failed, holds up the pings. Only the next input tells for how long.
	err    error
	retry  wire.Time
}

// New returns the Machine of a process that has just started. Saved is what Config.Save last stored,
// or nil.
func New(cfg Config, saved *wire.State, now wire.Time) *Machine {
	m := &Machine{cfg: cfg, now: now, started: now, stale: true, flaps: map[string]flap{}, standing: &wire.Standing{}}
	m.said = &wire.Status{Boot: m.randomID()}
	m.peers.byAddr = map[string]*peer{}
	m.beat.last = longAgo
	m.recovery.shut = now
	m.roster.ended = longAgo
	if saved != nil {
		m.state = *saved
	}
	switch {
	case saved == nil || saved.Name != cfg.Name:
		m.reincarnate()
	case cfg.Roster: // F5: it may have been unlisted since, and another cluster formed without it.
		m.reincarnate()
	case saved.Phase == wire.Joined:
		m.silence = now + outlast(saved.View.Wait) // F3: its locks are forgotten, and guests may still count on them.
		m.bound = max(m.bound, m.silence)
		m.sitDown()
		m.cfg.Marks.Hit("views: restarted as a member")
	case saved.Phase == wire.Voted:
		m.forming.voted = now
	}
	m.disk.deaf = m.disk.behind && cfg.Save != nil
	m.pinView()
	m.announce()
	return m
}

// Receive handles a message from another node.
func (m *Machine) Receive(now wire.Time, c wire.Control) {
	m.now = now
	p := m.note(&c)
	if p == nil {
		return
	}
	m.learn(c.View)
	m.think()
	from := m.sender(p, c.From)
	switch {
	case c.Kind == wire.Ping:
		m.onPing(p, from, &c)
	case c.Kind == wire.Form:
		m.onForm(p, c.Proposal.View)
	case c.Kind == wire.Vote:
		m.onVote(c.From)
	case from < 0: // The other kinds count only between members of one view.
	case c.Kind == wire.Pong:
		m.onPong(from, &c)
	case c.Kind == wire.Prepare, c.Kind == wire.Accept:
		m.onProposal(p, &c)
	case c.Kind == wire.Promise:
		m.onPromise(from, &c)
	case c.Kind == wire.Accepted:
		m.onAccepted(from, c.Ballot)
	}
}

// Need passes on what the lock machine asks for.
func (m *Machine) Need(now wire.Time, needs wire.Needs) {
	m.now = now
	m.stale = m.stale || needs != m.needs
	m.needs, m.closing.asked = needs, m.closing.asked || needs.Leave
}

// Step returns what is to be done. It saves the state first, and while it cannot, the node says
// nothing else and its lease is not renewed: the others drop it, and no promise of its is ever forgotten.
func (m *Machine) Step(now wire.Time) wire.Step {
	m.now = now
	m.think()
	if m.disk.err != nil {
		m.checkPublishedLease()
	}
	if m.save() {
		m.publish()
	} else {
		m.out.Send = m.excuses()
	}
	step := m.out
	m.out = wire.Step{}
	step.Peers = m.peers.changes()
	step.Standing, step.Deadline = m.standing, m.wake
	step.Left, step.Recovering = m.closing.done, m.recovery.begun
	return step
}

// think does whatever the inputs so far and the time call for.
func (m *Machine) think() {
	if m.disk.deaf {
		m.started, m.disk.deaf = m.now, m.disk.behind
	}
	for m.stale || m.now >= m.wake {
		m.stale, m.wake = false, wire.Never
		if m.await(m.silence) {
			m.silence = 0
		}
		m.beginClosing()
		m.checkLease()
		m.reviewPeers()
		m.reviewRecovery()
		switch m.state.Phase {
		case wire.Free:
			m.found()
		case wire.Voted:
			m.awaitVotes()
		case wire.Joined:
			m.survey()
			if why := m.obsolete(); why != "" {
				m.leaveView(why)
			} else {
				m.propose()
			}
		}
		if !m.stale {
			m.announce()
			m.heartbeat()
			m.readRoster()
			m.reviewClosing()
		}
	}
}

// wakeAt has the machine think again at time t, if that is still to come.
func (m *Machine) wakeAt(t wire.Time) {
	if m.now < t {
		m.wake = min(m.wake, t)
	}
}

// await waits for time t: it has the machine woken then, and reports whether the wait is over. It is for
// the steps of think. A function that only answers a question compares with m.now.
func (m *Machine) await(t wire.Time) bool {
	m.wakeAt(t)
	return m.now >= t
}

// save reports whether the state is as durable as it is meant to be.
func (m *Machine) save() bool {
	d := &m.disk
	if !d.behind || m.cfg.Save == nil {
		return true
	}
	if d.err != nil && !m.await(d.retry) {
		return false
	}
	err := m.cfg.Save(m.state)
	if err != nil && d.err == nil {
		m.cfg.Marks.Hit("views: save failed")
		m.event(wire.Trouble, diskProblem(err))
	}
	*d = disk{behind: err != nil, deaf: d.deaf || err != nil, err: err, retry: m.now + m.timing().moment()}
	if d.deaf && err == nil {
		m.wakeAt(m.now + time.Millisecond)
	}
	return err == nil
}

// excuses returns what a node that cannot save sends in place of all that it would have: each peer
// is told why there is no ping or answer.
func (m *Machine) excuses() (sent []wire.Outgoing) {
	for _, out := range m.out.Send {
		if p := m.peers.byAddr[out.To]; (out.Kind == wire.Ping || out.Kind == wire.Pong) && p != nil {
			sent = append(sent, wire.Outgoing{To: out.To, Control: wire.Control{Kind: wire.Ailing, From: m.said}})
		}
	}
	return sent
}

func (m *Machine) publish() {
	s := wire.Standing{Term: m.lease.term, Until: m.lease.until, Notice: m.lease.notice}
	if m.joined() {
		s.View, s.Self, s.Resting = m.state.View, m.seat.self, m.seat.resting
	}
	if s != *m.standing {
		changed := s
		m.standing = &changed
	}
}

func (m *Machine) send(p *peer, c wire.Control) {
	c.From = m.said
	if m.lags(p) {
		c.View = m.state.View
	}
	m.out.Send = append(m.out.Send, wire.Outgoing{To: p.addr, Control: c})
}

func (m *Machine) event(kind wire.EventKind, detail string) {
	m.out.Events = append(m.out.Events, wire.Event{Kind: kind, View: m.state.View, Detail: detail})
}

func (m *Machine) joined() bool { return m.state.Phase == wire.Joined }

func (m *Machine) randomID() uint64 { return max(m.cfg.Rand.Uint64(), 1) }
