package windows

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Message is what one member's Store says to another's.
type Message interface{ message() }

// A Copy carries a record. Its Start and Prior are relative to the time of sending, and so are zero or negative.
type Copy Record

// A Summary asks for the records that the sender lacks. It is sent at the start of a view, and in answer to Leaving.
type Summary struct {
	Digests [Buckets]uint64
	Before  Place
}

// A Place is what a member was in the view just before this one. It is zero if the member did not install that view.
type Place struct {
	Size  int  // How many members that view had.
	Ready bool // It had all the records of the views before that one.
}

// Complete follows the last of the records that a Summary has asked for.
type Complete struct {
	Forgotten time.Duration // Every window that the sender has forgotten ended at least this long ago.
}

// Flush asks for a Stored.
type Flush struct{}

// Stored answers the oldest Flush that has no answer yet. The sender has all the records that came before that.
type Stored struct{}

// Leaving says that the sender is closing. What it stores from now on may go with it.
type Leaving struct{}

func (Copy) message()     {}
func (Summary) message()  {}
func (Complete) message() {}
func (Flush) message()    {}
func (Stored) message()   {}
func (Leaving) message()  {}

func (r Record) copyAt(now wire.Time) Copy {
	r.Start, r.Prior = r.Start-now, max(r.Prior-now, longAgo)
	return Copy(r)
}

// recordAt takes the copy to have just been sent. A delay on the way makes a window end later, and never earlier.
func (c Copy) recordAt(now wire.Time) Record {
	c.Start, c.Prior = c.Start+now, c.Prior+now
	return Record(c)
}
