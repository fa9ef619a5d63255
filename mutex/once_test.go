package mutex_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/mutex"
)

// staysTaken demands that each node is refused the window of "job", now and for the next few leases.
func (t *cluster) staysTaken(nodes ...*mutex.Node) {
	t.Helper()
	for range 4 {
		for _, node := range nodes {
			require.ErrorIs(t, errorOf(node.Once(t.patiently(), "job", time.Hour)), mutex.ErrLocked)
		}
		time.Sleep(lease)
	}
}

func TestAWindowOutlastsItsWinner(t *testing.T) {
	for name, fault := range map[string]func(*cluster){
		"closes": func(t *cluster) { require.NoError(t, t.a.Close()) },
		"dies":   func(t *cluster) { t.crash("a", t.a) },
		"is cut off": func(t *cluster) {
			t.cut("a")
			time.Sleep(2 * lease)
			t.network.Heal()
			t.ready(t.a)
			t.staysTaken(t.a)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *cluster) {
				t.unlock(t.must(t.a.Once(t.patiently(), "job", time.Hour)))
				fault(t)
				t.staysTaken(t.b, t.c)
			})
		})
	}
}

func TestAGuestsWindowOutlastsARollingRestart(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		t.unlock(t.must(g.Once(t.patiently(), "job", time.Hour)))
		for i, member := range []**mutex.Node{&t.a, &t.b, &t.c} {
			require.NoError(t, (*member).Close())
			*member = t.start("abc"[i:i+1], allowGuests)
			t.ready(*member)
		}
		t.staysTaken(g, h, t.a, t.b, t.c)
	})
}

func TestAGuestWhoseGrantStallsStillRunsTheJob(t *testing.T) {
	const delay = 10 * time.Millisecond
	for _, stall := range []time.Duration{lease / 8, lease / 2, 3 * lease} {
		onGuests(t, func(t *cluster, g, h *mutex.Node) {
			t.network.SetDelay(delay)
			first := t.begin(func() (*mutex.Hold, error) { return g.Once(t.patiently(), "job", time.Hour) })
			time.Sleep(delay * 3 / 2) // The host has the call, and cannot have answered.
			t.cut("g")
			time.Sleep(stall)
			rival := t.begin(func() (*mutex.Hold, error) { return h.Once(t.patiently(), "job", time.Hour) })
			time.Sleep(stall)
			t.network.Heal()
			t.unlock(first.granted())
			require.ErrorIs(t, rival.result(), mutex.ErrLocked)
		})
	}
}

func TestAGuestThatGivesUpWithdrawsItsWindow(t *testing.T) {
	const delay = 10 * time.Millisecond
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		t.network.SetDelay(delay)
		first := t.begin(func() (*mutex.Hold, error) { return g.Once(t.within(lease), "job", time.Hour) })
		time.Sleep(delay * 3 / 2)
		t.cut("g")
		require.Error(t, first.result())
		t.network.Heal()
		time.Sleep(2 * lease)
		t.must(h.Once(t.patiently(), "job", time.Hour))
	})
}

// The command does this when it loses its hold before it has started the job.
func TestACallThatIsContinuedGetsItsWindowAgain(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		ctx := driver.WithOnceCall(t.patiently())
		lost := t.must(g.Once(ctx, "job", time.Hour))
		t.cut("g")
		<-lost.Context().Done()
		require.ErrorIs(t, lost.Unlock(), mutex.ErrLost)
		t.staysTaken(h)
		t.network.Heal()
		t.unlock(t.must(g.Once(ctx, "job", time.Hour)))
		t.staysTaken(g, h)
	})
}

func TestThousandsOfWindowsAtOneInstantEachRunOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		runs, ctx := make([]atomic.Int32, 6000), t.patiently()
		var calls sync.WaitGroup
		t.cut("b")
		for _, node := range []*mutex.Node{t.a, t.b} {
			for i := range runs {
				calls.Go(func() {
					if hold, err := node.Once(ctx, fmt.Sprint("tenant/", i), lease/4); err == nil {
						runs[i].Add(1)
						_ = hold.Unlock()
					}
				})
			}
		}
		time.Sleep(lease * 9 / 20)
		t.network.Heal()
		calls.Wait()
		for i := range runs {
			require.EqualValues(t, 1, runs[i].Load(), "the runs of job %d", i)
		}
	})
}
