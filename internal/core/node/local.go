package node

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// LocalConfig sets up a Local.
type LocalConfig struct {
	Locks     locks.Config // Locks must have Name and Lease.
	Algorithm wire.Algorithm
	Wall      func() int64 // Wall returns the nanoseconds since 1970, from which the fences start.
}

// A Local makes the decisions of a node that is alone by its Config. It has the lock machine of a member, but no membership
// machine. No other node can be granted its names, so it renews its own lease whenever it looks at it. Its holds therefore
// outlast a pause of any length, as in a debugger.
//
// A step is Begin, any inputs to Locks, and then End.
type Local struct {
	Locks *locks.Machine

	cfg      LocalConfig
	standing atomic.Pointer[wire.Standing]
}

// NewLocal returns a Local that can grant at once.
func NewLocal(cfg LocalConfig) *Local {
	cfg.Locks.Surroundings = nobody{}
	l := &Local{Locks: locks.New(cfg.Locks), cfg: cfg}
	l.standing.Store(&wire.Standing{Tenure: 1, View: l.nextView(&wire.View{})})
	return l
}

// nextView returns a view whose fences are above those of the last, and above those of any earlier process.
func (l *Local) nextView(last *wire.View) *wire.View {
	base, lease := max(last.Base+wire.FenceRange, l.cfg.Wall()), l.lease()
	return &wire.View{
		ViewID: wire.ViewID{Cluster: 1, Epoch: last.Epoch + 1}, Members: []wire.Member{{Name: l.cfg.Locks.Name, Incarnation: 1}},
		Algorithm: l.cfg.Algorithm, Lease: lease, Wait: lease, Base: base, Reserved: base + wire.FenceRange,
	}
}

func (l *Local) lease() time.Duration { return l.cfg.Locks.Lease }

// Standing returns the view and the lease, of which as much is left as on a healthy member. It is safe for concurrent use.
func (l *Local) Standing(now wire.Time) *wire.Standing {
	for {
		old := l.standing.Load()
		if old.View == nil || old.Notice-now >= l.lease()*3/4 {
			return old
		}
		renewed := *old
		renewed.Until = now + l.lease() - wire.Margin(l.lease())
		renewed.Notice = renewed.Until - l.lease()/10
		l.standing.CompareAndSwap(old, &renewed) // Another goroutine may have been quicker, so the loop looks again.
	}
}

// Begin starts a step.
func (l *Local) Begin(now wire.Time) { l.Locks.Advance(now, l.Standing(now)) }

// End finishes a step, and returns when the next is due. It starts a new view if the fences of this one are running out.
func (l *Local) End(now wire.Time) (deadline wire.Time) {
	out := l.Locks.Output()
	if out.Needs.NewView {
		next := *l.standing.Load()
		next.View = l.nextView(next.View)
		l.standing.Store(&next)
		l.Begin(now)
		out = l.Locks.Output()
	}
	return out.Deadline
}

// Stop ends the lease for good. It is called within a step.
func (l *Local) Stop() { l.standing.Store(&wire.Standing{Tenure: 2}) }

// nobody implements locks.Surroundings for a node that has neither guests nor peers.
type nobody struct{}

func (nobody) Guests() iter.Seq[*locks.Guest] { return func(func(*locks.Guest) bool) {} }

func (nobody) PoorlyHeard() []wire.Hearing { return nil }
