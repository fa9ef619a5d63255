package windows

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// longAgo is earlier than every call, and far enough from the least Time that ages can be computed from it.
const longAgo = -wire.Never / 4

// An Owner says who was granted a window, for people to read.
type Owner struct{ Node, Guest, Note string }

// Flags say what is known of a record. A flag that is set is never cleared. The numbers are part of the wire format.
type Flags uint8

// The flags.
const (
	Confirmed Flags = 1 << iota // The caller has taken the grant, or a rival has been refused because it may have.
	Ended                       // The node that opened the window has reported its end, so drift need not be allowed for.
	Withdrawn                   // The record is no window. It cancels every window of its Name and Caller.

	AllFlags = Confirmed | Ended | Withdrawn
)

// A Record is a window, or the withdrawal of one. Its times are by this node's clock.
type Record struct {
	Name   string
	Caller uint64 // Caller is the random number of one call. It is never zero.
	Fence  int64  // Fence is that of the grant. It is zero in a withdrawal.
	Flags  Flags
	Start  wire.Time // Start is when the call was made.
	Length time.Duration
	Prior  wire.Time // Prior is a time by which the name's earlier windows had ended. It matters if this one is withdrawn.
	Owner  Owner
}

// drift returns the most by which two clocks that run within 1% of each other can differ after d.
func drift(d time.Duration) time.Duration { return max(d, 0) / 99 }

// end returns a time by which the window has ended on the clock of the node that opened it (O6).
func (r *Record) end() wire.Time {
	if r.Flags&Ended != 0 {
		return r.Start + r.Length
	}
	return r.Start + r.Length + drift(r.Length)
}

// merge combines two copies of one record. Neither ends too early, so the earlier end is the better one.
func (r Record) merge(other Record) Record {
	end := min(r.end(), other.end())
	r.Flags |= other.Flags
	r.Start, r.Prior = min(r.Start, other.Start), min(r.Prior, other.Prior)
	if r.Flags&Ended != 0 {
		r.Start = end - r.Length
	}
	return r
}

// A key is what a record is indexed by. A name has one window, and one withdrawal for each caller that gave up.
type key struct {
	name      string
	withdrawn uint64 // withdrawn is the caller of a withdrawal, or zero for a window.
}

func (r *Record) key() key {
	if r.Flags&Withdrawn != 0 {
		return key{r.Name, r.Caller}
	}
	return key{name: r.Name}
}
