package wire

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A Phase is how far an incarnation has come. The numbers are part of the wire format.
type Phase uint8

// The phases of an incarnation.
const (
	Free   Phase = iota // It has no view.
	Voted               // It voted to found a cluster, and will join no other.
	Joined              // It has installed a view.
)

// A DiskState says whether a node's Memory would survive a restart. The numbers are part of the wire format.
type DiskState uint8

// The states of a node's disk.
const (
	Saved      DiskState = iota // Its DataDir is up to date, or it has none.
	Saving                      // A write is under way.
	CannotSave                  // The last write failed, or this one hangs.
)

// A Status is what a node says of itself in every Control.
type Status struct {
	Member
	Boot    uint64 // Random for each process.
	Version uint64 // Rises with each change, within one Boot.
	Phase   Phase
	View    ViewID   // The installed view, or only the Cluster that it voted for, or zero.
	Hears   []uint64 // The incarnations that answer its pings.

	// These are what its Config asks for.
	Expect    int // 0 to algo.MaxMembers.
	Algorithm Algorithm
	Lease     time.Duration
	Roster    *RosterStatus // Nil unless it has a roster.

	Memory Memory
	Disk   DiskState

	// These describe a member of a view.
	Leased    bool
	Stranded  bool     // The members around it that all hear each other are too few to go on.
	Counts    bool     // It has saved this cluster's list and lease, so it counts as a seed if it is listed.
	Retiring  bool     // It is about to close, and wants another seed to take its place in the list.
	Closing   bool     // It has ended its lease, and consents to being dropped from View.
	WantsView bool     // It needs a new view, even of the same members.
	Accuses   algo.Set // Whom it wants dropped from View, if it leads.

	// These describe a node that might found a cluster.
	Willing  bool   // It is free, has waited out earlier leases, and hears of no running cluster.
	Clock    int64  // A recent reading of its wall clock, if it is willing.
	GaveUp   bool   // RecoverAfter has passed, so founders may disregard the list that it remembers.
	Recovery uint64 // Names the recovery that it leads, or is zero.
}

// A RosterStatus is what a node with a roster tells its peers, so that one can read the roster for all.
type RosterStatus struct {
	Listed bool   // The last list that it read had its address.
	Turn   uint64 // The node with the lowest reads next. A node whose read fails moves behind the others.

	// These are set only by a node that has just read the roster.
	Unlisted []uint64   // The incarnations that the list lacked, which are to read it for themselves.
	Silent   []Instance // Some of the listed instances that do not answer.
	Complete bool       // Every listed instance answers, and none has a lease.
	Problem  string     // Why the read failed, or why no cluster can form from the list.
}

// An Instance is one entry of a roster.
type Instance struct {
	Addr  string
	Label string // How the platform describes it, or "".
}

// Limits of a RosterStatus.
const (
	MaxSilent     = 8   // Entries in Silent.
	MaxRosterText = 512 // Bytes in a Label or a Problem.
)
