package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Report describes the node's membership, as of the last Step, to people.
func (m *Machine) Report(now wire.Time) wire.Report {
	var r wire.Report
	if m.joined() {
		r.Missing = m.namesOf(m.state.View.Everyone() &^ m.seat.heard)
		r.Why = m.whyNoLease(r.Missing)
	} else {
		c := m.takeCensus()
		r.Missing = slices.DeleteFunc(slices.Sorted(slices.Values(c.missing)), m.hearsOf)
		if m.cfg.Roster {
			r.Missing = m.called(m.silentListed())
		}
		r.Why = m.whyNoView(&c, r.Missing)
	}
	for _, p := range m.peers.all {
		if m.blameless(p) {
			r.Missing = slices.DeleteFunc(r.Missing, func(name string) bool { return name == p.status.Name })
		}
	}
	switch {
	case m.standing.View != nil && now < m.standing.Notice:
		r.Why = ""
	case m.closing.asked:
		r.Why = "this node is closing"
	case m.disk.err != nil:
		r.Why = diskProblem(m.disk.err)
	case m.lost != "":
		r.Why = m.lost
	case m.recovery.begun && m.objection() != nil:
		r.Why = "the recovery is held up: " + m.objection().Error()
	case m.recovery.begun && m.now < m.recovery.ready:
		r.Why = "recovering: waiting for old leases to run out"
		if m.recovery.id == 0 {
			r.Why += ", and nothing has been changed yet"
		}
	}
	for _, p := range m.peers.all {
		if !p.alias {
			r.Peers = append(r.Peers, m.describePeer(p))
		}
	}
	return r
}

func (m *Machine) whyNoLease(missing []string) string {
	v, s := m.state.View, &m.seat
	if twin := m.namesake(); twin != nil {
		return nameClash(twin)
	}
	switch {
	case !v.Quorum(s.heard) && m.cfg.Roster && m.whyShut() != "":
		return fmt.Sprintf("%d of %d members is no quorum, and %s", s.heard.Len(), len(v.Members), m.whyShut())
	case !v.Quorum(s.heard):
		return fmt.Sprintf("cannot reach %s: %d of %d members is no quorum; %s",
			list(missing), s.heard.Len(), len(v.Members), m.remedy("restore contact or restart them"))
	case s.stranded:
		return "the members within reach cannot all reach each other; check the links between them"
	case s.resting:
		return "this node has restarted, and waits for the next view"
	case m.shuns(s.self) && missing != nil:
		return fmt.Sprintf("cannot reach %s, so this node is being dropped; restore contact", list(missing))
	}
	return "waiting for a quorum to renew the lease"
}

func (m *Machine) whyNoView(c *census, missing []string) string {
	if twin := m.namesake(); twin != nil {
		return nameClash(twin)
	}
	switch {
	case m.state.Phase == wire.Voted:
		return "the cluster is forming"
	case m.unlisted():
		return m.whyUnlisted()
	case c.running != nil:
		return m.whyNotAdmitted(c.running)
	case c.refusing != nil:
		return fmt.Sprintf("%s is in Join but refuses this node (%s), and no second cluster is formed beside it",
			c.refusing.addr, c.refusing.fault.Detail)
	case m.cfg.Roster:
		return cmp.Or(m.whyShut(), m.whyNotAgreed(c), m.whyNotYet(c))
	case c.waiting != nil:
		return fmt.Sprintf("%s is a member of a cluster that has no quorum; %s",
			plain(c.waiting.status.Name), m.remedy("bring its members back"))
	case missing != nil:
		return fmt.Sprintf("cannot reach %s of the last view; %s", list(missing), m.remedy("bring them back")) + m.firstFault()
	case m.cfg.Expect == 0:
		return "no running cluster has been found, and with Expect 0 this node only ever joins one; check Join" + m.firstFault()
	case c.counted < m.cfg.Expect:
		why := fmt.Sprintf("%d of %d expected nodes have met", c.counted, m.cfg.Expect)
		if c.counted < len(c.founders) {
			why += " (those with Expect 0 do not count)"
		}
		return why + "; start the others, or check Join and Expect" + m.firstFault()
	}
	return m.whyNotYet(c)
}

