package views

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// whyUnlisted explains a node that is not in the list, as far as it knows.
func (m *Machine) whyUnlisted() string {
	r := &m.roster
	switch {
	case r.err != nil:
		return rosterProblem(r.err)
	case r.ended == longAgo:
		return awaitingRoster
	case len(r.addrs) == 0:
		return "the roster is empty, and this node takes no part until it is listed; if that lasts, check Roster"
	}
	return fmt.Sprintf("the roster lists %s but not this node's address, %s, and it takes no part until it is listed; "+
		"if that lasts, check Roster and Advertise", some(r.addrs), m.cfg.Addr)
}

// whyShut returns what is wrong with the list or keeps a listed node from answering, or "".
func (m *Machine) whyShut() string {
	r := &m.roster
	switch silent := m.silentListed(); {
	case r.err != nil && !m.allAnswer():
		return rosterProblem(r.err)
	case r.digest == 0:
		return awaitingRoster
	case !r.lists(m.cfg.Addr):
		return m.whyUnlisted()
	case len(r.addrs) > algo.MaxMembers:
		return fmt.Sprintf("the roster lists %d addresses, and at most %d can form a cluster; run fewer, or have Roster list only this cluster",
			len(r.addrs), algo.MaxMembers)
	case silent != nil:
		return fmt.Sprintf("the roster lists %s, from which no answer comes, and even a terminating instance may hold locks; %s",
			some(m.called(silent)), m.remedy("restore contact, or have the platform remove the dead")) + m.firstFault()
	}
	return ""
}

// whyNotAgreed explains a free node whose list is in order.
func (m *Machine) whyNotAgreed(c *census) string {
	if p := m.findPeer(func(p *peer) bool { return p.listed && p.heard && !slices.Contains(c.founders, p.status) }); p != nil {
		return fmt.Sprintf("%s is listed, but is closing, is still in a view, shares its name or has yet to find itself listed; its status says which",
			plain(p.status.Name))
	}
	switch s := m.dissenter(c); {
	case s != nil && m.roster.err != nil:
		return rosterProblem(m.roster.err)
	case s != nil && s.Roster == 0:
		return fmt.Sprintf("%s is listed but has not read the roster; see its status, and if it has no Roster, replace it or call Recover (peerlock recover)",
			plain(s.Name))
	case s != nil:
		return fmt.Sprintf("%s has read another roster than this node; if that lasts, give all nodes the same Roster", plain(s.Name))
	case !m.forming.cleared:
		return "all listed nodes have met, and wait for old leases to run out"
	}
	return ""
}

// called returns the names of the nodes last heard at some addresses, or else those addresses.
func (m *Machine) called(addrs []string) []string {
	names := slices.Clone(addrs)
	for i, addr := range addrs {
		if p := m.peers.byAddr[addr]; p != nil && p.status != nil {
			names[i] = p.status.Name
		}
	}
	slices.Sort(names)
	return names
}

// some is list, cut short.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", list(names[:most]), len(names)-most)
	}
	return list(names)
}

const awaitingRoster = "waiting for Roster to answer; if that lasts, check the platform's API"

func rosterProblem(err error) string {
	return fmt.Sprintf("cannot read the roster, which a node needs to join or form a cluster: %v", err)
}
