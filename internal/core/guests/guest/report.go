package guest

import (
	"cmp"
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

// Report describes the guest's contact with the members to people.
func (m *Machine) Report() wire.Report {
	r := wire.Report{Peers: m.dir.peers(), Threat: m.calls.threat()}
	var unreachable string
	for i := range r.Peers {
		p := &r.Peers[i]
		if m.dir.faults[p.Addr].TimedOut {
			r.TimedOut = append(r.TimedOut, p.Addr)
		}
		if m.pool.connectedTo(p.Addr) {
			p.Heard, p.Leased, p.RoundTrip = true, m.CanGrant(), m.roundTrip
		} else if p.Problem != "" && unreachable == "" {
			unreachable = fmt.Sprintf("this guest reaches no member (%s: %s); check Join", p.Addr, p.Problem)
		}
	}
	switch {
	case m.CanGrant():
		if m.canLose == 0 && !m.dir.view.MeantToBeAlone() {
			r.Warnings = []string{wire.NoMargin + "; restore or add members, as the status of a member says"}
		}
	case m.Denied():
		r.Why = m.dir.denial()
	case m.hostProblem != "" && !m.dir.allFailed():
		r.Why, r.HostProblem = "this guest's host cannot grant: "+m.hostProblem, m.hostProblem
	default:
		r.Why = cmp.Or(m.lookupProblem, unreachable, "this guest is connecting to a member")
	}
	return r
}
