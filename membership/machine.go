package membership

import (
	"errors"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Machine is one node's part in views, leases and forming. Its driver calls Step after every other method but
// Report, and at each Step's deadline. It is not safe for concurrent use.
type Machine struct {
	*env
	peers     peerTable
	pinger    pinger
	memory    memory
	lease     lease
	admission admission
	forming   forming
	recovery  recovery
	closing   closing
	warnings  warnings
	roster    *roster // It is nil unless the node has one.

	// A node is always one incarnation, which is a founder until it is a member.
	incarnation uint64
	founder     founder
	member      *member   // It is nil unless the node is in a view.
	stuck       stopwatch // For how long the member's view has been unable to go on while a new cluster could.

	needs    wire.Needs
	lost     string // Why the node's address is not its machine's, if it is not.
	standing *wire.Standing
	spare    *wire.Standing // Unused memory for the next standing, or nil.
	hears    []uint64       // Scratch space for announce.
}

// New returns the Machine of a process that has just started. Saved is what its DataDir has, or nil.
func New(cfg Config, saved *wire.State, now wire.Time) *Machine {
	e := &env{schedule: schedule{now: now, dirty: true}, cfg: cfg, timing: timing(cfg.Lease)}
	e.status = &wire.Status{Boot: e.randomID()}
	m := &Machine{env: e, memory: newMemory(e, saved), lease: lease{env: e}, standing: &wire.Standing{}}
	m.peers = peerTable{env: e, byAddr: map[string]*peer{}}
	m.pinger = pinger{env: e, peers: &m.peers, last: longAgo}
	m.admission = admission{env: e, peers: &m.peers, flaps: map[string]flap{}}
	m.recovery = recovery{env: e, peers: &m.peers}
	m.closing = closing{env: e, peers: &m.peers}
	m.warnings = warnings{env: e, peers: &m.peers}
	if cfg.Roster {
		m.roster = newRoster(e, &m.peers)
	}
	m.forming = forming{env: e, peers: &m.peers, roster: m.roster, recovery: &m.recovery, leaseSeen: now}
	m.trackView()
	m.reincarnate(now)
	return m
}

// Check returns an error if an invariant is broken, which takes a bug. The invariants hold after every Step.
func (m *Machine) Check() error {
	var broken string
	switch member := m.member; {
	case m.status.Incarnation != m.incarnation || m.status.Phase != m.phase():
		broken = "its status is out of date"
	case m.lease.unexpired() && (member == nil || member.consents()):
		broken = "it has a lease while it is in no view, or consents to its drop"
	case m.lease.notice > m.lease.until:
		broken = "its lease ends before its holders are told"
	case member == nil:
	case member.view.Members[member.self].Incarnation != m.incarnation:
		broken = "it is not in its view"
	case m.memory.state.Floor < member.view.Base+wire.FenceRange:
		broken = "its floor is below the fences of its view"
	case member.acceptor.ballot > member.acceptor.promised:
		broken = "it has accepted what it did not promise"
	case m.recovery.id != 0:
		broken = "it leads a recovery from within a view"
	}
	if broken != "" {
		return errors.New(broken)
	}
	return m.peers.check()
}

// Receive handles a message from another node.
func (m *Machine) Receive(now wire.Time, c wire.Control) {
	m.now = now
	p := m.peers.onMessage(&c)
	if p == nil {
		return
	}
	m.learn(c.View)
	m.review()
	from := -1
	if m.member != nil {
		from = m.member.sender(p, c.From)
	}
	switch {
	case c.Kind == wire.Ping: // Any node gets an answer, but only a member that is not stranded may be acknowledged (rule L6).
		ack := from >= 0 && !c.From.Stranded && m.member.acknowledge(from)
		m.sendPong(p, &c, ack)
	case c.Kind == wire.Form:
		m.founder.onForm(p, c.Proposal)
	case c.Kind == wire.Vote:
		m.founder.onVote(c.From)
	case from < 0: // The other kinds count only between members of one view.
	case c.Kind == wire.Pong:
		m.member.onPong(from, &c)
	case c.Kind == wire.Prepare, c.Kind == wire.Accept:
		if answer, ok := m.member.onRequest(&c); ok {
			m.announce() // The answer carries the floor that the node has just raised.
			m.send(p, answer)
		}
	default:
		m.member.onAnswer(from, &c)
	}
}

// Discover replaces what discovery has suggested.
func (m *Machine) Discover(now wire.Time, h wire.Hints) {
	m.now, m.dirty = now, true
	m.forming.join, m.forming.looking, m.lost = h.Entries, h.Looking, h.Lost
	if h.Self != "" && h.Self != m.cfg.Addr { // A member keeps its place, and asks for a view with its new address.
		m.cfg.Marks.Hit("membership: moved while running")
		m.cfg.Addr = h.Self
		m.peers.remove(h.Self)
		m.trackView()
		m.announce()
	}
	m.peers.discover(&h)
}

// Meet reports a connection that was made.
func (m *Machine) Meet(now wire.Time, addr string) {
	m.now = now
	m.peers.onConnect(addr)
}

// Fail reports a connection that failed.
func (m *Machine) Fail(now wire.Time, addr string, f wire.Fault) {
	m.now = now
	m.peers.onFault(addr, f)
}

// Listed hands over the outcome of the read that Step.Read asked for.
func (m *Machine) Listed(now wire.Time, read uint64, l wire.Listing) {
	m.now = now
	m.roster.onListing(read, l)
}

// Saved hands over the outcome of the write that Step.Save asked for.
func (m *Machine) Saved(now wire.Time, err error) {
	m.now = now
	m.memory.onSaved(err)
}

// DiskLost reports that DataDir no longer has what was saved there. The node saves it again.
func (m *Machine) DiskLost(now wire.Time, err error) {
	m.now = now
	m.memory.fail(err)
	m.memory.touch()
}

// Need passes on what the lock machine asks for.
func (m *Machine) Need(now wire.Time, needs wire.Needs) {
	m.now = now
	m.dirty = m.dirty || needs != m.needs
	if m.needs = needs; needs.Leave {
		m.closing.begin()
	}
}

// Recover gives up every node that this one cannot reach for dead, and founds a cluster of the rest.
// It refuses while a node within reach may be granting locks.
func (m *Machine) Recover(now wire.Time) error {
	m.now, m.dirty = now, true
	m.review()
	err := m.recoveryObjection()
	if err == nil {
		m.recovery.begin(m.forming.possibleCensus().lease)
		m.dirty = true
	}
	return err
}

// CancelRecovery takes back one call of Recover.
func (m *Machine) CancelRecovery(now wire.Time) {
	m.now, m.dirty = now, true
	m.recovery.cancel()
}

// Lend gives the machine the memory for the results of its next Step, so that a heartbeat allocates nothing. A goroutine
// that allocates may have to wait for the garbage collector, and in a busy program that can take much of a lease.
// Call Lend before the input of that Step, or not at all.
func (m *Machine) Lend(sends []wire.Outgoing, standing *wire.Standing) {
	m.out.Send, m.spare = append(sends[:0], m.out.Send...), standing
}

// Step returns what is to be done.
func (m *Machine) Step(now wire.Time) wire.Step {
	m.now = now
	m.review()
	standing := wire.Standing{Tenure: m.lease.tenure, Until: m.lease.until, Notice: m.lease.notice}
	if m.member != nil {
		standing.View, standing.Self = m.member.view, m.member.self
		standing.CanLose, standing.Lagging = m.member.canLose, m.member.lagging
		standing.Closed = m.member.closed
	}
	standing.Unlisted = m.roster != nil && !m.roster.listed
	if standing != *m.standing {
		if m.spare == nil {
			m.spare = new(wire.Standing)
		}
		*m.spare = standing
		m.standing, m.spare = m.spare, nil
	}
	step := m.out
	m.out = wire.Step{}
	step.Peers, step.Standing, step.Deadline = m.peers.changes(), m.standing, m.wake
	step.Left, step.Recovering = m.closing.stage == closed, m.recovery.begun
	return step
}
