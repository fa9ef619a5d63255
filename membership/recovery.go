package membership

import (
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A recovery is rule S6: an operator vouches that the nodes out of reach are dead, and the rest found a cluster
// without them. The node that leads it first lets the length of a lease pass, which changes nothing and can be called off.
// Only then does it announce the recovery, and the nodes that hear it leave their views.
type recovery struct {
	*env
	peers *peerTable

	begun   bool
	id      uint64    // It names the recovery, once this node has announced it.
	ready   wire.Time // When its wait is over.
	ends    wire.Time // When it is given up, if nobody waits for it any more. Otherwise it is wire.Never.
	callers int       // How many calls of Recover wait for it.
}

func (r *recovery) reset() { *r = recovery{env: r.env, peers: r.peers} }

// committed reports whether this node has announced a recovery, and may now propose a cluster.
func (r *recovery) committed() bool { return r.id != 0 && r.await(r.ready) }

// underWay reports whether this node, or one that it hears, has announced a recovery.
func (r *recovery) underWay() bool {
	return r.id != 0 || r.peers.findHeard(func(s *wire.Status) bool { return s.Recovery != 0 }) != nil
}

// begin starts a recovery, or adds a caller to the one that has begun.
func (r *recovery) begin(lease time.Duration) {
	if !r.begun {
		r.begun, r.ready = true, r.now+outlast(lease)
	}
	r.callers, r.ends = r.callers+1, wire.Never
}

// cancel takes back one call. After the last, a recovery that has changed nothing yet is called off. One that has
// been announced goes on for two more leases, since halfway is the worst place to stop.
func (r *recovery) cancel() {
	switch r.callers = max(r.callers-1, 0); {
	case r.callers > 0:
	case r.id == 0:
		r.cfg.Marks.Hit("membership: a recovery was called off")
		r.begun = false
	default:
		r.ends = max(r.now, r.ready) + meetingTime + 2*r.timing.lease()
	}
}

// advance moves a recovery on, and reports whether this node has just announced it. While there is an objection the
// wait starts again, since the node that is objected to may have a lease.
func (r *recovery) advance(objection error, lease time.Duration) (announced bool) {
	switch {
	case r.await(r.ends):
		r.reset()
	case objection != nil:
		r.ready = r.now + outlast(lease)
	case r.id == 0 && r.await(r.ready):
		r.id = r.randomID()
		r.emit(wire.Trouble, "recovering: every node out of reach is given up for dead")
		return true
	}
	return false
}

// objection returns the reason, among the peers, why the cluster may still be granting locks. It is nil if there is none.
func (r *recovery) objection() error {
	t := r.peers
	if p := t.findHeard(func(s *wire.Status) bool { return s.Leased }); p != nil {
		return fmt.Errorf("%q at %s has a lease, so the cluster is running; restore this node's links to its members", p.status.Name, p.addr)
	}
	if p := t.refusing(); p != nil {
		return fmt.Errorf("%s is alive and may be granting locks (%s); stop it or take it out of Join", p.addr, p.fault.Detail)
	}
	if p := t.find(func(p *peer) bool { return p.failedWith(wire.OtherVersion, r.now) }); p != nil {
		return fmt.Errorf("%s is alive and may be granting locks (%s)", p.addr, p.fault.Detail)
	}
	if p := t.find(func(p *peer) bool { return p.failedWith(wire.Local, r.now) }); p != nil {
		return errors.New("this node cannot tell who is alive: " + p.fault.Detail)
	}
	if p := t.find(t.aliveButUnheard); p != nil {
		return fmt.Errorf("%s %s, or else stop it", p.addr, whyUnheard(t, p))
	}
	return nil
}
