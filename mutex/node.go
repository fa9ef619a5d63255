package mutex

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/shell/service"
)

// A Node is one member of a cluster, or a guest of one. A process needs just one, which is safe for concurrent use.
type Node struct{ d *driver.Node }

// Start starts a node, and returns as soon as it listens. It does not wait for peers: calls to Lock do.
func Start(cfg Config) (*Node, error) {
	settings, err := cfg.settled()
	if err != nil {
		return nil, nodeError(err)
	}
	var d *driver.Node
	if cfg.Guest {
		d, err = driver.StartGuest(settings)
	} else {
		d, err = driver.StartMember(settings, serve)
	}
	if err != nil {
		return nil, nodeError(err)
	}
	return &Node{d}, nil
}

func serve(m *driver.Member, server grpc.ServiceRegistrar) {
	service.Register(server, m, func() ([]byte, error) { return json.Marshal((&Node{m.Node}).Status()) })
}

// Addr returns the IP address and port that peers dial, or "" for a guest. Unless Bind or Advertise names the
// address, it changes when the machine gets another.
func (n *Node) Addr() string { return n.d.Addr() }

// Members returns the names in this node's view of the cluster, sorted, or nil if it is in none.
func (n *Node) Members() []string { return n.d.Standing().View.Sorted() }

// Ready waits until this node can grant locks. If it can, Ready returns nil even if ctx is done, so
// a probe can poll it. Otherwise the error matches ctx.Err() and [ErrNoQuorum], and says why.
// A guest that is turned away by every member that answers gets ErrNoQuorum at once.
func (n *Node) Ready(ctx context.Context) error { return nodeError(n.d.Ready(ctx)) }

// Recover forms the cluster again when too many seeds are gone for good, and waits until this node can grant.
// That takes a little over a lease. The seeds that are left become the cluster's seeds, and new ones are added as they start.
//
// By calling it you vouch that every node which this one cannot reach is dead and will stay so: if
// they are only cut off, both sides may grant the same name. [Status.Missing] names those that the
// cluster waits for. Recover refuses while any node within reach is working, or is alive but unheard.
//
// If ctx ends within that lease, nothing has changed on any node. After it, the recovery runs its course.
func (n *Node) Recover(ctx context.Context) error { return nodeError(n.d.Recover(ctx)) }

// Close leaves the cluster. It fails the waiters with [ErrClosed], cancels the contexts of the holds,
// and gives their holders one lease to unlock, during which the holds stay valid. The other nodes
// then go on at once. The windows of [Node.Once] and the holds of
// its guests pass to members that stay.
//
// A seed first waits for a spare seed to take its place, if one is there or is joining.
// Even without a quorum, Close returns within about three leases and two seconds. It leaves no goroutine
// behind, and may be called twice, or from several goroutines.
//
// A Logger, Trace or disk that hangs costs a second or two more, and keeps the goroutine that called
// it. For a disk Close returns an error, and DataDir stays in use until the write ends.
func (n *Node) Close() error { return nodeError(n.d.Close()) }
