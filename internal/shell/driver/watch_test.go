package driver

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A watchedMachine is a Role and a Locker that records its watches, which the test answers.
type watchedMachine struct {
	Role
	Locker
	node           *Node
	steps          int
	started, ended []*locks.Query
}

func newWatchedMachine() *watchedMachine {
	m := &watchedMachine{}
	m.node = &Node{Role: m, Locks: m, Now: func() wire.Time { return 0 }}
	return m
}

func (m *watchedMachine) begin(wire.Time) { m.steps++ }
func (m *watchedMachine) exit()           { m.node.mu.Unlock() }

func (m *watchedMachine) Watch(q *locks.Query, _ string) { m.started = append(m.started, q) }

func (m *watchedMachine) EndQuery(q *locks.Query) *locks.Report {
	m.ended = append(m.ended, q)
	return q.Report()
}

// answer gives the watch with the given index a report, once every goroutine is blocked.
func (m *watchedMachine) answer(index int, report *locks.Report) {
	synctest.Wait()
	m.node.Enter()
	m.started[index].Answer(report)
	m.node.Exit()
	synctest.Wait()
}

func TestWatchesOfOneNameShareASubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, reports := newWatchedMachine(), []*locks.Report{{}, {Alone: true}}
		var watchers sync.WaitGroup
		follow := func() {
			w := m.node.Watch("x")
			defer w.Stop()
			for _, want := range reports {
				got, _, err := w.Next(t.Context())
				assert.NoError(t, err)
				assert.Same(t, want, got)
			}
		}
		var steps int
		for _, report := range reports { // The second half joins when there is a report already.
			steps = m.steps
			for range 500 {
				watchers.Go(follow)
			}
			m.answer(0, report)
		}
		watchers.Wait()
		require.Len(t, m.started, 1)
		require.Equal(t, m.started, m.ended)
		require.Nil(t, m.node.watches.find("x"))
		require.LessOrEqual(t, m.steps-steps, 2, "the watchers that joined later took steps")
	})
}

func TestAWatchDoesNotJoinOneThatWasDenied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newWatchedMachine()
		denied := m.node.Watch("x")
		m.answer(0, &locks.Report{Denial: "no"})
		later := m.node.Watch("x")
		denied.Stop()
		m.node.Watch("x").Stop()
		later.Stop()
		require.Len(t, m.started, 2)
	})
}

func TestCallsOfHoldersShareASubscriptionThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, old, fresh := newWatchedMachine(), &locks.Report{}, &locks.Report{}
		var calls sync.WaitGroup
		ask := func(want *locks.Report) {
			calls.Go(func() {
				got, err := m.node.Holders(context.Background(), "x")
				assert.NoError(t, err)
				assert.Same(t, want, got)
			})
		}
		ask(old)
		synctest.Wait()
		for range 1000 {
			ask(fresh)
		}
		time.Sleep(lookupDelay)
		m.answer(0, old)
		m.answer(1, fresh)
		calls.Wait()
		require.Len(t, m.started, 2)
		require.Len(t, m.ended, 2)
		require.Nil(t, m.node.lookups.find("x"))
	})
}
