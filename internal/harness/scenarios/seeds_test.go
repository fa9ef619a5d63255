package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
)

// In every scenario the ledger fails the test if two nodes hold one name, or if a fence falls.

func TestSeedsAreRedeployedAtNewAddressesWhileOthersStay(t *testing.T) {
	for _, seeds := range []int{1, 3} {
		t.Run(fmt.Sprint(seeds), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				specs := w.specs(2+2*seeds, func(s *spec) { s.Join, s.Expect = []string{"seeds.internal"}, seeds })
				specs[0].Expect, specs[1].Expect = 0, 0
				w.publish("seeds.internal", specs[2:2+seeds])
				old := w.form(specs[:2+seeds])
				old[0].lock("x")
				for _, n := range old[2:] {
					require.NoError(t, n.Close())
				}
				w.publish("seeds.internal", specs[2+seeds:])
				nodes := old[:2]
				for _, s := range specs[2+seeds:] {
					nodes = append(nodes, w.start(s))
				}
				nodes[2].ask("x").granted(3 * lease)
				w.settle(forever, nodes...)
			})
		})
	}
}

func TestALoneSeedRestartsOutOfReachOfAHolder(t *testing.T) {
	for _, next := range []time.Duration{lease, 5 * lease} {
		t.Run(next.String(), func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				specs := w.specs(3, func(s *spec) { s.Join, s.Expect = s.Join[:1], 0 })
				specs[0].Expect = 1
				nodes := w.form(specs)
				nodes[1].lock("x")
				seed := nodes[0].restart(func(s *spec) { s.Lease = next })
				w.isolate(seed, nodes[1:]...)
				seed.ask("x").granted(next + lease/2)
				w.shut(2*lease, nodes[1:]...)
			})
		})
	}
}

func TestSixSeedsWithAnExpectOfThree(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(6, func(s *spec) { s.Expect = 3 }))
		time.Sleep(2 * lease)
		const warning = "6 nodes have an Expect (a, b, c, d, e, f), but Expect is 3"
		require.Len(t, nodes[4].Status().Warnings, 1)
		assert.Contains(t, nodes[4].Status().Warnings[0], warning)
		assert.Len(t, nodes[4].logged(warning), 1)

		hold := nodes[0].lock("x")
		powerCut(nodes[3:]...)
		for i := 3; i < 6; i++ {
			nodes[i] = w.start(nodes[i].Spec)
			w.isolate(nodes[i], nodes[:3]...)
		}
		w.shut(10*lease, nodes[3:]...)
		assert.ErrorContains(t, nodes[3].why(), "give an Expect to no more nodes than it says")
		assert.NoError(t, hold.Err())
	})
}

func TestTwoOfThreeLockWithinThreeLeases(t *testing.T) {
	closes := func(n *node) *node {
		require.NoError(n.w.t, n.Close())
		time.Sleep(lease)
		return n
	}
	for name, c := range map[string]struct {
		disk  bool
		story func(w *world, a, b, c *node) (up []*node)
	}{
		"one dies while another reboots": {false, func(w *world, a, b, c *node) []*node {
			closes(c)
			a.Crash()
			time.Sleep(5 * lease)
			return []*node{w.start(c.Spec), b}
		}},
		"all close and the last stays off": {true, func(w *world, a, b, c *node) []*node {
			closes(c)
			closes(b)
			closes(a)
			return []*node{w.start(b.Spec), w.start(c.Spec)}
		}},
		"one is dead and the others are redeployed": {false, func(w *world, a, b, c *node) []*node {
			a.Crash()
			time.Sleep(5 * lease)
			b = w.start(closes(b).Spec)
			w.serve(3*lease, b, c)
			return []*node{w.start(closes(c).Spec), b}
		}},
		"one is dead and another is killed": {false, func(_ *world, a, b, c *node) []*node {
			a.Crash()
			time.Sleep(5 * lease)
			return []*node{b.restart(), c}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				specs := w.specs(3)
				if c.disk {
					specs = w.specs(3, w.withDataDir)
				}
				nodes := w.form(specs)
				w.serve(3*lease, c.story(w, nodes[0], nodes[1], nodes[2])...)
			})
		})
	}
}

