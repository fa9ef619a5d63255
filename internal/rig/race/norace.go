//go:build !race

package race

// Enabled reports whether this build has the race detector.
const Enabled = false

// Order does nothing without the detector.
func Order() {}
