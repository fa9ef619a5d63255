package membership

import (
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/wire"
)

// readerStatus returns what the node that reads the roster has found, which may be this node or a peer.
func readerStatus(r *roster) *wire.RosterStatus {
	hasFindings := func(s *wire.Status) bool {
		return s.Roster != nil && (s.Roster.Silent != nil || s.Roster.Problem != "")
	}
	if p := r.peers.findHeard(hasFindings); p != nil && !hasFindings(r.status) {
		return p.status.Roster
	}
	return r.status.Roster
}

// whyUnlisted explains a node that is not in the list, as far as it knows.
func whyUnlisted(r *roster) string {
	switch {
	case r.err != nil:
		return rosterProblem(r.err)
	case r.reader.ended == longAgo:
		return awaitingRoster
	case len(r.addrs) == 0:
		return "the roster is empty, and this node takes no part until it is listed; if that lasts, check Roster"
	}
	return fmt.Sprintf("the roster lists %s but not this node's address, %s, and it takes no part until it is listed; "+
		"if that lasts, check Roster and Advertise", some(r.addrs), r.cfg.Addr)
}

// whyIncomplete says what is wrong with the list or keeps a listed instance from answering, or returns "".
func whyIncomplete(r *roster) string {
	s := readerStatus(r)
	if s.Silent == nil {
		return printable(s.Problem)
	}
	return whySilent(r.peers, s.Silent) + ", and even a terminating instance may hold locks; " +
		remedy(r.peers, "restore contact, or have the platform remove the dead") + firstFault(r.peers)
}

func whySilent(t *peerTable, silent []wire.Instance) string {
	shown := make([]string, len(silent))
	for i, instance := range silent {
		if shown[i] = plain(nameAt(t, instance.Addr)); instance.Label != "" {
			shown[i] += " (" + printable(instance.Label) + ")"
		}
	}
	return fmt.Sprintf("the roster lists %s, from which no answer comes", strings.Join(shown, ", "))
}

// nameAt returns the name of the node that was last heard at an address, or else that address.
func nameAt(t *peerTable, addr string) string {
	if p := t.byAddr[addr]; p != nil && p.status != nil {
		return p.status.Name
	}
	return addr
}