// whyNotYet explains founders who have all met.
func (m *Machine) whyNotYet(c *census) string {
	switch silent := m.silentPeer(); {
	case c.waiting != nil:
		return fmt.Sprintf("%s is still a member of an earlier cluster; its status says why", plain(c.waiting.status.Name))
	case m.now < m.bound:
		return "waiting for old leases to run out"
	case silent != nil && m.awaitsDisk(silent) && m.lately(silent.ailed):
		return fmt.Sprintf("%s is a member of an earlier cluster, and %s, or else stop it", silent.addr, m.whyUnheard(silent))
	case silent != nil:
		return fmt.Sprintf("%s is silent, and may be a member that has only paused; it is given up for dead after %v of that",
			silent.addr, m.timing().benefit())
	case m.now < m.hosts.silent.ends:
		return fmt.Sprintf("waiting for old leases to run out, since %s was silent and may have had guests", m.hosts.addr)
	case m.now < m.hosts.few.ends:
		return "waiting for old leases to run out"
	case c.doubtful != nil && c.doubtful.status.Phase == wire.Free:
		return fmt.Sprintf("%s is not ready to form a cluster; its status says why", plain(c.doubtful.status.Name))
	}
	return "the cluster is about to form"
}

// remedy says what to do about missing nodes. It never advises a recovery that would be refused.
func (m *Machine) remedy(restore string) string {
	if p := m.findPeer(m.stirs); p != nil {
		return p.addr + " " + m.whyUnheard(p)
	}
	return restore + ", or call Recover (peerlock recover) if they are gone for good"
}

// whyUnheard explains a peer that stirs.
func (m *Machine) whyUnheard(p *peer) string {
	switch {
	case m.lately(p.ailed):
		return "is alive but cannot save to its DataDir; free or repair its disk"
	case m.lately(p.wrote):
		return "is alive but does not answer this node; check that this node can connect to it"
	}
	return fmt.Sprintf("is alive but no answer of its arrives; check that it can connect to %s, and see its status", m.cfg.Addr)
}

// blameless reports whether a peer goes unheard only because this node, which cannot save, does not ask.
func (m *Machine) blameless(p *peer) bool {
	return m.disk.err != nil && p.status != nil && m.lately(p.wrote) && !m.lately(p.ailed)
}

func (m *Machine) whyNotAdmitted(running *peer) string {
	var unheard int
	for _, incarnation := range running.status.Hears {
		if incarnation != m.state.Incarnation && !slices.Contains(m.said.Hears, incarnation) {
			unheard++
		}
	}
	why := fmt.Sprintf("waiting to be admitted to the cluster of %s", plain(running.status.Name))
	switch {
	case unheard > 0:
		return fmt.Sprintf("%s, which takes a link to every member; it reaches %d that this node does not", why, unheard) + m.firstFault()
	case len(running.status.Hears) >= algo.MaxMembers:
		return fmt.Sprintf("%s, which has room for %d members", why, algo.MaxMembers)
	}
	return why + "; after a crash that takes a lease, and longer for a node that keeps being dropped"
}

// firstFault returns a clause on the most telling failed connection, or "".
func (m *Machine) firstFault() string {
	var worst *peer
	for _, p := range m.peers.all {
		if !p.heard && p.fault != nil && (worst == nil || p.fault.Kind > worst.fault.Kind) {
			worst = p
		}
	}
	if worst == nil {
		return ""
	}
	return fmt.Sprintf(" (%s: %s)", worst.addr, worst.fault.Detail)
}

func (m *Machine) describePeer(p *peer) wire.PeerReport {
	r := wire.PeerReport{Addr: p.addr, Heard: p.heard || m.blameless(p)}
	if p.status != nil {
		r.Name = p.status.Name
	}
	if m.joined() {
		for i, member := range m.state.View.Members {
			if m.seat.peers[i] == p || m.seat.peers[i] == nil && member.Addr == p.addr && !p.heard {
				r.Name, r.Member = member.Name, true
			}
		}
	}
	switch {
	case r.Heard:
		r.Leased, r.RoundTrip = p.status.Leased, p.roundTrip
	case p.fault != nil:
		r.Problem = p.fault.Detail
	case m.disk.err != nil && !m.lately(p.ailed):
		r.Problem = "is not asked, since this node cannot save to DataDir"
	case m.stirs(p):
		r.Problem = m.whyUnheard(p)
	default:
		r.Problem = "does not answer; check that TCP is open both ways, and Advertise on both nodes"
	}
	return r
}

func (m *Machine) namesake() *peer {
	return m.findHeard(func(s *wire.Status) bool { return s.Name == m.cfg.Name })
}

func (m *Machine) namesOf(members algo.Set) []string {
	var names []string
	for i := range members.All() {
		names = append(names, m.state.View.Members[i].Name)
	}
	slices.Sort(names)
	return names
}

func nameClash(p *peer) string {
	return fmt.Sprintf("the name %q is also in use at %s; give each node its own Name, and a DataDir that is no copy of another's", p.status.Name, p.addr)
}

func diskProblem(err error) string {
	return fmt.Sprintf("cannot save to DataDir (%v), so this node stays out of the cluster; free or repair the disk", err)
}

func list(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = plain(name)
	}
	return strings.Join(shown, ", ")
}

// plain quotes a peer's name if it holds anything that a terminal might act on.
func plain(name string) string {
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 {
		return quoted
	}
	return name
}
