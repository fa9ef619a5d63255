package mutex_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func TestMoreWatchersOnAGuestSendNoMoreMessages(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		first := t.lock(t.a, "x")
		before := g.Status().Stats
		var followers []*follower
		for range 300 {
			followers = append(followers, t.follow(g, "x"))
		}
		for _, f := range followers {
			require.Equal(t, []string{"a"}, f.received())
		}
		t.unlock(first)
		t.lock(t.b, "x")
		for _, f := range followers {
			require.Contains(t, f.received(), "b")
		}
		after := g.Status().Stats
		require.EqualValues(t, 1, after.Sent-before.Sent)
		require.LessOrEqual(t, after.Received-before.Received, uint64(3))
	})
}

func TestACrowdOnAGuestWaitsAtTheLargestSemaphoreAndLearnsOfItsHolder(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		const limit, waiters = 1024, 300
		for range limit {
			t.must(t.a.Acquire(t.patiently(), "pool", limit))
		}
		before, began := g.Status().Stats.Sent, time.Now()
		ctx := t.within(time.Second)
		var calls sync.WaitGroup
		for range waiters {
			calls.Go(func() {
				_, err := g.Acquire(ctx, "pool", limit)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.ErrorContains(t, err, `held by "a" for 1s, and by 1023 more`)
			})
		}
		calls.Wait()
		require.Equal(t, time.Second, time.Since(began))
		require.LessOrEqual(t, g.Status().Stats.Sent-before, uint64(2*waiters+2), "more than a call and a release each, and one query")
	})
}
