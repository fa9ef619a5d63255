package wire

// A Step is all that the machine of views has wanted done since the previous Step.
type Step struct {
	Send       []Outgoing
	Redial     []string  // Addresses that have gone silent: their connections may be dead.
	Peers      []string  // Every address to keep in touch with, sorted. Nil if unchanged.
	Read       uint64    // If not zero, the roster is to be read, and the outcome given to Listed under this number. Earlier reads are void.
	Save       *State    // If not nil, it is to be written to DataDir, and the outcome given to Saved. No other follows before that.
	Events     []Event   // What to log.
	Standing   *Standing // Never nil, and the same pointer if unchanged. It is published before Send is sent.
	Deadline   Time      // When to take the next Step, if nothing happens before.
	Left       bool      // Leave has run its course, and the node may stop.
	Recovering bool      // A recovery that this node leads is under way.
}

// An Outgoing is a Control on its way to an address.
type Outgoing struct {
	To string
	Control
}

// An Event is something that an operator wants to know of. A healthy node has none.
type Event struct {
	Kind   EventKind
	View   *View  // The view that was installed, left or current, if any.
	Detail string // A short phrase for people. It may hold text from peers.
}

// An EventKind says what an Event is about.
type EventKind uint8

// The kinds of Event.
const (
	Installed EventKind = iota // A new view is in force. Detail says who came and went.
	LeftView                   // The node left its view and took a new incarnation. Detail says why.
	Lapsed                     // Its lease ran out.
	Trouble                    // Something needs an operator: a failing disk, a name in use, a foreign peer.
)
