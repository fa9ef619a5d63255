package main

import (
	"time"

	"github.com/peerlock/peerlock/internal/command/show"
)

// Every verb prints names, so these have short ones.
var shown, shownAll, printable = show.Name, show.Names, show.Text

// brief rounds a duration to about three digits.
func brief(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d.Abs() >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
