package driver

import (
	"sync"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/core/shares"
)

// Sharing is what the calls of Share on one node have in common.
type Sharing struct {
	Node     uint64        // It is random, since two guests may have one name.
	Failures atomic.Uint64 // How often a function has returned while its part was still its own.

	sync.Mutex // It guards Loads, and every shares.Caller that uses it.
	Loads      shares.Loads
}
