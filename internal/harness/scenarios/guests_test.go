package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

func allowGuests(s *spec) { s.AllowGuests = true }

// guest starts a guest of the given member on machine number i, and waits until it is ready.
func (w *world) guest(i int, of *node) *node {
	w.t.Helper()
	g := w.start(spec{IP: testbed.IP(i), Config: mutex.Config{
		Name: fmt.Sprint("guest", i), Guest: true, Join: []string{of.Spec.IP},
		Secret: of.Spec.Secret, TLS: of.Spec.TLS, Insecure: of.Spec.Insecure,
	}})
	require.NoError(w.t, testbed.Ready(lease, g.Node))
	return g
}

func TestGuestsKeepTheirHoldsThroughARollingRestart(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		members := w.form(w.specs(3, allowGuests))
		var holds []*mutex.Hold
		var guests []*node
		for i, m := range members {
			g := w.guest(3+i, m)
			all, err := g.LockAll(t.Context(), g.Spec.Name+"/1", g.Spec.Name+"/2")
			require.NoError(t, err)
			place, err := g.Acquire(t.Context(), "pool", 3)
			require.NoError(t, err)
			guests, holds = append(guests, g), append(holds, g.lock(g.Spec.Name), all, place)
		}
		waiter := guests[1].ask(guests[0].Spec.Name)
		for _, i := range []int{0, 1, 2, 2, 1, 0} {
			require.NoError(t, members[i].Close())
			members[i] = members[i].restart()
			w.settle(forever, members...)
			_, err := members[i].TryLock(t.Context(), guests[i].Spec.Name+"/2")
			require.ErrorIs(t, err, mutex.ErrLocked)
		}
		waiter.waits(2 * lease)
		for _, hold := range holds {
			require.NoError(t, hold.Unlock())
		}
		waiter.granted(lease / 10)
	})
}

func TestAGuestOfAHostThatFailsIsToldFirstAndMovesOn(t *testing.T) {
	for name, fail := range map[string]func(w *world, host, guest *node, others ...*node){
		"dies":                      func(_ *world, host, _ *node, _ ...*node) { host.Crash() },
		"freezes":                   func(_ *world, host, _ *node, _ ...*node) { host.Freeze() },
		"is cut off from its peers": func(w *world, host, _ *node, others ...*node) { w.isolate(host, others...) },
		"is cut off from the guest": func(w *world, host, guest *node, _ ...*node) { w.isolate(host, guest) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio(allowGuests)
				g := w.guest(3, a)
				hold, other := g.lock("x"), b.lock("y")
				rival, waiter := c.ask("x"), g.ask("y")
				time.Sleep(lease)
				fail(w, a, g, b, c)
				select {
				case <-hold.Context().Done():
				case <-time.After(lease):
				}
				require.ErrorIs(t, hold.Err(), mutex.ErrLost)
				rival.waits(lease / 10)
				assert.Greater(t, rival.granted(lease).Fence(), hold.Fence())
				require.NoError(t, other.Unlock())
				waiter.granted(lease / 2)
			})
		})
	}
}

func TestGuestsThatDieOrStallCostTheMembersNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(allowGuests)
		own, epoch := a.lock("own"), a.Status().Epoch
		var names []string
		for i, fail := range slices.Repeat([]func(*node){(*node).Crash, (*node).Freeze}, 3) {
			g := w.guest(3+i, a)
			g.lock(g.Spec.Name)
			fail(g)
			names = append(names, g.Spec.Name)
		}
		time.Sleep(lease + lease/20)
		for _, name := range names {
			b.ask(name).granted(lease / 20)
		}
		assert.Zero(t, a.Status().Stats.Guests)
		require.NoError(t, own.Err())
		assert.Equal(t, epoch, c.Status().Epoch)
	})
}

func TestAClusterThatFormsAgainWaitsForItsGuests(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a := w.form(w.specs(1, allowGuests))[0]
		hold := w.guest(1, a).lock("x")
		a.restart().lock("x")
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
	})
}

func TestGuestsWithOwnCertificates(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, _ := w.trio(allowGuests, certificate(t))
		g := w.guest(3, a)
		w.serve(time.Second, g, b, g)

		w.quiet = true
		g.Spec.IP = testbed.IP(4)
		_, err := w.start(g.Spec, certificate(t)).TryLock(t.Context(), "x")
		assert.ErrorContains(t, err, "certificate")
	})
}
