//go:build race

package race

import "sync/atomic"

// Enabled reports whether this build has the race detector.
const Enabled = true

var order atomic.Uint64

// Order tells the detector that this call comes after every earlier one.
func Order() { order.Add(1) }
