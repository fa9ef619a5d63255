package testbed

import (
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/mutex"
)

// Algorithms returns the algorithms on which to run a test of whole nodes. Under the race detector that is only the default.
// The algorithms are pure, and the goroutines around them are the same for both. CI runs these tests without the detector too.
func Algorithms() []mutex.Algorithm {
	if race.Enabled {
		return []mutex.Algorithm{mutex.RicartAgrawala}
	}
	return []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing}
}
