package wire

// A LossReason says why a hold ended before it was released. The numbers are part of the wire format.
type LossReason uint8

// The reasons for a loss. Package mutex exports and explains them.
const (
	NotLost LossReason = iota
	Paused
	NoQuorum
	HostLost
	Evicted
	Expired
	Unlisted
	Dropped

	NumLossReasons // NumLossReasons is not a reason.
)

var lossReasons = [NumLossReasons]struct{ label, sentence string }{
	NotLost:  {"", "it was not renewed in time"},
	Paused:   {"paused", "this process was paused or starved of CPU, so its lease ran out"},
	NoQuorum: {"no_quorum", "the lease ran out, because no quorum of the members could be reached"},
	HostLost: {"host_lost", "this guest's host died, closed or could not be reached"},
	Evicted:  {"evicted", "an operator evicted it"},
	Expired:  {"expired", "it reached the limit set by ExpireAfter"},
	Unlisted: {"unlisted", "the roster no longer lists the member that had it"},
	Dropped:  {"dropped", "its node died, was paused or was cut off, and was dropped"},
}

// String returns the reason as a label for logs and metrics.
func (r LossReason) String() string { return lossReasons[r].label }

// Sentence returns the reason for people.
func (r LossReason) Sentence() string { return lossReasons[r].sentence }

// ParseLossReason returns the reason with a label, or NotLost.
func ParseLossReason(label string) LossReason {
	for r := range NumLossReasons {
		if r.String() == label {
			return r
		}
	}
	return NotLost
}
