package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// problemWith returns what n's status says is wrong with the other node.
func (n *node) problemWith(other *node) string {
	for _, p := range n.Status().Peers {
		if p.Addr == other.Addr() && p.Problem != "" {
			return fmt.Sprintf("%s at %s %s", p.Name, p.Addr, p.Problem)
		}
	}
	return ""
}

// steady checks that the nodes all keep being granted, and that their view does not change.
func (w *world) steady(during time.Duration, nodes ...*node) {
	w.t.Helper()
	epoch := nodes[0].Status().Epoch
	var before []int64
	for _, n := range nodes {
		before = append(before, n.grants.Load())
	}
	time.Sleep(during)
	w.settle(0, nodes...)
	assert.Equal(w.t, epoch, nodes[0].Status().Epoch, "the view has not settled")
	for i, n := range nodes {
		assert.Greater(w.t, n.grants.Load(), before[i], "%s is starved", n.Spec.Name)
	}
}

// Gossip forgets the dead after half a minute.
func TestALongCutOfTheNodeWithNoJoinList(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		specs := w.specs(3, withSecret)
		specs[2].Join = nil
		nodes := w.form(specs)
		a, b, c := nodes[0], nodes[1], nodes[2]
		hold := a.lock("x")
		w.isolate(c, a, b)
		time.Sleep(lease)
		w.shut(90*time.Second, c)
		w.Net.Heal()
		w.serve(5*time.Second, c)
		assert.NoError(t, hold.Err())
	})
}

func TestALongCutOfANodeThatNobodyJoins(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		a, b, c := w.trio(func(s *spec) { s.Join = s.Join[:1] })
		w.isolate(c, a, b)
		require.NoError(w.t, a.Close()) // The only seed.
		time.Sleep(90 * time.Second)
		w.Net.Heal()
		w.serve(5*time.Second, c, b)
	})
}

func TestUDPIsBlocked(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		var nodes []*node
		for _, s := range w.specs(3, func(s *spec) { s.Join = s.Join[:1] }) {
			n := w.start(s)
			n.Host.BlockUDP(true)
			nodes = append(nodes, n)
		}
		w.serve(forming, nodes...)
		w.steady(5*lease, nodes...)
		assert.Regexp(t, "^c at 10.0.0.3:7946 .*UDP", nodes[0].problemWith(nodes[2]))

		for _, n := range nodes {
			n.Host.BlockUDP(false)
		}
		w.steady(2*lease, nodes...)
		assert.Empty(t, nodes[0].problemWith(nodes[2]))
	})
}

func TestOneLinkIsDead(t *testing.T) {
	for name, link := range map[string][][2]int{
		"a and c": {{0, 2}, {2, 0}}, "b and c": {{1, 2}, {2, 1}}, "a to c": {{0, 2}}, "c to a": {{2, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				nodes := w.form(w.specs(3))
				a, b, c := nodes[0], nodes[1], nodes[2]
				holds := []*mutex.Hold{a.lock("x"), b.lock("y")}
				for _, way := range link {
					w.Net.CutOneWay(nodes[way[0]].Host, nodes[way[1]].Host)
				}
				w.settle(2*lease, a, b)
				w.steady(5*lease, a, b)
				far := nodes[min(link[0][0], link[0][1])]
				assert.Contains(t, far.problemWith(c), "c at 10.0.0.3:7946")
				assert.Contains(t, c.problemWith(far), far.Addr())
				assert.ErrorContains(t, c.why(), far.Addr())

				w.Net.Heal()
				w.serve(5*time.Second, c)
				for _, hold := range holds {
					assert.NoError(t, hold.Err())
				}
			})
		})
	}
}

func TestTheOldestMemberOnlySendsOrOnlyReceives(t *testing.T) {
	for _, name := range []string{"deaf", "mute"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				nodes := w.form(w.specs(5))
				var holds []*mutex.Hold
				for _, n := range nodes[1:] {
					holds = append(holds, n.lock(n.Spec.Name))
				}
				faults[name](w, nodes[0], nodes[1:]...)
				w.settle(2*lease, nodes[1:]...)
				w.steady(3*lease, nodes[1:]...)
				for _, hold := range holds {
					assert.NoError(t, hold.Err())
				}
			})
		})
	}
}

func TestAnEvenSplitLeavesTheOldestSideGranting(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(4))
		winners, losers := []*node{nodes[0], nodes[3]}, nodes[1:3]
		hold := winners[1].lock("x")
		for _, n := range losers {
			w.isolate(n, winners...)
		}
		w.settle(2*lease, winners...)
		w.shut(3*lease, losers...)
		w.Net.Heal()
		w.serve(5*time.Second, slices.Concat(losers, winners)...)
		assert.NoError(t, hold.Err())
	})
}

func TestANodeFlaps(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold := b.lock("x")
		flap := func(times int) {
			for range times {
				w.isolate(a, b, c)
				time.Sleep(3 * time.Second)
				w.Net.Heal()
				time.Sleep(1500 * time.Millisecond)
			}
		}
		flap(4)
		epoch, grants := b.Status().Epoch, c.grants.Load()
		flap(6)
		assert.Equal(t, epoch, b.Status().Epoch, "the view has not settled")
		assert.Greater(t, c.grants.Load(), grants)
		w.settle(8*lease, a, b, c)
		assert.NoError(t, hold.Err())
	})
}

func TestAShortCutCostsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold, epoch := a.lock("x"), a.Status().Epoch
		w.isolate(a, b, c)
		next := b.ask("y")
		time.Sleep(lease / 2)
		w.Net.Heal()
		next.granted(lease / 2)
		w.steady(2*lease, a, b, c)
		assert.NoError(t, hold.Err())
		assert.Equal(t, epoch, a.Status().Epoch)
	})
}
