package membership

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
	r := reporter{m}
	report := wire.Report{Missing: r.missing(), Warnings: r.warningList()}
	if m.standing.View == nil || now >= m.standing.Notice {
		report.Why = r.why(report.Missing)
	}
	for _, p := range m.peers.all {
		if !p.alias {
			report.Peers = append(report.Peers, r.describePeer(p))
		}
	}
	return report
}

// A reporter puts the state of a Machine into words. It decides nothing.
type reporter struct{ *Machine }

// missing returns the members that this node does not hear. If it has no lease, it adds the seeds or the listed
// instances that a new cluster would need.
func (r reporter) missing() []string {
	var names []string
	if member := r.member; member != nil {
		names = namesOf(member.view, member.view.Everyone()&^member.heard)
	}
	if r.lease.unexpired() {
		return names
	}
	if r.roster != nil {
		for _, instance := range readerStatus(r.roster).Silent {
			names = append(names, nameAt(&r.peers, instance.Addr))
		}
	} else {
		c := r.forming.possibleCensus()
		for _, l := range append(c.unfinished, c.newest) {
			names = append(names, slices.DeleteFunc(slices.Clone(l.Names), r.hearsOf)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (r reporter) hearsOf(name string) bool {
	return name == r.cfg.Name || r.peers.findHeard(func(s *wire.Status) bool { return s.Name == name }) != nil
}

func (r reporter) warningList() (list []string) {
	if warning := r.warnings.tooManySeeds(); warning != "" {
		list = append(list, warning)
	}
	if r.memory.err != nil {
		list = append(list, diskProblem(r.memory.err))
	}
	if warning := r.failingDisks(); warning != "" {
		list = append(list, warning)
	}
	if p := r.peers.find(func(p *peer) bool { return p.failedWith(wire.Local, r.now) }); p != nil {
		list = append(list, p.fault.Detail)
	}
	if r.roster != nil && r.lease.unexpired() {
		if s := readerStatus(r.roster); s.Problem != "" || s.Silent != nil {
			list = append(list, cmp.Or(printable(s.Problem), whySilent(&r.peers, s.Silent)+"; no new cluster could form until it answers or is unlisted"))
		}
	}
	if warning := r.noMargin(); warning != "" {
		list = append(list, warning)
	}
	return list
}

// failingDisks names a peer that cannot save, or returns "".
func (r reporter) failingDisks() string {
	if p := r.peers.findHeard(func(s *wire.Status) bool { return s.Disk == wire.CannotSave }); p != nil {
		return fmt.Sprintf("%s cannot save to its DataDir; free or repair its disk", plain(p.status.Name))
	}
	return ""
}

// why says why the node cannot grant, and what to do.
func (r reporter) why(missing []string) string {
	twin := r.peers.findHeard(func(s *wire.Status) bool { return s.Name == r.cfg.Name })
	local := r.peers.find(func(p *peer) bool { return p.failedWith(wire.Local, r.now) })
	switch recovery := &r.recovery; {
	case r.closing.stage != open:
		return "this node is closing"
	case r.memory.err != nil:
		return diskProblem(r.memory.err)
	case r.lost != "":
		return r.lost
	case local != nil:
		return local.fault.Detail
	case recovery.begun && r.recoveryObjection() != nil:
		return "the recovery is held up: " + r.recoveryObjection().Error()
	case recovery.begun && recovery.id == 0:
		return "recovering: waiting for old leases to run out, and nothing has been changed yet"
	case recovery.begun:
		return "recovering: waiting for old leases to run out"
	case twin != nil:
		return nameClash(twin)
	case r.member != nil:
		return r.whyNoLease(missing)
	}
	return r.whyNoView(missing)
}

func (r reporter) whyNoLease(missing []string) string {
	member := r.member
	v, heard := member.view, member.heard
	switch {
	case member.canRenew(heard):
	case r.stuck.running:
		return "too few members remain, and the nodes that do are about to form a new cluster"
	case r.roster != nil && whyIncomplete(r.roster) != "":
		return fmt.Sprintf("%d of %d members is no quorum, and %s", heard.Len(), len(v.Members), whyIncomplete(r.roster))
	case !v.Quorum(heard):
		return fmt.Sprintf("cannot reach %s: %d of %d members is no quorum; %s",
			list(missing), heard.Len(), len(v.Members), r.remedy("restore contact or restart them"))
	case missing == nil:
		return r.whyNoView(missing)
	default:
		return fmt.Sprintf("cannot reach %s: %d of %d seeds is no quorum; %s",
			list(missing), (heard & member.seeds).Len(), v.Seeds.Expect, r.remedy("restore contact or restart them"))
	}
	switch {
	case member.detector.stranded:
		return "the members within reach cannot all reach each other; check the links between them"
	case member.isBeingDropped(member.self) && missing != nil:
		return fmt.Sprintf("cannot reach %s, so this node is being dropped; restore contact", list(missing))
	}
	return cmp.Or(r.failingDisks(), "waiting for a quorum to renew the lease")
}

func (r reporter) whyNoView(missing []string) string {
	c := r.forming.possibleCensus()
	running, other := r.peers.leased(), r.peers.ofOtherVersion()
	switch {
	case r.founder.vote != nil:
		return "the cluster is forming"
	case r.roster != nil && !r.roster.listed:
		return whyUnlisted(r.roster)
	case running != nil:
		return r.whyNotAdmitted(running)
	case other != nil && other.failedWith(wire.OtherVersion, r.now):
		return fmt.Sprintf("%s may be granting locks, and no cluster forms beside it (%s)", other.addr, other.fault.Detail)
	case other != nil:
		return fmt.Sprintf("waiting for old leases to run out, since a node of another release was at %s", other.addr)
	case r.roster != nil:
		return cmp.Or(whyIncomplete(r.roster), r.whyNotYet(&c))
	}
	return cmp.Or(r.whyTooFew(&c, missing), r.whyNotYet(&c))
}

// whyTooFew explains founders whom rule S2 does not allow, or returns "".
func (r reporter) whyTooFew(c *census, missing []string) string {
	if _, ok := c.byList(); ok {
		return ""
	}
	_, enough := c.newList()
	seeds := len(c.names(isSeed))
	switch refusing := r.peers.refusing(); {
	case !enough && r.failingDisks() != "":
		return r.failingDisks()
	case refusing != nil && !c.blockedByOldList():
		return fmt.Sprintf("%s is in Join but refuses this node (%s), and no second cluster is formed beside it", refusing.addr, refusing.fault.Detail)
	case c.expect == 0:
		return "no running cluster has been found, and with Expect 0 this node only ever joins one; check Join" + r.firstFault()
	case c.blockedByOldList() && missing != nil:
		return fmt.Sprintf("cannot reach the seeds %s, and a cluster forms only with more than half of them; %s",
			list(missing), r.remedy("bring them back")) + r.firstFault()
	case !enough:
		why := fmt.Sprintf("%d of %d expected nodes have met", seeds, c.expect)
		if seeds < len(c.founders) {
			why += " (those with Expect 0 do not count)"
		}
		return why + "; start the others, or check Join and Expect" + r.firstFault()
	case r.forming.looking:
		return "waiting for the names in Join to be looked up"
	}
	present := r.peers.presentHosts(c)
	if entries, silent := r.peers.absentHosts(r.forming.join, c); silent >= present {
		return fmt.Sprintf("only %d of %d hosts have met, and a cluster may be running on the others in Join (%s); "+
			"restore contact or take them out of Join, and give an Expect to no more nodes than it says", present, present+silent, some(entries)) + r.firstFault()
	}
	return ""
}

// whyNotYet explains founders who have all met.
func (r reporter) whyNotYet(c *census) string {
	waiting := r.peers.findHeard(func(s *wire.Status) bool { return s.Phase == wire.Joined })
	noRoster := r.peers.find(func(p *peer) bool { return p.heard && p.source&fromRoster != 0 && !takesTurns(p.status) })
	switch {
	case noRoster != nil && noRoster.status.Roster == nil:
		return fmt.Sprintf("%s is listed but has no Roster; replace it, or call Recover (peerlock recover)", plain(noRoster.status.Name))
	case noRoster != nil:
		return fmt.Sprintf("%s is listed, but is closing or has yet to find itself listed; its status says which", plain(noRoster.status.Name))
	case waiting != nil:
		return fmt.Sprintf("%s is still a member of an earlier cluster; its status says why", plain(waiting.status.Name))
	case r.roster != nil || r.now < r.founder.waitEnds(c.lease):
		return fmt.Sprintf("waiting for old leases to run out before forming the cluster (the lease is %v)", c.lease)
	}
	return cmp.Or(r.failingDisks(), "the cluster is about to form")
}

func (r reporter) remedy(restore string) string { return remedy(&r.peers, restore) }

// remedy says what to do about missing nodes. It never advises a recovery that would be refused.
func remedy(t *peerTable, restore string) string {
	if p := t.find(t.aliveButUnheard); p != nil {
		return p.addr + " " + whyUnheard(t, p)
	}
	return restore + ", or call Recover (peerlock recover) if they are gone for good"
}

// whyUnheard explains a peer that is alive but does not answer.
func whyUnheard(t *peerTable, p *peer) string {
	if t.wroteLately(p) {
		return "is alive but does not answer this node; check that this node can connect to it"
	}
	return fmt.Sprintf("is alive but no answer of its arrives; check that it can connect to %s, and see its status", t.cfg.Addr)
}

func (r reporter) whyNotAdmitted(running *peer) string {
	var unheard int
	for _, incarnation := range running.status.Hears {
		if incarnation != r.incarnation && !slices.Contains(r.status.Hears, incarnation) {
			unheard++
		}
	}
	why := fmt.Sprintf("waiting to be admitted to the cluster of %s", plain(running.status.Name))
	switch {
	case unheard > 0:
		return fmt.Sprintf("%s, which takes a link to every member; it reaches %d that this node does not", why, unheard) + r.firstFault()
	case len(running.status.Hears) >= algo.MaxMembers:
		return fmt.Sprintf("%s, which has room for %d members", why, algo.MaxMembers)
	}
	return why + "; after a crash that takes a lease, and longer for a node that keeps being dropped"
}

func (r reporter) firstFault() string { return firstFault(&r.peers) }

// firstFault returns a clause on the most telling failed connection, or "".
func firstFault(t *peerTable) string {
	var worst *peer
	for _, p := range t.all {
		if !p.heard && p.fault != nil && (worst == nil || p.fault.Kind > worst.fault.Kind) {
			worst = p
		}
	}
	if worst == nil {
		return ""
	}
	return fmt.Sprintf(" (%s: %s)", worst.addr, worst.fault.Detail)
}

func (r reporter) describePeer(p *peer) wire.PeerReport {
	report := wire.PeerReport{Addr: p.addr, Heard: p.heard}
	if p.status != nil {
		report.Name = p.status.Name
	}
	if g := r.member; g != nil {
		for i, member := range g.view.Members {
			expected := g.peers[i] == nil && member.Addr == p.addr && !p.heard
			if g.peers[i] == p || expected {
				report.Name, report.Member = member.Name, true
			}
		}
	}
	switch {
	case p.heard:
		report.Leased, report.RoundTrip = p.status.Leased, p.roundTrip
	case p.fault != nil:
		report.Problem = p.fault.Detail
	case r.peers.aliveButUnheard(p):
		report.Problem = whyUnheard(&r.peers, p)
	default:
		report.Problem = "does not answer; check that TCP is open both ways, and Advertise on both nodes"
	}
	if r.roster != nil && !p.heard && r.roster.labels[p.addr] != "" {
		report.Problem = printable(r.roster.labels[p.addr]) + ": " + report.Problem
	}
	return report
}

func namesOf(v *wire.View, members algo.Set) []string {
	var names []string
	for i := range members.All() {
		names = append(names, v.Members[i].Name)
	}
	slices.Sort(names)
	return names
}

func nameClash(p *peer) string {
	return fmt.Sprintf("the name %q is also in use at %s; give each node its own Name, and a DataDir that is no copy of another's", p.status.Name, p.addr)
}

func list(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = plain(name)
	}
	return strings.Join(shown, ", ")
}

// some is list, cut short.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", list(names[:most]), len(names)-most)
	}
	return list(names)
}

// plain quotes a peer's name if it holds anything that a terminal might act on.
func plain(name string) string {
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 {
		return quoted
	}
	return name
}

// printable is plain for a sentence, which may have quotation marks of its own.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
