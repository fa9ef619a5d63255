// Package wire holds the plain values that pass between the parts of a node, between nodes, and to
// disk. What a pointer or slice in them refers to is never changed once it has been handed on.
package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// Time is a reading of one process's own clock, which starts near zero, never goes back, and counts
// system suspend. It means nothing to another process.
type Time = time.Duration

// Never is later than every deadline.
const Never Time = 1<<63 - 1

// FenceRange is how many fences each view owns: those between its Base and the next one.
const FenceRange = 1 << 25

// An Algorithm names a lock algorithm. The numbers are part of the wire and disk formats.
type Algorithm uint8

// The lock algorithms.
const (
	RicartAgrawala Algorithm = iota
	TokenRing
)

func (a Algorithm) String() string {
	switch a {
	case RicartAgrawala:
		return "ricart-agrawala"
	case TokenRing:
		return "token-ring"
	}
	return fmt.Sprintf("Algorithm(%d)", uint8(a))
}

// A Member is one incarnation of a node. A node takes a new incarnation when it starts and when it leaves a view.
type Member struct {
	Name        string
	Incarnation uint64 // Random, and never zero.
	Addr        string // IP and port.
}

// A ViewID names a view.
type ViewID struct {
	Cluster uint64 // Random, and never zero. It names one forming, and is not the cluster's name.
	Epoch   uint64 // Counts the views since that forming, from 1.
}

// A View is a group of members that was agreed on.
type View struct {
	ViewID
	Members   []Member // In order of admission; names and incarnations are unique.
	Algorithm Algorithm
	Lease     time.Duration
	Wait      time.Duration // The longest lease that may still run: Lease, or more after it was shortened.
	Seeds     SeedList      // Whose acknowledgements a lease needs, besides a quorum. It is empty under a roster.

	// Fences are Base plus the Lamport time of their grant. Half of the seeds have saved a floor of at least
	// Reserved, which is never below the end of this view's range of fences.
	Base, Reserved int64
}

// Everyone returns the set of all members.
func (v *View) Everyone() algo.Set { return algo.Everyone(len(v.Members)) }

// Quorum reports whether s is more than half of the view, or exactly half with its oldest member.
func (v *View) Quorum(s algo.Set) bool {
	twice := 2 * (s & v.Everyone()).Len()
	return twice > len(v.Members) || twice == len(v.Members) && s.Has(0)
}

// Listed returns the members that count as seeds towards a lease.
func (v *View) Listed() algo.Set {
	var listed algo.Set
	for i, m := range v.Members {
		if v.Seeds.Has(m.Name) && m.Name != v.Seeds.Joining {
			listed = listed.With(i)
		}
	}
	return listed
}

// Index returns the position of an incarnation among the members, or -1.
func (v *View) Index(incarnation uint64) int {
	return slices.IndexFunc(v.Members, func(m Member) bool { return m.Incarnation == incarnation })
}

// Admitted returns the members that are new since last, if that is the view just before. They begin v with no hold.
func (v *View) Admitted(last *View) (admitted algo.Set) {
	if last == nil || last.Cluster != v.Cluster || last.Epoch+1 != v.Epoch {
		return 0
	}
	for i, m := range v.Members {
		if last.Index(m.Incarnation) < 0 {
			admitted = admitted.With(i)
		}
	}
	return admitted
}

// Names returns the members' names, in order of admission.
func (v *View) Names() []string {
	names := make([]string, len(v.Members))
	for i, m := range v.Members {
		names[i] = m.Name
	}
	return names
}

// Sorted returns the members' names in the order of the alphabet, or nil if there is no view.
func (v *View) Sorted() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(slices.Values(v.Names()))
}

// Margin is the share of a lease that absorbs the difference between clock rates.
func Margin(lease time.Duration) time.Duration { return lease / 40 }
