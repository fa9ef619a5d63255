package scenarios

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/mutex"
)

// A ledger checks exclusion, notice and fences. A hold never comes back to life, so it is enough to
// look at the earlier holds of a name at the moment of each grant.
type ledger struct {
	mu     sync.Mutex
	latest map[string]grant
	asleep []grant // Superseded while their node was frozen, and so to be checked when it wakes.
	faults []string
}

type grant struct {
	node *node
	name string
	hold *mutex.Hold
}

func (g grant) String() string {
	return fmt.Sprintf("%s's hold of %q with fence %d", g.node.Spec.Name, g.name, g.hold.Fence())
}

func (l *ledger) record(g grant) {
	g.hold.Context() // A holder that watches its context asks for it before the loss.
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == nil {
		l.latest = map[string]grant{}
	}
	last, seen := l.latest[g.name]
	l.latest[g.name] = g
	switch {
	case !seen:
		return
	case last.node.Frozen():
		l.asleep = append(l.asleep, last)
	case last.hold.Context().Err() == nil:
		l.faults = append(l.faults, fmt.Sprintf("%v began before the context of %v ended", g, last))
	case last.hold.Err() == nil:
		l.faults = append(l.faults, fmt.Sprintf("%v overlaps %v", g, last))
	}
	if g.hold.Fence() <= last.hold.Fence() {
		l.faults = append(l.faults, fmt.Sprintf("%v is not above %v", g, last))
	}
}

// woke checks the holds that were given to others while n was frozen.
func (l *ledger) woke(n *node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asleep = slices.DeleteFunc(l.asleep, func(g grant) bool {
		if g.node == n && g.hold.Err() == nil {
			l.faults = append(l.faults, fmt.Sprintf("%v is still valid on waking", g))
		}
		return g.node == n
	})
}

// take returns the faults so far, and forgets them.
func (l *ledger) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	faults := l.faults
	l.faults = nil
	return faults
}

// Two nodes that each found a cluster of their own break every promise.
func TestTheLedgerCatchesRivalClusters(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		specs := w.specs(2, func(s *spec) { s.Join, s.Expect = nil, 1 })
		specs[1].Skew = -lease
		a, b := w.start(specs[0]), w.start(specs[1])
		a.lock("x")
		b.lock("x")
		b.Freeze()
		w.ledger.record(grant{a, "x", a.lock("y")})
		b.thaw()

		faults := fmt.Sprint(w.ledger.take())
		assert.Contains(t, faults, "began before the context")
		assert.Contains(t, faults, "is not above")
		assert.Contains(t, faults, "still valid on waking")
	})
}
