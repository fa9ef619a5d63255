package lab

import (
	"testing"
	"time"
)

// Limit lowers the limits for one test, which must not be parallel.
func Limit(t *testing.T, worlds int, search, step time.Duration) {
	w, s, p := maxWorlds, maxTime, patience
	maxWorlds, maxTime, patience = worlds, search, step
	t.Cleanup(func() { maxWorlds, maxTime, patience = w, s, p })
}
