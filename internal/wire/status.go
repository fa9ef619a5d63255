package wire

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A Phase is how far an incarnation has come. The numbers are part of the wire format.
type Phase uint8

// The phases of an incarnation.
const (
	Free   Phase = iota // A Free incarnation has no view.
	Voted               // A Voted incarnation has voted to found a cluster, and will join no other.
	Joined              // A Joined incarnation has installed a view.
)

// A DiskState says whether a node's Memory would survive a restart. The numbers are part of the wire format.
type DiskState uint8

// The states of a node's disk.
const (
	Saved      DiskState = iota // Saved means that the DataDir is up to date, or that there is none.
	Saving                      // Saving means that a write is under way.
	CannotSave                  // CannotSave means that the last write failed, or that the present one hangs.
)

// A Status is what a node says about itself in every Control.
type Status struct {
	Member
	Boot    uint64 // Boot is random, and new for each process.
	Version uint64 // Version rises with each change of the status, within one Boot.
	Phase   Phase
	View    ViewID   // View is the installed view. After a vote it has only the Cluster, and before that it is zero.
	Hears   []uint64 // Hears has the incarnations that answer the node's pings.

	// These fields come from the node's Config.
	Expect    int // Expect is from 0 to algo.MaxMembers.
	Algorithm Algorithm
	Lease     time.Duration
	Roster    *RosterStatus // Roster is nil unless the node has a roster.

	Memory Memory
	Disk   DiskState

	// These fields describe a member of a view.
	Leased    bool
	Stranded  bool     // Stranded says that the largest group around the node whose members all hear each other is too small to go on.
	Counts    bool     // Counts says that the node has saved this cluster's seed list and lease, so it counts as a seed if listed.
	Retiring  bool     // Retiring says that the node is about to close, and wants another seed to take its place in the list.
	Closing   bool     // Closing says that the node has ended its lease, and consents to being dropped from View.
	WantsView bool     // WantsView says that the node needs a new view, even one with the same members.
	Accuses   algo.Set // Accuses has the members that the node would drop from View if it were the leader.

	// These fields describe a node that might found a cluster.
	Willing  bool   // Willing says that the node is free, has waited out earlier leases, and hears of no running cluster.
	Clock    int64  // Clock is a recent reading of the node's wall clock, if it is willing.
	GaveUp   bool   // GaveUp says that RecoverAfter has passed, so founders may disregard the node's seed list.
	Recovery uint64 // Recovery identifies the recovery that the node leads, or is zero.
}

// A RosterStatus is what a node with a roster tells its peers, so that one can read the roster for all.
type RosterStatus struct {
	Listed bool   // Listed says that the last list that the node read had its address.
	Turn   uint64 // Turn decides who reads next: the node with the lowest. A node whose read fails moves behind the others.

	// These fields are set only by a node that has just read the roster.
	Unlisted []uint64   // Unlisted has the incarnations that were not in the list. Each is to read the roster itself.
	Silent   []Instance // Silent has some of the listed instances that do not answer.
	Complete bool       // Complete says that every listed instance answers, and that none has a lease.
	Problem  string     // Problem says why the read failed, or why no cluster can form from the list.
}

// An Instance is one entry of a roster.
type Instance struct {
	Addr  string
	Label string // Label is the platform's description of the instance, or "".
}

// Limits of a RosterStatus.
const (
	MaxSilent     = 8   // MaxSilent limits the entries in Silent.
	MaxRosterText = 512 // MaxRosterText limits the bytes in a Label or a Problem.
)
