package guest

import (
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/pauses"
	"github.com/peerlock/peerlock/internal/wire"
)

// An env is what all parts of a Machine share.
type env struct {
	now     wire.Time
	lease   time.Duration // lease is the cluster's lease, as far as it is known. The timeouts derive from it.
	closeBy wire.Time     // closeBy is when Close ends the holds that are left. It is wire.Never until Close is called.
	// roundTrip estimates the time to a host and back. Each timeout allows for the round trips that it spans.
	roundTrip time.Duration

	network Network
	rand    *rand.Rand
	meter   locks.Meter
	pauses  pauses.Detector
	marks   algo.Marks
}

func (e *env) closing() bool { return e.closeBy != wire.Never }

// firstTimeout returns how long a member that the guest is not connected to has to show a sign of life.
func (e *env) firstTimeout() time.Duration { return max(e.lease/2, time.Second) }

// maxDrift returns the allowance for how far two clocks drift apart in d. It is twice the 1% that is assumed.
func maxDrift(d time.Duration) time.Duration { return d.Abs() / 50 }
