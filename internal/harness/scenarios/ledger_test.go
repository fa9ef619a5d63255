package scenarios

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/mutex"
)

// A ledger records every grant. A hold lasts until both its context and its Err say that it has
// ended, so a late notice is an overlap too.
type ledger struct {
	recorder history.Recorder

	mu       sync.Mutex
	onWaking map[*node][]func() // For the holds that were superseded while their node was frozen.
}

func (l *ledger) record(n *node, name string, hold *mutex.Hold) {
	ctx := hold.Context() // A holder that watches its context asks for it before the loss.
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.onWaking == nil {
		l.onWaking = map[*node][]func(){}
	}
	var extend func()
	extend = l.recorder.Grant(history.Hold{Node: n.Spec.Name, Name: name, Fence: hold.Fence()}, func() bool {
		if !n.Frozen() {
			return ctx.Err() == nil || hold.Err() == nil
		}
		l.onWaking[n] = append(l.onWaking[n], func() {
			if hold.Err() == nil {
				extend()
			}
		})
		return false
	})
}

// woke asks the holds that were given to others while n was frozen.
func (l *ledger) woke(n *node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ask := range l.onWaking[n] {
		ask()
	}
	delete(l.onWaking, n)
}

func (l *ledger) check() error { return history.Check(l.recorder.Take()) }

// Two nodes that each found a cluster of their own break every promise.
func TestTheLedgerCatchesRivalClusters(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		specs := w.specs(2, func(s *spec) { s.Join, s.Expect = nil, 1 })
		specs[1].Skew = -time.Hour
		ahead, behind := w.start(specs[0]), w.start(specs[1])

		behind.lock("both")
		ahead.lock("both")
		assert.ErrorContains(t, w.ledger.check(), "overlap")

		require.NoError(t, ahead.lock("in turn").Unlock())
		behind.lock("in turn")
		assert.ErrorContains(t, w.ledger.check(), "did not rise")

		behind.lock("asleep")
		behind.Freeze()
		ahead.lock("asleep")
		behind.thaw()
		assert.ErrorContains(t, w.ledger.check(), "overlap")
	})
}
