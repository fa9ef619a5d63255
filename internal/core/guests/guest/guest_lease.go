package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A guestLease is the time for which a session's holds are certain, by the guest's clock (G2). Both of its times only
// move forward. The zero value has ended.
type guestLease struct {
	// end is when the session's holds are lost. The host keeps their names for at least a tenth of a lease more.
	end wire.Time
	// failoverAt is when the session's waits move to another member (G3). It is a quarter of a lease before end, less a
	// round trip. A new session is given some time to get its first guest lease.
	failoverAt wire.Time
	// short is true if the latest renewal was for under half a lease. The host's own lease is then running out.
	short bool
	// vouched is true once the host of the session's connection has itself renewed the guest lease up to end. Until then end
	// may be an earlier host's, and may lie beyond this host's own lease, so it covers no grant of this host (G4).
	vouched bool
}

// renew extends the guest lease by a response, and reports whether the response had a renewal.
//
// The guest cannot know how long the response was under way. So it counts from Echo, when it sent its own request,
// which is before the host began to count.
func (l *guestLease) renew(now wire.Time, resp *guests.Response, roundTrip time.Duration) bool {
	if resp.GuestLease <= 0 || resp.Echo > now {
		return false
	}
	end := resp.Echo + resp.GuestLease - maxDrift(resp.GuestLease)
	l.end, l.vouched = max(l.end, end), l.vouched || end >= l.end
	l.failoverAt = max(l.failoverAt, l.end-max(resp.Lease/4-roundTrip, 0))
	l.short = resp.GuestLease < resp.Lease/2
	return true
}
