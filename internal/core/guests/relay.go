package guests

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// Relay is asked about the first Ask of each line, before Receive. If the line resumes a session that is at another
// member, Relay returns that member's address and the Ask to send there. The driver then copies the line's messages
// both ways, and this host sees none of them (G6). A promise counts from the guest's own Ask, so the delay is safe.
//
// A line is relayed only to a member of the view, and only once.
func (h *Host) Relay(a Ask) (addr string, onward Ask, ok bool) {
	if a.Hello == nil || !a.Hello.Resume || h.sessions[a.Hello.Session] != nil && h.phase < bequeathing {
		return "", Ask{}, false
	}
	addr, view := a.Hello.Host, h.locks.View()
	if view == nil || !isMember(view.Members, addr) || addr == h.addr() {
		return "", Ask{}, false
	}
	a.Hello = new(*a.Hello)
	a.Hello.Host = ""
	return addr, a, true
}

// addr returns this member's own address, or "" while it has no lease.
func (h *Host) addr() string {
	if standing := h.locks.Standing(); standing != nil {
		return standing.View.Members[standing.Self].Addr
	}
	return ""
}

func isMember(members []wire.Member, addr string) bool {
	return slices.ContainsFunc(members, func(m wire.Member) bool { return m.Addr == addr })
}
