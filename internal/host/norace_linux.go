//go:build !race

package host

// syncForRaceDetector does nothing in a build without the race detector.
func syncForRaceDetector() {}
