package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/shell/quiet"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Node is one member of a cluster. A process needs just one, which is safe for concurrent use.
type Node struct {
	name  string
	now   func() wire.Time
	log   *zap.Logger
	noise *quiet.Log // For what peers can cause at will.
	spool spool
	trace *tracer // Nil without a Trace.

	// Two machines, each under a lock of its own, so that neither a slow disk holds up locking nor
	// a flood of locking holds up the lease. No goroutine has both locks.
	views    views
	standing atomic.Pointer[wire.Standing] // From views to locking.
	needs    atomic.Pointer[wire.Needs]    // From locking to views.
	locking

	network
	disk *disk // Nil without a DataDir.

	closing chan struct{} // Closed when Close begins.
	stopped chan struct{} // Closed when the goroutines are to end.
	running sync.WaitGroup

	closeCalled atomic.Bool
	closeDone   chan struct{}
	closeErr    error
}

// Start starts a node, and returns as soon as it listens. It does not wait for peers: calls to Lock do.
func Start(cfg Config) (*Node, error) {
	n, err := start(cfg)
	if err != nil {
		return nil, nodeError(err)
	}
	return n, nil
}

func start(cfg Config) (*Node, error) {
	cfg, err := cfg.settled()
	if err != nil {
		return nil, err
	}
	machine := machineOf(&cfg)
	n := &Node{now: machine.Now, closing: make(chan struct{}), stopped: make(chan struct{}), closeDone: make(chan struct{})}
	n.standing.Store(&wire.Standing{})
	n.needs.Store(&wire.Needs{})
	cfg.Logger = n.spool.wrap(cfg.Logger)

	saved, err := n.openDisk(&cfg)
	if err != nil {
		return nil, err
	}
	if err := n.listen(&cfg, machine.Network); err != nil {
		return nil, errors.Join(err, n.closeDisk())
	}
	n.name = cmp.Or(cfg.Name, n.Addr())
	n.log = cfg.Logger.With(zap.String("node", n.name))
	n.noise = quiet.New(n.log)
	n.startLocking(&cfg)
	n.startViews(&cfg, saved, machine.Wall)
	if err := n.serve(&cfg); err != nil {
		return nil, errors.Join(err, n.stop())
	}
	return n, nil
}

func machineOf(cfg *Config) host.Machine {
	m := host.Attached(cfg)
	if m.Network == nil {
		m.Network = host.System{}
	}
	if m.Now == nil {
		m.Now = clock.New().Now
	}
	if m.Wall == nil {
		m.Wall = func() int64 { return time.Now().UnixNano() }
	}
	return m
}

// Members returns the names in this node's view of the cluster, sorted, or nil if it is in none.
func (n *Node) Members() []string { return membersOf(n.standing.Load().View) }

func membersOf(view *wire.View) []string {
	if view == nil {
		return nil
	}
	names := view.Names()
	slices.Sort(names)
	return names
}

// Ready waits until this node can grant locks. If it can, Ready returns nil even if ctx is done, so
// a probe can poll it. Otherwise the error matches ctx.Err() and [ErrNoQuorum], and says why.
func (n *Node) Ready(ctx context.Context) error {
	for {
		n.enter()
		closed, ready := n.closed, n.locks.CanGrant()
		if !ready && n.ready == nil {
			n.ready = make(chan struct{})
		}
		wait := n.ready
		n.exit()
		switch {
		case closed:
			return nodeError(ErrClosed)
		case ready:
			return nil
		case ctx.Err() != nil:
			return nodeError(fmt.Errorf("%w: %w", ctx.Err(), n.noQuorum()))
		}
		select {
		case <-wait:
		case <-n.closing:
		case <-ctx.Done():
		}
	}
}

// Close leaves the cluster. It fails the waiters with [ErrClosed], cancels the contexts of the holds,
// and gives their holders one lease to unlock, during which the holds stay valid. The other nodes
// then go on at once. An open window of [Node.Once] gets the same lease to run out.
//
// Even without a quorum, Close returns within about two leases and a second. It leaves no goroutine
// behind, and may be called twice, or from several goroutines.
//
// A Logger, Trace or disk that hangs costs a second or two more, and keeps the goroutine that called
// it. For a disk Close returns an error, and DataDir stays in use until the write ends.
func (n *Node) Close() error {
	// Not a sync.Once: a second caller's wait for one would stop the clock of testing/synctest.
	if !n.closeCalled.Swap(true) {
		n.drain()
		n.leaveCluster()
		if err := n.stop(); err != nil {
			n.closeErr = nodeError(err)
		}
		close(n.closeDone)
	}
	<-n.closeDone
	return n.closeErr
}

// drain ends the waits, and returns once nobody relies on this node's names any more.
func (n *Node) drain() {
	n.enter()
	n.closed, n.closeBy = true, max(n.stepTime+n.locks.Lease(), n.standing.Load().Notice)
	close(n.closing)
	n.locks.Abort()
	for _, r := range n.locks.Holds() {
		h := holdOf(r)
		h.cancel(ErrClosed)
		h.applyLimit()
	}
	n.exit()

	for {
		n.enter()
		wait := max(n.locks.Owed(), min(n.windowsEnd, n.closeBy)) - n.stepTime
		if n.locks.Stats().Held > 0 {
			wait = max(wait, n.closeBy-n.stepTime)
		}
		stepped := make(chan struct{})
		n.exitAndWatch(stepped)
		if wait <= 0 {
			return
		}
		select {
		case <-stepped:
		case <-time.After(wait):
		}
	}
}

// stop ends every goroutine and frees the port and the directory.
func (n *Node) stop() error {
	n.stopViews()
	n.disconnect()
	close(n.stopped)
	n.running.Wait()
	if n.trace != nil {
		n.trace.close()
	}
	n.spool.close()
	return n.closeDisk()
}

// hostPatience is how long Close waits for what the host supplies: a Logger, a Trace or a disk.
const hostPatience = time.Second

// await reports whether done was closed in time.
func await(done <-chan struct{}, patience time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

func holdOf(r *locks.Request) *Hold { return (*Hold)(r.Observer.(*observer)) }
