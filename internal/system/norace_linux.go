//go:build !race

package system

// syncForRaceDetector does nothing in a build without the race detector.
func syncForRaceDetector() {}
