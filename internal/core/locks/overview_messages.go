package locks

import "time"

// This file declares the questions and items of an overview.

// These limits bound an overview, whatever the numbers of locks and guests.
const (
	MaxRanked     = 50  // MaxRanked limits the subjects of each Ranking.
	MaxListed     = 4   // MaxListed limits the holders, and the waiters, that are listed for one subject.
	MaxGuestItems = 50  // MaxGuestItems limits the guests that are listed.
	MaxShareItems = 512 // MaxShareItems limits the pairs of a share and a node.
	MaxPartsShown = 32  // MaxPartsShown limits the part numbers in a ShareItem.
	MaxCycles     = 4   // MaxCycles limits the deadlocks.
	MaxCycleLinks = 12  // MaxCycleLinks limits the links that are listed for one deadlock.
)

// A Subject is the lock of a name, or the semaphore of that name.
type Subject struct {
	Name      string
	Semaphore bool
}

// A Ranking is a list of subjects, oldest first. The numbers are part of the wire format.
type Ranking uint8

// The rankings of an overview.
const (
	LongestWaits Ranking = iota // LongestWaits ranks subjects by their oldest wait.
	LongestHolds                // LongestHolds ranks subjects by their oldest hold.
	Elections                   // Elections ranks the names of Lead by their oldest hold or wait.

	NumRankings // NumRankings is not a ranking.
)

// A SummaryQuestion asks a member to sum up its requests for the names with a prefix. The answer consists of a TotalsItem,
// and of RankedItems, ShareItems, GuestItems, CycleItems and wire.Hearings.
type SummaryQuestion struct{ Prefix string }

// Slow implements queries.SlowQuestion.
func (SummaryQuestion) Slow() {}

// A TotalsItem counts what one member has, with its guests.
type TotalsItem struct {
	Held, Waiting, Guests int
	// MatchingHolds and MatchingWaits count only the names with the prefix. A request for several names counts for each.
	MatchingHolds, MatchingWaits int
}

// A RankedItem is one of a member's oldest subjects in a ranking.
type RankedItem struct {
	Subject
	Ranking Ranking
	Age     time.Duration
}

// A ShareItem describes what a member, or one of its guests, has of a share.
type ShareItem struct {
	Name, Guest string
	Count       int   // Count is the number of parts that the node says the share has, or zero.
	Held        int   // Held is the number of parts that the node holds.
	Parts       []int // Parts has the lowest of those, in order.
}

// A GuestItem describes one of a member's busiest guests.
type GuestItem struct {
	Name          string
	Held, Waiting int
}

// A CycleItem is a deadlock that made one of the member's waits fail.
type CycleItem struct {
	Age    time.Duration
	Length int    // Length is the number of waits in the cycle.
	Links  []Link // Links has the first of those, beginning with the wait that failed.
}

// A DetailQuestion asks who holds and who waits for some subjects. The answer has a SubjectItem for each subject that the
// member has a request for.
type DetailQuestion struct{ Subjects []Subject }

// A SubjectItem describes a member's requests for one subject.
type SubjectItem struct {
	Subject
	Election         bool // Election is true if some request is a call of Lead.
	Holders, Waiters int
	Oldest           []RequestItem // Oldest has the oldest holders and the oldest waiters. Their keys are empty.
}

// Size implements wire.NodeMessage.
func (m SummaryQuestion) Size() int { return len(m.Prefix) }

// Size implements wire.NodeMessage.
func (TotalsItem) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (m RankedItem) Size() int { return len(m.Name) }

// Size implements wire.NodeMessage.
func (m ShareItem) Size() int { return len(m.Name) + len(m.Guest) + 2*len(m.Parts) }

// Size implements wire.NodeMessage.
func (m GuestItem) Size() int { return len(m.Name) }

// elementOverhead is at least what the encoding adds to each element of a list within a message.
const elementOverhead = 48

// Size implements wire.NodeMessage.
func (m CycleItem) Size() (size int) {
	for _, l := range m.Links {
		size += len(l.Node) + len(l.Keeps) + len(l.Wants) + elementOverhead
	}
	return size
}

// Size implements wire.NodeMessage.
func (m DetailQuestion) Size() (size int) {
	for _, s := range m.Subjects {
		size += len(s.Name) + elementOverhead
	}
	return size
}

// Size implements wire.NodeMessage.
func (m SubjectItem) Size() int {
	size := len(m.Name)
	for _, r := range m.Oldest {
		size += r.Size() + elementOverhead
	}
	return size
}
