package lab

import (
	"testing"
	"time"
)

// Limit lowers the limits for one test, which must not be parallel.
func Limit(t *testing.T, worlds int, search, step time.Duration) {
	w, s, p := maxStates, maxTime, stepTimeout
	maxStates, maxTime, stepTimeout = worlds, search, step
	t.Cleanup(func() { maxStates, maxTime, stepTimeout = w, s, p })
}
