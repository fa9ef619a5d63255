package wire

// A Step is the work that the membership machine has asked for since the previous Step.
type Step struct {
	Send       []Outgoing
	Redial     []string  // Redial has the addresses that have gone silent, whose connections may be dead.
	Peers      []string  // Peers has every address to stay connected to, sorted. It is nil if unchanged.
	Read       uint64    // Read, if not zero, asks for a read of the roster. Listed takes the outcome under this number, and ignores earlier reads.
	Save       *State    // Save, if not nil, is to be written to DataDir. Saved takes the outcome, and no other Save comes before that.
	Events     []Event   // Events are to be logged.
	Standing   *Standing // Standing is never nil, and is the same pointer if unchanged. It must be published before Send is sent.
	Deadline   Time      // Deadline is when to take the next Step, if nothing happens sooner.
	Left       bool      // Left says that the node has finished leaving, and may stop.
	Recovering bool      // Recovering says that a recovery that this node leads is under way.
}

// An Outgoing is a Control on its way to an address.
type Outgoing struct {
	To string
	Control
}

// An Event is something that an operator should know about. A healthy node in a stable cluster has none.
type Event struct {
	Kind   EventKind
	View   *View  // View is the view that was installed, was left or is current, if any.
	Detail string // Detail is a short phrase for people. It may hold text from peers.
}

// An EventKind says what an Event is about.
type EventKind uint8

// The kinds of Event.
const (
	Installed EventKind = iota // Installed means that a new view is in force. Detail says who came and went.
	LeftView                   // LeftView means that the node left its view and took a new incarnation. Detail says why.
	Lapsed                     // Lapsed means that the node's lease ran out.
	Trouble                    // Trouble means that an operator is needed, as for a failing disk, a name in use or a foreign peer.
)
