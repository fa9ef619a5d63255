package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

func TestAllCanLockALeaseAfterTheLastStart(t *testing.T) {
	for last, name := range []string{"the only node in Join starts last", "another starts last"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				specs := w.specs(3, withSecret, func(s *spec) { s.Join = s.Join[:1] })
				w.Net.Host(specs[last].IP)
				first, second := w.start(specs[1-last]), w.start(specs[2])
				w.shut(20*time.Second, first, second)
				assert.ErrorContains(t, first.why(), "of 3 expected nodes have met")
				w.serve(forming, w.start(specs[last]), first, second)
			})
		})
	}
}

func TestJoinNameFailsThenIsEmptyThenHoldsOneThenAll(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		began := time.Now()
		specs := w.specs(3, func(s *spec) { s.Join = []string{"peers.internal"} })
		a := w.start(specs[0])
		assert.Zero(t, time.Since(began), "Start waited")
		w.shut(5*time.Second, a)
		assert.ErrorContains(t, a.why(), `"peers.internal" does not resolve`)

		w.Net.SetName("peers.internal")
		w.shut(5*time.Second, a)
		assert.ErrorContains(t, a.why(), `"peers.internal" does not resolve`)

		w.Net.SetName("peers.internal", specs[0].IP)
		w.shut(5*time.Second, a)
		assert.ErrorContains(t, a.why(), "1 of 3 expected nodes have met")
		assert.NotContains(t, a.why().Error(), "resolve")

		w.Net.SetName("peers.internal", specs[0].IP, specs[1].IP, specs[2].IP)
		w.serve(forming, a, w.start(specs[1]), w.start(specs[2]))
	})
}

func TestNodesFindEachOtherThroughTheDiscoveryFunction(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		a, b, c := w.trio(func(s *spec) {
			s.Join = nil
			s.Discover = func(context.Context) ([]string, error) { return []string{testbed.IP(2)}, nil }
		})
		w.serve(time.Second, a, b, c)
	})
}

func TestTwoLiveProcessesUseOneName(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold := b.lock("x")
		twin := w.start(b.Spec, func(s *spec) { s.IP = testbed.IP(3) })
		w.shut(5*lease, twin)
		assert.ErrorContains(t, twin.why(), b.Addr())
		assert.NoError(t, hold.Err())
		w.settle(0, a, b, c)

		// With two votes, b and its twin would be half of four.
		w.isolate(b, a, c)
		w.isolate(twin, a, c)
		time.Sleep(lease)
		w.shut(2*lease, b, twin)
		w.serve(time.Second, a, c)
	})
}

func TestNamesakesDoNotCountTwiceTowardsExpect(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		specs := w.specs(3)
		specs[2].Name = "b"
		a, b, twin := w.start(specs[0]), w.start(specs[1]), w.start(specs[2])
		w.shut(5*lease, a, b, twin)
		assert.ErrorContains(t, twin.why(), b.Addr())
	})
}

func TestAnotherClusterReusesADeadMembersAddress(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		c.Crash()
		stranger := w.start(c.Spec, func(s *spec) { s.Cluster, s.Name, s.Expect = "payroll", "stranger", 1 })
		time.Sleep(time.Minute)
		w.settle(0, a, b)
		assert.ErrorContains(t, stranger.why(), `it belongs to cluster "peerlock"`)
		w.serve(time.Second, a, b)
		assert.Len(t, a.logged(stranger.Addr()+`: it belongs to cluster "payroll"`), 1)
		assert.Len(t, a.logged("payroll"), 2, "one line for the calls that it makes, and one for those that it gets")
		assert.Len(t, stranger.logged("detail:"+a.Addr()), 1)
	})
}

func TestANewSecretFormsNoSecondCluster(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		specs := w.specs(6, withSecret, func(s *spec) { s.Expect, s.Join = 3, []string{"peers.internal"} })
		w.publish("peers.internal", specs[:3])
		old := w.form(specs[:3])
		w.publish("peers.internal", specs)
		hold := old[0].lock("x")
		var fresh []*node
		for _, s := range specs[3:] {
			fresh = append(fresh, w.start(s, func(s *spec) { s.Secret = "a secret that the old nodes lack" }))
		}
		w.shut(5*lease, fresh...)
		assert.ErrorContains(t, fresh[0].why(), "Secret")
		require.NoError(t, hold.Unlock())

		for i, n := range old {
			w.shut(lease, fresh...)
			require.NoError(t, n.Close())
			w.publish("peers.internal", specs[i+1:])
		}
		fresh[0].lock("x")
	})
}

func TestAllRestartWithNoMemory(t *testing.T) {
	for name, count := range map[string]int{"two": 2, "three": 3} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				nodes := w.form(w.specs(3))
				w.serve(time.Second, nodes...)
				for i := range count {
					nodes[i] = nodes[i].restart()
				}
				w.serve(3*lease, nodes...)
			})
		})
	}
}

func TestBlankRestartsDoNotOutvoteAHolder(t *testing.T) {
	for _, gap := range []time.Duration{0, 100 * time.Millisecond, 600 * time.Millisecond} {
		t.Run(gap.String(), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio()
				hold := a.lock("x")
				first := b.restart().ask("x")
				time.Sleep(gap)
				second := c.restart().ask("x")
				first.waits(lease / 4)
				second.waits(0)
				require.NoError(t, hold.Err())

				// The ledger fails the test if either is granted before a's lease has run out.
				second.cancel()
				first.granted(3 * lease)
				assert.ErrorIs(t, hold.Err(), mutex.ErrLost)
			})
		})
	}
}

func TestRestartOnAnotherAddress(t *testing.T) {
	for _, disk := range []string{"blank", "DataDir"} {
		t.Run(disk, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				specs := w.specs(3)
				if disk == "DataDir" {
					specs = w.specs(3, w.withDataDir)
				}
				nodes := w.form(specs)
				kept := nodes[0].lock("kept")
				nodes[1].lock("x")
				b := nodes[1].restart(func(s *spec) { s.IP = testbed.IP(7) })
				b.ask("x").granted(lease + time.Second)
				assert.NoError(t, kept.Err())
			})
		})
	}
}
