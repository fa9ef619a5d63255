// Package wire has the plain values that pass between the parts of a node, between nodes, and to disk. Once a value has
// been handed on, nothing that its pointers and slices refer to is changed.
package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// Time is a reading of one process's own clock. That clock starts near zero, never goes back, and keeps counting while
// the system is suspended. A Time means nothing to another process.
type Time = time.Duration

// Never is later than every deadline.
const Never Time = 1<<63 - 1

// FenceRange is how many fences each view owns, starting at its Base.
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
	Incarnation uint64 // Incarnation is random, and never zero.
	Addr        string // Addr is an IP address and a port.
}

// A ViewID names a view.
type ViewID struct {
	Cluster uint64 // Cluster is random, and never zero. It is chosen at each founding, and is not the cluster's name.
	Epoch   uint64 // Epoch numbers the views since that founding, from 1.
}

// A View is an agreed list of members, with the settings that apply to them.
type View struct {
	ViewID
	Members   []Member // Members is in order of admission. Names and incarnations are unique.
	Algorithm Algorithm
	Lease     time.Duration
	Wait      time.Duration // Wait is the longest lease that may still be running. It exceeds Lease after Lease was shortened.
	Seeds     SeedList      // Seeds says whose acknowledgements a lease needs, besides a quorum. It is empty under a roster.

	// A fence is Base plus the Lamport time of its grant. Half of the seeds have saved a floor of at least Reserved.
	// Reserved is never below the end of this view's range of fences.
	Base, Reserved int64
}

// Everyone returns the set of all members.
func (v *View) Everyone() algo.Set { return algo.Everyone(len(v.Members)) }

// Quorum reports whether s is more than half of the view, or exactly half with its oldest member.
func (v *View) Quorum(s algo.Set) bool {
	twice := 2 * (s & v.Everyone()).Len()
	return twice > len(v.Members) || twice == len(v.Members) && s.Has(0)
}

// MeantToBeAlone reports whether the view has one member, and expects no other seed.
func (v *View) MeantToBeAlone() bool { return len(v.Members) == 1 && v.Seeds.Expect <= 1 }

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

// HasAddr reports whether addr is the address of a member. A nil view has no members.
func (v *View) HasAddr(addr string) bool {
	return v != nil && slices.ContainsFunc(v.Members, func(m Member) bool { return m.Addr == addr })
}

// Admitted returns the members that are new in v, and so begin it with no hold. It returns none unless last is the view
// just before v.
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

// Sorted returns the members' names in sorted order, or nil if there is no view.
func (v *View) Sorted() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(slices.Values(v.Names()))
}

// Margin returns the part of a lease that allows for the difference between clock rates.
func Margin(lease time.Duration) time.Duration { return lease / 40 }
