package mutex

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/shell/service"
)

// A Node is a member of a cluster, or a guest. A process needs only one. It is safe for concurrent use.
type Node struct {
	d         *driver.Node
	observers *observers // observers is a pointer so that a Node can be compared.
}

func newNode(d *driver.Node) *Node { return &Node{d: d, observers: &observers{}} }

// Start starts a node, and returns as soon as the node listens. It does not wait for peers. [Node.Ready] and
// [Node.Lock] do.
func Start(cfg Config) (*Node, error) {
	settings, err := cfg.driverConfig()
	if err != nil {
		return nil, nodeError(err)
	}
	var d *driver.Node
	switch {
	case cfg.Local:
		d = driver.StartLocal(settings)
	case cfg.Guest:
		d, err = driver.StartGuest(settings)
	default:
		d, err = driver.StartMember(settings, serve)
	}
	if err != nil {
		return nil, nodeError(err)
	}
	return newNode(d), nil
}

func serve(m *driver.Member, server grpc.ServiceRegistrar) {
	n := newNode(m.Node)
	service.Register(server, m, service.API{Status: func() ([]byte, error) { return json.Marshal(n.Status()) }, History: n.serveHistory})
}

// Addr returns the IP address and port that peers dial, or "" for a guest or a Local node. The address follows that of the machine,
// unless Bind or Advertise names it.
func (n *Node) Addr() string { return n.d.Addr() }

// Members returns the sorted names of the members in this node's view, or nil if the node is in no view.
func (n *Node) Members() []string { return n.d.Standing().View.Sorted() }

// Ready waits until this node can grant locks. If the node already can, Ready returns nil even if ctx is done, so a
// readiness probe can poll it. If ctx ends first, the error matches ctx.Err() and [ErrNoQuorum], and says why the node
// cannot grant. A guest gets ErrNoQuorum at once if every member that answers refuses it.
func (n *Node) Ready(ctx context.Context) error { return nodeError(n.d.Ready(ctx)) }

// Recover forms the cluster again when too many seeds are permanently gone. It waits until this node can grant, which
// takes a little over a lease. The surviving seeds become the cluster's seeds, and new ones are added as they start.
//
// Call it only if every node that this one cannot reach is dead and will stay dead. If such nodes are only cut off,
// both sides may grant the same name. [Status.Missing] names the nodes that the cluster waits for. Recover refuses if a
// reachable node can grant, or if a node is known to be alive but does not answer.
//
// If ctx ends within the first lease, nothing has changed on any node. If it ends later, the recovery goes on.
func (n *Node) Recover(ctx context.Context) error { return nodeError(n.d.Recover(ctx)) }

// Close leaves the cluster. Waiting calls fail with [ErrClosed], and the contexts of all holds end. The holds stay
// valid for up to a lease, so that their holders can finish and unlock. The other nodes then go on at once. The windows
// of [Node.Once] stay in the cluster, and the holds of this node's guests move to other members.
//
// A seed may first wait for another seed to take its place, for up to half a lease or a second, whichever is longer.
// Even without a quorum, Close returns within about three leases and two seconds. It takes longer only while it is
// still sending windows to other members, or moving guests there, which it does at 80 or more a second. It leaves no goroutine behind, and may be called more than once, from any
// goroutine.
//
// If the Logger, the Trace, an observer or the disk hangs, Close takes a second or two longer, and the goroutine that is stuck there
// remains. If the disk hangs, Close also returns an error, and DataDir stays in use until the write ends.
func (n *Node) Close() error {
	defer n.flushObservers()
	return nodeError(n.d.Close())
}
