package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A pinger decides when to ping whom. Pings carry the node's status, and their answers renew its lease.
type pinger struct {
	*env
	peers   *peerTable
	last    wire.Time // When all peers were last pinged.
	version uint64    // The version of the status that they were told.
	rounds  int
}

// pingSoon has the next round start at once.
func (h *pinger) pingSoon() { h.last = longAgo }

// run sends the pings that are due, and reports whether it began a round of all peers. From the time lowFrom the
// lease is in danger, and rounds come more often. While searching, a peer that is not heard gets extra pings.
func (h *pinger) run(lowFrom wire.Time, searching bool) (round bool) {
	if round = h.await(h.last + h.interval(lowFrom)); round {
		h.last, h.version = h.now, h.status.Version
		h.rounds++
		h.wakeAt(h.last + h.interval(lowFrom))
	}
	h.wakeAt(lowFrom)
	for _, p := range h.peers.all {
		// An alias is worth a ping now and then, since it may be a balancer with other nodes behind it.
		inRound := round && (!p.alias || h.rounds%8 == 0)
		if p.due || inRound || h.now >= h.extraPing(p, searching) {
			p.due, p.pinged, p.asked = false, h.now, min(p.asked, h.now)
			h.send(p, h.ping(p))
		} else if h.now >= h.retry(p) {
			p.retried = h.now
			h.sendDatagram(p, h.ping(p))
		}
		h.wakeAt(min(h.extraPing(p, searching), h.retry(p)))
	}
	return round
}

func (h *pinger) ping(p *peer) wire.Control {
	return wire.Control{Kind: wire.Ping, Echo: wire.Echo{Boot: h.status.Boot, Sent: h.now, To: p.addr}}
}

// retry returns when a peer with a slow stream is due a ping by datagram, because the one before may have been lost
// (rule L7). Retries end when the peer has been silent for a lease.
func (h *pinger) retry(p *peer) wire.Time {
	overdue := p.echoed + h.timing.pingPeriod() + p.stream.usualTrip
	at := max(overdue, p.pinged, p.retried) + h.timing.retryPeriod()
	if !p.stream.slow() || at > p.answered+h.timing.lease() {
		return wire.Never
	}
	return at
}

func (h *pinger) interval(lowFrom wire.Time) time.Duration {
	interval := h.timing.pingPeriod()
	if h.now >= lowFrom {
		interval /= 2
	}
	if h.version != h.status.Version {
		// A new status goes out almost at once, but more slowly in a large cluster.
		interval = min(interval, h.timing.resendPeriod()/25*time.Duration(1+len(h.peers.all)))
	}
	return interval
}

// extraPing returns when a peer is due a ping between the rounds. A search slows down after two leases, since a
// link that needs a long lease is narrow or metered.
func (h *pinger) extraPing(p *peer, searching bool) wire.Time {
	switch {
	case p.alias || p.heard:
		return wire.Never
	case p.wrote > p.pinged: // The peer is back, and need not wait for the next round to be heard.
		return p.pinged + h.timing.resendPeriod()
	case !searching:
		return wire.Never
	case p.pinged < max(p.sought, p.answered)+2*h.timing.lease():
		return p.pinged + searchPeriod
	}
	return p.pinged + slowSearchPeriod
}
