package race

import "testing"

// SkipLongPureTest skips a long test of code that has no goroutines, if this build has the race detector. The detector
// would make the test ten times slower, and has nothing to find in it. CI runs such tests without the detector too.
func SkipLongPureTest(t *testing.T) {
	if Enabled {
		t.Skip("the race detector has nothing to find in a pure test; run it without -race")
	}
}