func TestHostsWithNoNameComeBackAtNewAddresses(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		hosts := []string{"box1", "box2", "box3"}
		start := func(i, machine int) *node {
			w.Net.SetName(hosts[i], testbed.IP(machine))
			n := w.start(w.specs(3)[i], func(s *spec) { s.Name, s.Join, s.IP = "", hosts, testbed.IP(machine) })
			assert.Equal(t, hosts[i], n.Status().Name)
			return n
		}
		a, b, c := start(0, 0), start(1, 1), start(2, 2)
		w.serve(forever, a, b, c)
		powerCut(a, b)
		w.serve(5*lease, start(0, 10), start(1, 11), c)
	})
}

func TestACableIsOutForLongerThanRecoverAfter(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio(func(s *spec) { s.RecoverAfter = 2 * lease })
		hold := a.lock("x")
		w.isolate(c, a, b)
		time.Sleep(lease)
		w.shut(10*lease, c)
		assert.NoError(t, hold.Err())
	})
}

// The nodes that stay keep their holds through each of these changes.
func TestRolloutsThatChangeTheSeeds(t *testing.T) {
	replace := func(w *world, nodes []*node, i int, change func(*spec)) {
		require.NoError(w.t, nodes[i].Close())
		nodes[i] = w.start(nodes[i].Spec, change)
		require.NoError(w.t, testbed.Ready(lease, nodes[i].Node))
	}
	for name, rollOut := range map[string]func(w *world, seeds []*node, watcher spec) (last []*node){
		"the same names": func(w *world, seeds []*node, _ spec) []*node {
			for i := range seeds {
				replace(w, seeds, i, func(*spec) {})
			}
			return seeds
		},
		"new names": func(w *world, seeds []*node, _ spec) []*node {
			for i := range seeds {
				replace(w, seeds, i, func(s *spec) { s.Name += "2" })
			}
			return seeds
		},
		"Expect is raised and lowered": func(w *world, seeds []*node, watcher spec) []*node {
			var extra []*node
			for i := range 2 {
				extra = append(extra, w.start(watcher, func(s *spec) { s.Name, s.IP, s.Expect = fmt.Sprint("extra", i), testbed.IP(10+i), 5 }))
			}
			for _, expect := range []int{5, 3} {
				for i := range seeds {
					replace(w, seeds, i, func(s *spec) { s.Expect = expect })
				}
			}
			for _, n := range extra {
				require.NoError(w.t, n.Close())
			}
			return seeds
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				specs := w.specs(4, func(s *spec) { s.Join, s.Expect = s.Join[:3], 3 })
				specs[3].Expect = 0
				nodes := w.form(specs)
				hold := nodes[3].lock("x")
				seeds := rollOut(w, nodes[:3], specs[3])
				time.Sleep(lease)
				seeds[0].Crash()
				time.Sleep(2 * lease)
				w.settle(0, seeds[1], seeds[2], nodes[3])
				assert.NoError(t, hold.Err())
			})
		})
	}
}

func TestARolloutGoesFromExpectToARoster(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		var p platform
		specs := w.specs(5)
		p.runs(specs[:3]...)
		nodes := w.form(w.specs(3))
		w.rollOut(nodes, p.roster, func() {})

		// No seeds are needed any more.
		powerCut(nodes[:2]...)
		p.runs(specs[2:]...)
		w.settle(5*lease, nodes[2], w.start(specs[3], p.roster), w.start(specs[4], p.roster))
	})
}

func TestAMemberThatIsNoLongerListedStopsBeforeItsReplacementsGrant(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		var p platform
		specs := w.specs(6, p.roster)
		p.runs(specs[:3]...)
		old := w.form(specs[:3])
		old[1].lock("x")
		p.runs(specs[3:]...)
		fresh := []*node{w.start(specs[3]), w.start(specs[4]), w.start(specs[5])}
		fresh[0].ask("x").granted(4 * lease)
		w.shut(2*lease, old...)
		assert.ErrorContains(t, old[1].why(), "not this node's address")
	})
}
