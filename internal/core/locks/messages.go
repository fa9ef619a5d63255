package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

// This file declares the package's node messages, and its questions and items for package queries. Package codec encodes
// them, and checks their ranges.

// answers implements queries.Source. It passes each question to the part that answers it.
type answers struct {
	inspector *inspector
	detector  *detector
	evictor   *evictor
	recorder  *recorder
	scanner   *scanner
}

func (a answers) Answer(q queries.Question, limit int) queries.Answer {
	switch q := q.(type) {
	case ListQuestion:
		return a.inspector.answer(q, limit)
	case ObstacleQuestion:
		return a.inspector.obstacles(q, false)
	case DetailQuestion:
		return a.inspector.details(q, limit)
	case WaitsQuestion:
		return a.detector.answer(q, limit)
	case Target:
		return a.evictor.answer(q)
	case history.UnsentQuestion:
		return a.recorder.history.Unsent(q, limit)
	case history.PageQuestion:
		return a.recorder.history.Page(q, limit)
	}
	return queries.Answer{}
}

func (a answers) AnswerLater(q queries.SlowQuestion, reply func(queries.Answer)) {
	if q, ok := q.(SummaryQuestion); ok {
		a.scanner.start(q.Prefix, reply)
	}
}

func (a answers) Current(key string) queries.Answer { return a.inspector.holders(key) }

// A ListQuestion asks who holds and who waits for Name. If Name is empty, it asks about every name that begins with Prefix.
// The answer consists of RequestItems.
type ListQuestion struct{ Name, Prefix string }

// A RequestItem describes one request at one key. It becomes an Entry of a Report.
type RequestItem struct {
	Key         string
	Mode        algo.Mode
	State       EntryState
	Age         time.Duration
	Fence       int64
	Guest, Note string
}

// An ObstacleQuestion asks which requests keep the asker from the lock of Name, or from its semaphore. The answer has at most
// one ObstacleItem.
type ObstacleQuestion struct {
	Name      string
	Semaphore bool
}

// An ObstacleItem sums up a member's obstacles.
type ObstacleItem struct {
	Oldest RequestItem
	Count  int // Count includes Oldest.
}

// A WaitsQuestion asks for the waits that keep other requests waiting, among those whose tickets have an id up to UpTo. The
// answer consists of WaitItems and KeptItems. Its version is the id of the member's newest ticket.
type WaitsQuestion struct{ UpTo uint64 }

// A WaitItem describes one waiting request.
type WaitItem struct {
	Ticket uint64
	Key    string
	Mode   algo.Mode
	Limit  int  // Limit is not zero if Key is the gate of a semaphore. The wait then needs any one of that many slots.
	Nested bool // Nested is true if the request has a Spec.Within.
	Guest  string
}

// A KeptItem is a key that stays held for as long as the latest WaitItem waits.
type KeptItem struct {
	Key  string
	Mode algo.Mode
}

// An EvictedItem is the whole answer to a Target.
type EvictedItem struct{ Holds int }

// A HolderProbe asks whether a key has a holder, for a try that the algorithm cannot decide. A member that has no holder
// does not respond.
type HolderProbe struct {
	Key    string
	Ticket uint64 // Ticket is the id of the call's ticket.
	Shared bool   // Shared is true for a reader, which asks for a writer that holds or waits. It is false for a call of Once.
}

// A HolderFound is the response to a HolderProbe, and repeats its fields.
type HolderFound HolderProbe

// A SlotsRequest asks which slots of a semaphore the receiver holds.
type SlotsRequest struct {
	Name string
	ID   uint64 // ID is not zero, and differs for each search of the sender.
}

// A SlotsHeld lists the slots of a semaphore that the sender holds. It is the response to a SlotsRequest or a SlotWait. A
// member that has a wait is also sent one at each change.
type SlotsHeld struct {
	Name  string
	ID    uint64 // ID is that of the SlotsRequest, or zero.
	Slots SlotSet
}

// A SlotWait says that a request of the sender waits for any one of some slots. It replaces an earlier one with the same
// stamp. With no slots, it says that the wait is over.
type SlotWait struct {
	Name  string
	Stamp uint64 // Stamp is the Lamport time at which the wait began.
	Slots SlotSet
}

// A SuccessorRequest asks whether the receiver would take over guests of the sender, which is closing.
type SuccessorRequest struct{}

// A SuccessorOffer says that the sender would. A member that would not does not respond.
type SuccessorOffer struct {
	Capacity int // Capacity is how many guests the sender could take over.
}

// A HandoffStart begins a Handoff.
type HandoffStart struct {
	Session   uint64
	Guest     string
	LeaseLeft time.Duration // LeaseLeft is the rest of the guest lease when the message is queued.
}

// A HandoffEntry adds a hold, with its first key, to the Handoff that is being sent.
type HandoffEntry struct {
	ID      uint64
	Key     string
	Mode    algo.Mode
	Fence   int64
	Age     time.Duration
	Note    string
	Purpose wire.Purpose
	// Caller is zero unless the hold has a window, and its grant may not have reached the guest.
	Caller uint64
	// Within is the ID of the earlier hold of the handoff that this hold is nested in, or zero.
	Within uint64
}

// A HandoffKey adds another key to the latest HandoffEntry.
type HandoffKey struct{ Key string }

// A HandoffEnd completes a Handoff.
type HandoffEnd struct{}

// A HandoffAck says that the sender has adopted the first Count handoffs that it was sent in this view, and that its lease
// outlasts their guest leases.
type HandoffAck struct{ Count int }

// Size implements wire.NodeMessage.
func (m ListQuestion) Size() int { return len(m.Name) + len(m.Prefix) }

// Size implements wire.NodeMessage.
func (m RequestItem) Size() int { return len(m.Key) + len(m.Guest) + len(m.Note) }

// Size implements wire.NodeMessage.
func (m ObstacleQuestion) Size() int { return len(m.Name) }

// Size implements wire.NodeMessage.
func (m ObstacleItem) Size() int { return m.Oldest.Size() }

// Size implements wire.NodeMessage.
func (WaitsQuestion) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (m WaitItem) Size() int { return len(m.Key) + len(m.Guest) }

// Size implements wire.NodeMessage.
func (m KeptItem) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (EvictedItem) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (m HolderProbe) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (m HolderFound) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (m SlotsRequest) Size() int { return len(m.Name) }

// Size implements wire.NodeMessage.
func (m SlotsHeld) Size() int { return len(m.Name) + MaxLimit/8 }

// Size implements wire.NodeMessage.
func (m SlotWait) Size() int { return len(m.Name) + MaxLimit/8 }

// Size implements wire.NodeMessage.
func (SuccessorRequest) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (SuccessorOffer) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (m HandoffStart) Size() int { return len(m.Guest) }

// Size implements wire.NodeMessage.
func (m HandoffEntry) Size() int { return len(m.Key) + len(m.Note) }

// Size implements wire.NodeMessage.
func (m HandoffKey) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (HandoffEnd) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (HandoffAck) Size() int { return 0 }
