//go:build race

package system

import "sync/atomic"

var raceOrder atomic.Uint64

// syncForRaceDetector tells the race detector that this call happens after every earlier call.
func syncForRaceDetector() { raceOrder.Add(1) }
