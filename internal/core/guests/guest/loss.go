package guest

import "github.com/peerlock/peerlock/internal/wire"

// whyNoLease returns the reason for a hold that ends because its guest lease has.
func (s *session) whyNoLease(c *call) wire.LossReason {
	switch {
	case s.pauses.Explains(c.since, s.now, s.lease):
		return wire.Paused
	case s.guestLease.short:
		return wire.NoQuorum
	}
	return wire.HostLost
}

// reasonAtGuest converts the reason for which a host has ended a hold. A pause of the host is no pause of this process.
func reasonAtGuest(atHost wire.LossReason) wire.LossReason {
	if atHost == wire.Paused || atHost == wire.NotLost {
		return wire.HostLost
	}
	return atHost
}

// threat returns the reason for which the oldest hold would be lost if its guest lease ended now.
func (t *callTable) threat() wire.LossReason {
	for c := range t.all() {
		if c.held() {
			return c.session.whyNoLease(c)
		}
	}
	return wire.NotLost
}
