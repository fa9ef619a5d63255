// Package algo is the contract between a node and its lock algorithm.
//
// An algorithm lives for one view. It sees member indices, never a view or a time, though it can start
// a Timer. It may rely on messages arriving exactly once and in order. Per name, its node has at most
// one claim, which either waits or holds: queueing local callers, and letting local readers share a
// claim, is the node's job.
package algo

import "github.com/peerlock/peerlock/lamport"

// A Mode says whom a claim keeps out.
type Mode uint8

// The modes, from weak to strong.
const (
	None Mode = iota
	Shared
	Exclusive
)

// Conflicts reports whether claims in the two modes exclude each other.
func (m Mode) Conflicts(other Mode) bool {
	return m != None && other != None && (m == Exclusive || other == Exclusive)
}

// Valid reports whether a claim can have this mode.
func (m Mode) Valid() bool { return m == Shared || m == Exclusive }

// A Claim is a name in a mode.
type Claim struct {
	Name string
	Mode Mode
}

// Config starts an algorithm in a new view.
type Config struct {
	Self     int            // This node's index in Members.
	Members  []string       // The members' names, in the order of the ring.
	Clock    *lamport.Clock // The node has observed a message's Time before the algorithm sees it.
	Held     []Claim        // Claims that hold already, from earlier views.
	Fresh    Set            // Other members that are known to have none, because the last view lacked them.
	Cache    int            // How many idle names to remember at most.
	Textbook bool           // No caching and no shortcuts. Members need not agree on this.
	Out      *Effects       // Where every call, the constructor included, appends its effects.
	Marks    Marks

	// Queued, if set, reports during a Release whether more of the node's callers wait for the name. It is a hint.
	Queued func(name string) bool
}

// An Algorithm decides when its node's claims hold. It is a pure state machine. Its state is every
// field that it can reach, but for those that decide nothing and say so with the tag `state:"-"`.
type Algorithm interface {
	// Acquire starts a claim on a name that has none. It ends up in Effects.Granted, perhaps during
	// this call. A try may end up in Effects.Refused instead, and is then over.
	Acquire(name string, mode Mode, try bool)
	// Release ends the claim on name, whether it waits or holds.
	Release(name string)
	// Contended reports whether another member is known to wait for the claim that holds name. It
	// turns false again when that member stops waiting.
	Contended(name string) bool
	// Parties says who else may hold name, as far as this member knows. It changes nothing.
	Parties(name string) Parties
	// Receive handles a message from another member. One that makes no sense is an error, and
	// changes nothing.
	Receive(from int, m Message) error
	// Tick says that a timer which the algorithm has started has run out.
	Tick(t Timer)
	// State sums up what the algorithm remembers, in constant time.
	State() State
	// Check returns an error if an invariant is broken, which takes a bug here or in a peer. It
	// changes nothing, and visits every name.
	Check() error
}

// Parties is one member's word on who else may hold a name.
type Parties struct {
	Named Set
	Basis Basis
}

// A Basis says how far such a word goes. The numbers are part of the wire format.
type Basis uint8

// The bases.
const (
	Hearsay Basis = iota // It rules nobody out.
	Witness              // In any quorum of witnesses, some member is or names each holder.
	Custody              // This member is or names each holder.
)

// A State is what can be seen of an algorithm from outside.
type State struct {
	Busy int // How many names it must keep.
	Idle int // How many it caches.
}

// Effects collects what an algorithm wants done. The node empties it after each call.
type Effects struct {
	Sent      []Envelope
	Granted   []string // Names whose claims now hold.
	Refused   []string // Names whose tries failed.
	Contended []string // Held names for which Algorithm.Contended has changed, either way. Repeats are allowed.
	Started   Timers   // Starting one that runs already changes nothing.
}

// Start asks for one Tick of t.
func (e *Effects) Start(t Timer) { e.Started = e.Started.With(t) }

// Send queues m for another member.
func (e *Effects) Send(to int, m Message) { e.Sent = append(e.Sent, Envelope{To: to, Message: m}) }

// Marks counts the rare branches that a run reaches, so that a test can prove that it got there.
// It is nil outside tests.
type Marks map[string]int

// Hit records that a branch was reached.
func (m Marks) Hit(branch string) {
	if m != nil {
		m[branch]++
	}
}
