package wire

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A Standing is a snapshot of a node's view and lease, which the machine of views publishes for
// the lock machine. It is replaced, never changed.
type Standing struct {
	View   *View  // Nil while the node is in none.
	Self   int    // The node's index in View.
	Term   uint64 // Changes whenever the lease lapses or the incarnation ends. No hold outlives its term.
	Until  Time   // The end of the lease: nobody else is granted this node's names before it.
	Notice Time   // A tenth of a lease earlier: from then on the node grants nothing and its holds are lost.
}

// Needs is what the lock machine asks of the machine of views.
type Needs struct {
	View    ViewID   // The view that the other fields speak of.
	NewView bool     // Its fences are running out, or its queues have overflowed.
	Leave   bool     // The node is closing, and nobody counts on its lease any more.
	Stalled algo.Set // Members that have taken no lock message for two leases.
}

// Hints is what discovery knows. It suggests, and never decides.
type Hints struct {
	Seeds []string // What Join resolves to, as IP and port.
	Alive []string // The advertised addresses of the nodes that gossip believes in.
	Dead  []string // Those that gossip has lately given up on.

	Entries []JoinEntry // The entries of Join and Discover, from which Seeds came.

	Looking bool   // Some lookup has yet to give its first answer or error, so Seeds may lack a running cluster.
	Self    string // This node's address, if it is no longer the one that it started with.
	Lost    string // Why this machine does not have the address that the node advertises, and the remedy.
}

// A JoinEntry is one entry of Join or Discover. No address is in two entries.
type JoinEntry struct {
	Text  string   // The entry as it was given.
	Addrs []string // What it resolves to, as IP and port. This node's own addresses are left out.
	Hosts int      // How many other hosts those addresses stand for. An entry that does not resolve stands for one.
}

// A Listing is the outcome of one call of Config.Roster.
type Listing struct {
	Addrs  []string          // Every instance that exists, as IP and port.
	Labels map[string]string // How the platform describes the instance at an address. It may be nil.
	Err    error             // Why there is no list.
}

// ErrUnlisted is wrapped by the error of a roster that can give no list, but knows that the caller's own instance
// has been removed. The node then acts as if a list had left it out.
var ErrUnlisted = errors.New("this instance is no longer listed")

// A Fault says why a connection to an address failed.
type Fault struct {
	Kind   FaultKind
	Vacant bool   // No node is there, for the machine has said so. Silence proves nothing.
	Detail string // A short phrase for people, with the remedy where there is one.
}

func (f Fault) Error() string { return f.Detail }

// Refusal reports whether a node answered, and would not talk to this one.
func (f Fault) Refusal() bool { return f.Kind != Unreachable && f.Kind != Local }

// A FaultKind sorts failed connections by what they mean for forming a cluster.
type FaultKind uint8

// The ways in which a connection fails.
const (
	Unreachable  FaultKind = iota // Nothing answers, or not as a peerlock node would.
	Foreign                       // A node answers whose cluster has another name.
	Refused                       // A node answers, but does not share our secret or certificates.
	OtherVersion                  // A node of this cluster's name answers, or calls, with another wire version.
	Local                         // This process cannot open a connection, for instance because it is out of file descriptors.
)

// A Report describes a node's membership to people.
type Report struct {
	Why     string       // Why the node cannot grant, and what to do. Empty while it can.
	Missing []string     // The members, seeds or listed instances that it does not hear, sorted.
	Peers   []PeerReport // Sorted by address.

	Warnings []string // What is wrong even if the node can grant, each with its remedy.
}

// A PeerReport describes one address that a node keeps in touch with.
type PeerReport struct {
	Name      string // Empty if it has never answered and is in no view.
	Addr      string
	Member    bool
	Heard     bool
	Leased    bool
	RoundTrip time.Duration
	Problem   string // Why it is not heard.
}
