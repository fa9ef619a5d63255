// Package race tells whether this build has the race detector, and shows it an order that it cannot see.
package race
