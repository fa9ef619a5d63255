package windows

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A departure decides how long a closing node stays to pass its records on (O4).
//
// Its invariant is that it is done only if most of the remaining members have the records, if there is no record or no
// remaining member, or if the deadline has passed. A departure that is done stays done.
type departure struct {
	driver  Driver
	records *records

	begun, done bool
	deadline    wire.Time // deadline is when the node gives up. It is Never unless the departure is under way.

	others   algo.Set // others holds the other members of this view.
	leaving  algo.Set // leaving holds the members of this view that have said that they are closing.
	storedBy algo.Set // storedBy holds the members of this view that stored all of the records before they were leaving.
}

func (d *departure) underWay() bool { return d.begun && !d.done }

func (d *departure) begin(deadline wire.Time) {
	d.begun, d.deadline = true, deadline
	d.announce()
}

// install starts on a view with the given other members. What was stored in earlier views does not count.
func (d *departure) install(others algo.Set) {
	d.others, d.leaving, d.storedBy = others, 0, 0
	if d.begun {
		d.announce()
	}
}

func (d *departure) announce() {
	for member := range d.others.All() {
		d.driver.Send(member, Leaving{})
	}
	d.review()
}

// noteLeaving records that another member is closing.
func (d *departure) noteLeaving(member int) {
	d.leaving = d.leaving.With(member)
	d.review()
}

// noteStored records that a member which is not leaving has stored a chunk.
func (d *departure) noteStored(member int, c chunk) {
	if !d.underWay() {
		return
	}
	if c.transfer {
		d.deadline = max(d.deadline, d.driver.Now()+d.driver.Lease()/2)
	}
	if c.final {
		d.storedBy = d.storedBy.With(member)
	}
	d.review()
}

// review ends the departure if the node need not stay any longer.
func (d *departure) review() {
	if !d.underWay() {
		return
	}
	staying := d.others&^d.leaving | d.storedBy
	needless := d.records.len() == 0 || staying == 0
	if needless || 2*d.storedBy.Len() > staying.Len() || d.driver.Now() >= d.deadline {
		d.done, d.deadline = true, wire.Never
	}
}
