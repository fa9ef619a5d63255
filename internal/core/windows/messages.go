package windows

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Message is what one member's Store says to another's.
type Message interface {
	wire.NodeMessage
	message()
}

// A Copy carries a record, whose owner is in the latest SetOwner. It has ages in place of times (O6).
type Copy struct {
	Name     string
	Caller   uint64
	Fence    int64
	Flags    Flags
	Length   time.Duration
	Age      time.Duration // Age is the time since Record.Start.
	PriorAge time.Duration // PriorAge is the time since Record.Prior.
}

// SetOwner gives the owner of the copies that follow it in this view. Most records share their owner with the one before.
type SetOwner Owner

// A Summary asks for the records that the sender lacks. It is sent at the start of a view, and in answer to Leaving.
type Summary struct {
	Digests [Buckets]uint64
	Before  PreviousView
}

// A PreviousView describes a member's part in the view just before this one. It is zero if the member did not install that view.
type PreviousView struct {
	Size  int  // Size is how many members that view had.
	Ready bool // Ready is true if the member had all the records of the views before that one.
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
func (SetOwner) message() {}
func (Summary) message()  {}
func (Complete) message() {}
func (Flush) message()    {}
func (Stored) message()   {}
func (Leaving) message()  {}

// Size implements wire.NodeMessage.
func (c Copy) Size() int { return len(c.Name) }

// Size implements wire.NodeMessage.
func (o SetOwner) Size() int { return len(o.Node) + len(o.Guest) + len(o.Note) }

// Size implements wire.NodeMessage.
func (Summary) Size() int { return 8 * Buckets }

// Size implements wire.NodeMessage.
func (Complete) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (Flush) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (Stored) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (Leaving) Size() int { return 0 }

// age returns the time from t to now, within the range that a message can carry.
func age(t, now wire.Time) time.Duration { return min(max(now-t, 0), -longAgo) }

func (r *Record) copyAt(now wire.Time) Copy {
	return Copy{Name: r.Name, Caller: r.Caller, Fence: r.Fence, Flags: r.Flags, Length: r.Length, Age: age(r.Start, now), PriorAge: age(r.Prior, now)}
}

// recordAt takes the copy to have just been sent. A delay on the way makes a window end later, and never earlier.
func (c Copy) recordAt(now wire.Time, owner Owner) Record {
	return Record{Name: c.Name, Caller: c.Caller, Fence: c.Fence, Flags: c.Flags, Length: c.Length, Start: now - c.Age, Prior: now - c.PriorAge, Owner: owner}
}
