package explore

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// An alarm is one timer of one member. Alarms are numbered after the links.
type alarm uint8

func alarmOf(i int, t algo.Timer) alarm { return alarm(32 | int(t)<<2 | i) }

func (a alarm) member() int       { return int(a & 3) }
func (a alarm) timer() algo.Timer { return algo.Timer(a >> 2 & 1) }

// runs reports whether timer t runs on any member.
func (r *run) runs(t algo.Timer) bool {
	return slices.ContainsFunc(r.members[:], func(m member) bool { return m.timers.Has(t) })
}

// isEarly reports whether a timer of member i that fires now counts against Case.Early.
func (r *run) isEarly(i int) bool { return r.inFlight > 0 && has(r.Patient, i) }
