package main

import (
	"time"

	"github.com/peerlock/peerlock/internal/format/escape"
)

// These are short names for the functions of package escape, which every verb uses.
var shown, shownAll, printable = escape.Name, escape.Names, escape.Text

// roundDuration rounds a duration to about three digits.
func roundDuration(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d.Abs() >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
