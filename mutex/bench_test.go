package mutex_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func TestCachedLockAllocatesOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx := t.patiently()
		t.unlock(t.lock(t.a, "x"))
		require.EqualValues(t, 1, testing.AllocsPerRun(1000, func() {
			hold, err := t.a.Lock(ctx, "x")
			if err != nil || hold.Err() != nil || hold.Unlock() != nil {
				t.FailNow()
			}
		}))
	})
}

func TestLockingANameAgainSendsNothing(t *testing.T) {
	onCluster(t, func(t *cluster) {
		sentAfter := func(locks int) uint64 {
			for range locks {
				t.unlock(t.lock(t.a, "x"))
				time.Sleep(100 * time.Millisecond)
			}
			return t.a.Status().Stats.Sent
		}
		t.unlock(t.lock(t.b, "x"))
		t.unlock(t.lock(t.c, "x"))
		sent := sentAfter(10) // By then the ring has told the name's home where its token is.
		require.Positive(t, sent)
		require.Equal(t, sent, sentAfter(100))
	})
}

// BenchmarkCached times one of three nodes as it locks a name that it was the last to hold.
func BenchmarkCached(b *testing.B) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		var node *mutex.Node
		var join []string
		for range 3 {
			var err error
			node, err = mutex.Start(mutex.Config{Bind: "127.0.0.1:0", Join: join, Expect: 3, Algorithm: algorithm})
			require.NoError(b, err)
			defer node.Close()
			join = append(join, node.Addr())
		}
		ctx := b.Context()
		require.NoError(b, node.Do(ctx, "x", nothing))

		lock := func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				hold, err := node.Lock(ctx, "x")
				if err != nil || hold.Unlock() != nil {
					b.FailNow()
				}
			}
		}
		b.Run(algorithm.String()+"/Lock", lock)
		stop := node.Observe(func(context.Context, mutex.Event) {})
		b.Run(algorithm.String()+"/Observed", lock)
		stop()
		b.Run(algorithm.String()+"/Do", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if node.Do(ctx, "x", func(_ context.Context, hold *mutex.Hold) error { return hold.Err() }) != nil {
					b.FailNow()
				}
			}
		})
	}
}
