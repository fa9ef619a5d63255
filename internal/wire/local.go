package wire

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A Standing is a snapshot of a node's view and lease. The membership machine publishes it for the lock machine. A
// Standing is replaced, and never changed.
type Standing struct {
	View   *View  // View is nil while the node is in no view.
	Self   int    // Self is the node's index in View.
	Tenure uint64 // Tenure changes whenever the lease lapses or the incarnation ends. No hold outlives its tenure.
	Until  Time   // Until is the end of the lease. Nobody else is granted this node's names before then.
	Notice Time   // Notice is a tenth of a lease before Until. From then on the node grants nothing, and its holds are lost.

	CanLose  int      // CanLose is how many more members may die at once, whichever they are, with locking going on.
	Closed   algo.Set // Closed has the members that consented to being dropped, by their indices in the view just before View.
	Unlisted bool     // Unlisted says that the node has a roster, which does not list it.

	// Lagging has the members that answer heartbeats, but late on their streams. Lock messages to them are late too.
	Lagging algo.Set
}

// Needs is what the lock machine asks of the membership machine.
type Needs struct {
	View    ViewID // View is the view to which the other fields apply.
	NewView bool   // NewView says that the view's fences are running out, or that its queues have overflowed.
	Leave   bool   // Leave says that the node is closing, and that no hold depends on its lease any more.
	// HandingOff says that the node is part of the way through its handoffs, which a new view would cut short.
	HandingOff bool
	Stalled    algo.Set // Stalled has the members that have accepted no lock message for two leases.
}

// Hints is what discovery knows about other nodes. It says where to look, and does not decide who is a member.
type Hints struct {
	JoinAddrs []string // JoinAddrs has the addresses to which Join resolves, as IP and port.
	Alive     []string // Alive has the advertised addresses of the nodes that gossip takes to be alive.
	Dead      []string // Dead has the addresses of the nodes that gossip has recently declared dead.

	Entries []JoinEntry // Entries has the entries of Join and Discover from which JoinAddrs came.

	Looking bool   // Looking says that a lookup has not yet answered or failed, so JoinAddrs may lack a running cluster.
	Self    string // Self is this node's address, if that has changed since it started.
	Lost    string // Lost says why this machine does not have the address that the node advertises, and what to do.
}

// A JoinEntry is one entry of Join or Discover. No address is in two entries.
type JoinEntry struct {
	Text  string   // Text is the entry as it was given.
	Addrs []string // Addrs has the addresses to which it resolves, as IP and port, without this node's own.
	Hosts int      // Hosts is how many other machines those addresses stand for. It is 1 if the entry does not resolve.
}

// A Listing is the outcome of one call of Config.Roster.
type Listing struct {
	Addrs  []string          // Addrs has every instance that exists, as IP and port.
	Labels map[string]string // Labels maps an address to the platform's description of its instance. It may be nil.
	Err    error             // Err says why there is no list.
}

// ErrUnlisted is wrapped by the error of a roster that can give no list, but knows that the caller's own instance
// has been removed. The node then acts as if a list had left it out.
var ErrUnlisted = errors.New("this instance is no longer listed")

// A Fault says why a connection to an address failed.
type Fault struct {
	Kind     FaultKind
	Vacant   bool   // Vacant says that the machine has answered that no node is there. Silence does not show that.
	TimedOut bool   // TimedOut says that the address has been silent for too long.
	Detail   string // Detail is a short phrase for people, with the remedy if there is one.
}

func (f Fault) Error() string { return f.Detail }

// Refusal reports whether a node answered, and refused this one.
func (f Fault) Refusal() bool { return f.Kind != Unreachable && f.Kind != Local }

// A FaultKind classifies a failed connection by what it means for forming a cluster.
type FaultKind uint8

// The ways in which a connection fails.
const (
	Unreachable  FaultKind = iota // Unreachable means that nothing answers, or nothing that is a peerlock node.
	Foreign                       // Foreign means that a node answers whose cluster has another name.
	Refused                       // Refused means that a node answers, but does not share this node's secret or certificates.
	OtherVersion                  // OtherVersion means that a node of this cluster answers or calls with another wire version.
	Local                         // Local means that this process cannot open a connection, for example for lack of file descriptors.
)

// A Report describes a node's membership to people.
type Report struct {
	Why     string       // Why says why the node cannot grant, and what to do. It is empty while the node can.
	Missing []string     // Missing names, in sorted order, the members, seeds or listed instances that the node does not hear.
	Peers   []PeerReport // Peers is sorted by address.

	Warnings []string // Warnings lists problems that need not stop the node from granting, each with its remedy.

	// Only a guest sets these fields.
	HostProblem string     // HostProblem is the host's reason for being unable to grant, if that is why the guest cannot.
	TimedOut    []string   // TimedOut has the addresses of the Peers whose problem is silence.
	Threat      LossReason // Threat is why the oldest hold would be lost, if its guest lease ended now.
}

// NoMargin begins the warning of a cluster whose CanLose is zero.
const NoMargin = "no margin: locking may stop if one more member dies"

// A PeerReport describes one address that a node pings.
type PeerReport struct {
	Name      string // Name is empty if the peer has never answered and is in no view.
	Addr      string
	Member    bool
	Heard     bool
	Leased    bool
	RoundTrip time.Duration
	Problem   string // Problem says why the peer is not heard.
}
