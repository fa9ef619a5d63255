package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// rollOut replaces the nodes one at a time, and calls before ahead of each. The nodes that stay up
// hold a name throughout, which the new node waits for.
func (w *world) rollOut(nodes []*node, change func(*spec), before func()) {
	w.t.Helper()
	for i, old := range nodes {
		before()
		var holds []*mutex.Hold
		for _, n := range slices.Delete(slices.Clone(nodes), i, i+1) {
			holds = append(holds, n.lock("of "+n.Spec.Name))
		}
		require.NoError(w.t, old.Close())
		nodes[i] = w.start(old.Spec, change)
		next := nodes[i].ask("of " + nodes[(i+1)%len(nodes)].Spec.Name)
		w.settle(time.Second, nodes...)
		next.waits(lease + lease/2)
		for _, hold := range holds {
			require.NoError(w.t, hold.Unlock())
		}
		require.NoError(w.t, next.granted(100*time.Millisecond).Unlock())
	}
}

func TestARolloutBringsANewLease(t *testing.T) {
	for _, next := range []time.Duration{lease / 4, 3 * lease} {
		t.Run(next.String(), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				nodes := w.form(w.specs(3))
				w.rollOut(nodes, func(s *spec) { s.Lease = next }, func() {
					assert.Equal(t, lease, nodes[0].Status().Lease)
				})
				for _, n := range nodes {
					assert.Equal(t, next, n.Status().Lease)
				}
				nodes[0].lock("x")
				w.isolate(nodes[0], nodes[1:]...)
				take := nodes[1].ask("x")
				take.waits(next * 3 / 4)
				take.granted(next/4 + 500*time.Millisecond)
			})
		})
	}
}

func TestARolloutBringsANewAlgorithm(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		next := algorithms[1-slices.Index(algorithms, w.algorithm)]
		nodes := w.form(w.specs(3))
		w.rollOut(nodes, func(s *spec) { s.Algorithm = next }, func() {
			assert.Equal(t, w.algorithm, nodes[0].Status().Algorithm)
		})
		for _, n := range nodes {
			assert.Equal(t, next, n.Status().Algorithm)
		}
	})
}

func TestThreeRolloutsChangeTheSecret(t *testing.T) {
	const next = "the second secret of the scenarios"
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(3, withSecret))
		outdated := nodes[0].Spec
		for _, change := range []func(*spec){
			func(s *spec) { s.AcceptSecrets = []string{next} },
			func(s *spec) { s.Secret, s.AcceptSecrets = next, []string{secret} },
			func(s *spec) { s.AcceptSecrets = nil },
		} {
			w.rollOut(nodes, change, func() {
				assert.Empty(t, nodes[0].problemWith(nodes[2]), "gossip gets through too")
			})
		}
		late := w.start(outdated, func(s *spec) { s.Name, s.IP = "late", "10.0.0.9" })
		w.shut(2*lease, late)
		assert.ErrorContains(t, late.why(), "Secret")
	})
}
