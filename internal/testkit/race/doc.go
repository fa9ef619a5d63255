// Package race reports whether this build has the race detector.
package race
