package driver

import (
	"sync"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/core/shares"
)

// Sharing is what the calls of Share on one node have in common.
type Sharing struct {
	Node     uint64        // Node is a random id of this node. The name is not enough, since two guests may share one.
	Failures atomic.Uint64 // Failures counts the functions that returned before their contexts ended.

	sync.Mutex // The mutex guards Loads, and every shares.Caller that uses it.
	Loads      shares.Loads
}
