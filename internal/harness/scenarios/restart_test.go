package scenarios

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

func powerCut(nodes ...*node) {
	for _, n := range nodes {
		n.Host.Freeze()
	}
	for _, n := range nodes {
		n.Crash()
	}
}

func (n *node) recover() error {
	ctx, cancel := context.WithTimeout(n.w.t.Context(), 2*lease)
	defer cancel()
	return n.Recover(ctx)
}

func TestPowerCutThenNewAddressesAndAClockThatSays1970(t *testing.T) {
	for name, back := range map[string][]int{"all": {0, 1, 2}, "two of three": {1, 2}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.Net.SetName("peers.internal", testbed.IP(0), testbed.IP(1), testbed.IP(2))
				old := w.form(w.specs(3, withSecret, w.withDataDir, func(s *spec) { s.Join = []string{"peers.internal"} }))
				before := old[0].lock("x").Fence()
				powerCut(old...)
				time.Sleep(time.Minute)

				w.Net.SetName("peers.internal", testbed.IP(10), testbed.IP(11), testbed.IP(12))
				var nodes []*node
				for _, i := range back {
					nodes = append(nodes, w.start(old[i].Spec, func(s *spec) {
						s.IP, s.Skew = testbed.IP(10+i), time.Until(time.Unix(0, 0))
					}))
				}
				w.serve(3*lease, nodes...)
				assert.Greater(t, nodes[0].lock("x").Fence(), before)
			})
		})
	}
}

func TestAllCloseAndStartAgainWithAClockThatSays1970(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(3, w.withDataDir))
		w.serve(time.Second, nodes...)
		for _, n := range nodes {
			require.NoError(t, n.Close())
		}
		for i, n := range nodes {
			nodes[i] = w.start(n.Spec, func(s *spec) { s.Skew = time.Until(time.Unix(0, 0)) })
		}
		w.serve(3*lease, nodes...)
	})
}

func TestOneOfThreeIsNotEnoughAfterAPowerCut(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(w.withDataDir)
		powerCut(a, b, c)
		a = w.start(a.Spec)
		w.shut(5*lease, a)
		assert.Equal(t, []string{"b", "c"}, a.Status().Missing)
		w.serve(3*lease, w.start(c.Spec), a)
	})
}

func TestARestartFromDataDirCostsOthersNoHold(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(w.withDataDir)
		hold := a.lock("x")
		b = b.restart()
		next := b.ask("x")
		next.waits(3 * lease)
		w.settle(0, a, b, c)
		require.NoError(t, hold.Unlock())
		next.granted(100 * time.Millisecond)
	})
}

func TestADataDirThatIsDeletedIsWrittenAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(w.withDataDir)
		hold := a.lock("x")
		for _, n := range []*node{a, b, c} {
			require.NoError(t, os.RemoveAll(n.Spec.DataDir))
		}
		time.Sleep(2 * lease)
		require.NoError(t, hold.Err())
		assert.Len(t, a.logged("DataDir"), 1)
		assert.Empty(t, a.Status().Warnings)

		powerCut(a, b, c)
		in1970 := func(s *spec) { s.Skew = time.Until(time.Unix(0, 0)) }
		a, b = w.start(a.Spec, in1970), w.start(b.Spec, in1970)
		w.serve(3*lease, a, b)
		assert.Greater(t, a.lock("x").Fence(), hold.Fence())
	})
}

func TestADataDirThatCannotBeWrittenIsNamed(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(w.withDataDir)
		hold := c.lock("x")
		require.NoError(t, os.RemoveAll(c.Spec.DataDir))
		require.NoError(t, os.WriteFile(c.Spec.DataDir, nil, 0o600))
		time.Sleep(2 * lease)
		require.Len(t, c.Status().Warnings, 1)
		assert.Contains(t, c.Status().Warnings[0], "cannot save to DataDir")
		assert.Equal(t, []string{"c cannot save to its DataDir; free or repair its disk"}, a.Status().Warnings)
		w.serve(time.Second, a, b, c)

		require.NoError(t, os.Remove(c.Spec.DataDir))
		time.Sleep(lease)
		assert.Empty(t, c.Status().Warnings)
		assert.NoError(t, hold.Err())
	})
}

func TestADataDirThatIsInUseOrCorruptIsRefused(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a := w.form(w.specs(1, w.withDataDir))[0]
		second := a.Spec
		second.IP = testbed.IP(1)
		_, err := w.Start(second)
		assert.ErrorContains(t, err, "DataDir")

		a.Crash()
		files, err := filepath.Glob(filepath.Join(a.Spec.DataDir, "*"))
		require.NoError(t, err)
		require.Len(t, files, 1)
		data, err := os.ReadFile(files[0])
		require.NoError(t, err)
		data[len(data)/2] ^= 1
		require.NoError(t, os.WriteFile(files[0], data, 0o600))
		_, err = w.Start(a.Spec)
		assert.ErrorContains(t, err, filepath.Base(files[0])+" is corrupt")
		after, err := os.ReadFile(files[0])
		require.NoError(t, err)
		assert.Equal(t, data, after)
	})
}

func TestRecoverGivesUpTheDead(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(5))
		d, e := nodes[3], nodes[4]
		assert.ErrorContains(t, d.recover(), "is running")
		nodes[0].lock("x")
		powerCut(nodes[:3]...)
		time.Sleep(lease)
		w.shut(3*lease, d, e)
		assert.ErrorContains(t, d.why(), "cannot reach a, b, c")
		assert.ErrorContains(t, d.why(), "Recover")

		require.NoError(t, e.recover())
		w.settle(100*time.Millisecond, d, e)
		hold := d.lock("x")
		w.serve(5*time.Second, w.start(nodes[0].Spec))
		assert.NoError(t, hold.Err())
	})
}

func TestRecoverRefusesWhileANodeWithinReachHasALease(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold := b.lock("x")
		w.isolate(c, a)
		w.settle(2*lease, a, b)
		assert.ErrorContains(t, c.recover(), `"b" at 10.0.0.2:7946 has a lease`)
		w.shut(2*lease, c)
		assert.NoError(t, hold.Err())
	})
}

func TestRecoverAfterServesAFleetWhoseNamesNeverComeBack(t *testing.T) {
	const patience = 10 * time.Second
	for _, after := range []time.Duration{0, patience} {
		t.Run(after.String(), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio(func(s *spec) { s.RecoverAfter = after })
				a.lock("x")
				powerCut(a, b)
				fresh := []*node{c}
				for _, n := range []*node{a, b} {
					fresh = append(fresh, w.start(n.Spec, func(s *spec) { s.Name += "-replacement" }))
				}
				time.Sleep(lease)
				w.shut(patience, fresh...)
				if after == 0 {
					w.shut(patience, fresh...)
					assert.ErrorIs(t, c.why(), mutex.ErrNoQuorum)
					assert.Equal(t, []string{"a", "b"}, c.Status().Missing)
					return
				}
				w.settle(2*lease, fresh...)
				c.lock("x")
			})
		})
	}
}
