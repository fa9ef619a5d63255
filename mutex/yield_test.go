package mutex_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// contest moves the lock x from a peer to node a twice.
func (t *cluster) contest() {
	for range 2 {
		t.unlock(t.lock(t.b, "x"))
		t.unlock(t.lock(t.a, "x"))
	}
}

// relock returns how long a takes to lock x.
func (t *cluster) relock() time.Duration {
	began := time.Now()
	t.unlock(t.lock(t.a, "x"))
	return time.Since(began)
}

func TestACallerYieldsAContendedNameToAPeer(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.contest()
		theirs := make(chan int64, 1)
		time.AfterFunc(100*time.Microsecond, func() {
			defer close(theirs)
			if hold, err := t.b.Lock(t.patiently(), "x"); err == nil && hold.Unlock() == nil {
				theirs <- hold.Fence()
			}
		})
		began := time.Now()
		ours := t.lock(t.a, "x")
		require.Less(t, time.Since(began), time.Millisecond, "it went on waiting after the peer had asked")
		t.unlock(ours)
		fence := <-theirs
		require.Positive(t, fence)
		require.Less(t, fence, ours.Fence())
	})
}

func TestOnlyAContestedNameCostsAWaitAndOnlyOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.unlock(t.lock(t.b, "x"))
		t.unlock(t.lock(t.a, "x"))
		require.Zero(t, t.relock(), "it has come only once")

		t.contest()
		require.Equal(t, time.Millisecond, t.relock())
		require.Zero(t, t.relock())

		t.contest()
		time.Sleep(5 * time.Millisecond)
		require.Zero(t, t.relock(), "the contest is long over")
	})
}

func TestRefusedTriesAreNoContest(t *testing.T) {
	onCluster(t, func(t *cluster) {
		defer t.unlock(t.lock(t.b, "x"))
		began := time.Now()
		for range 10 {
			_, err := t.a.TryLock(t.patiently(), "x")
			require.ErrorIs(t, err, mutex.ErrLocked)
		}
		require.Zero(t, time.Since(began))
	})
}

func TestOneGrantToSeveralReadersIsNoContest(t *testing.T) {
	onCluster(t, func(t *cluster) {
		writer := t.lock(t.b, "x")
		read := make(chan error)
		for range 2 {
			go func() {
				hold, err := t.a.RLock(t.patiently(), "x")
				if err == nil {
					err = hold.Unlock()
				}
				read <- err
			}()
		}
		time.Sleep(time.Second)
		t.unlock(writer)
		require.NoError(t, <-read)
		require.NoError(t, <-read)
		require.Zero(t, t.relock())
	})
}

func TestACallerWhoseContextIsDoneDoesNotYield(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.contest()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		began := time.Now()
		_, err := t.a.Lock(ctx, "x")
		require.ErrorIs(t, err, context.Canceled)
		require.Zero(t, time.Since(began))
	})
}
