package mutex_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

type requestKey struct{}

func TestObserveSeesEachOutcomeWithTheCallersContext(t *testing.T) {
	onFleet(t, func(t *fleet) {
		for _, node := range []*testbed.Node{t.c, t.g} {
			var events []mutex.Event
			var requests []any
			stop := node.Observe(func(ctx context.Context, e mutex.Event) {
				events, requests = append(events, e), append(requests, ctx.Value(requestKey{}))
			})
			ctx, name := mutex.WithNote(context.WithValue(t.patiently(), requestKey{}, 7), "note"), node.Spec.Name
			first, began := t.lock(t.b.Node, "x"), time.Now()
			_, busy := node.Lock(mutex.WithMaxWait(ctx, time.Second), "x")
			waiter := t.begin(func() (*mutex.Hold, error) { return node.Lock(ctx, "x") })
			time.Sleep(2 * time.Second)
			t.unlock(first)
			time.Sleep(3 * time.Second)
			t.unlock(waiter.granted())
			lost := t.must(node.Once(ctx, name, time.Second))
			lost.ExpireAfter(0)
			stop()
			t.unlock(t.lock(node.Node, "after"))

			at := func(seconds time.Duration) time.Time { return began.Round(0).Add(seconds * time.Second) }
			fence := waiter.hold.Fence()
			want := []mutex.Event{
				{Kind: mutex.Failed, Name: "x", At: at(1), Waited: time.Second, Behind: "b", Err: busy},
				{Kind: mutex.Granted, Name: "x", At: at(3), Waited: 2 * time.Second, Behind: "b", Fence: fence},
				{Kind: mutex.Released, Name: "x", At: at(6), Waited: 2 * time.Second, Behind: "b", Fence: fence, Held: 3 * time.Second},
				{Kind: mutex.Granted, Name: name, At: at(6), Call: "Once", Fence: lost.Fence()},
				{Kind: mutex.Lost, Name: name, At: at(6), Call: "Once", Fence: lost.Fence(), Err: &mutex.LostError{Name: name, Reason: mutex.Expired}},
			}
			for i := range want {
				want[i].Node, want[i].Note = name, "note"
			}
			require.Equal(t, want, events)
			require.Equal(t, []any{7, 7, 7, 7, 7}, requests)
		}
	})
}

func TestAGrantSaysWhomItWaitedFor(t *testing.T) {
	onCluster(t, func(t *cluster) {
		var behind []string
		stop := t.a.Observe(func(_ context.Context, e mutex.Event) {
			if e.Kind == mutex.Granted {
				behind = append(behind, e.Behind)
			}
		})
		for _, holder := range []*mutex.Node{t.b, t.c, t.a} {
			hold := t.lock(holder, "x")
			waiter := t.queue(t.a, "x")
			time.Sleep(time.Second)
			t.unlock(hold)
			t.unlock(waiter.granted())
		}
		t.unlock(t.lock(t.b, "free"))
		t.unlock(t.lock(t.a, "free"))
		stop()
		require.Equal(t, []string{"b", "c", "", "a", ""}, behind)
	})
}

func TestABadObserverHarmsNobody(t *testing.T) {
	onFleet(t, func(t *fleet) {
		const locks = 40_000
		var panics, exits, late int
		stuck := make(chan struct{})
		stops := []func(){
			t.a.Observe(func(context.Context, mutex.Event) {
				if panics++; panics <= 3 {
					panic("bad observer")
				}
			}),
			t.a.Observe(func(context.Context, mutex.Event) {
				if exits++; exits <= 3 {
					runtime.Goexit()
				}
			}),
			t.a.Observe(func(context.Context, mutex.Event) {
				<-stuck
				late++
			}),
		}
		kept, began := t.lock(t.a.Node, "kept"), time.Now()
		synctest.Wait()
		ctx := t.patiently()
		for i := range locks {
			require.NoError(t, t.must(t.a.Lock(ctx, "x")).Unlock())
			if i%10_000 == 0 {
				time.Sleep(10 * time.Millisecond)
			}
		}
		require.Equal(t, 40*time.Millisecond, time.Since(began))
		time.Sleep(3 * lease)
		require.NoError(t, kept.Err())

		close(stuck)
		for _, stop := range stops {
			stop()
		}
		require.Equal(t, []int{2*locks + 1, 2*locks + 1, 1<<16 + 1}, []int{panics, exits, late})
		require.EqualValues(t, 2*locks+1-late, t.a.Status().Stats.Unobserved)
	})
}

func TestCloseDeliversTheLastEvents(t *testing.T) {
	onCluster(t, func(t *cluster) {
		var events []mutex.Event
		t.a.Observe(func(_ context.Context, e mutex.Event) {
			time.Sleep(time.Millisecond)
			events = append(events, e)
		})
		hold := t.lock(t.a, "x")
		require.NoError(t, t.a.Close())
		require.Equal(t, []string{"a granted x", "a lost x expired"}, story(events))
		require.ErrorIs(t, hold.Err(), mutex.ErrClosed)
	})
}
