package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var seeds = flag.Uint64("seeds", 2, "how many series of random faults to run")

// The simulator does this to the pure machines, and far faster. Here the goroutines, timers and
// connections round them are under test. A seed fixes the faults, but not the order of goroutines.
func TestRandomFaultsAndThenRepair(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				random := rand.New(rand.NewPCG(seed, 0))
				specs := w.specs(2 + random.IntN(4))
				for i := range specs {
					if seed%2 == 1 {
						w.withDataDir(&specs[i])
					}
				}
				nodes := w.form(specs)
				for range 20 {
					strikeAtRandom(w, random, nodes)
					time.Sleep(time.Duration(random.ExpFloat64() * float64(lease/2)))
				}
				w.Net.Heal()
				for _, n := range nodes {
					n.thaw()
				}
				w.settle(forever, nodes...)
				w.serve(forever, nodes...)
				time.Sleep(lease)
				w.settle(forever, nodes...)
				w.steady(2*lease, nodes...)
				require.Empty(t, w.logs.FilterMessageSnippet("makes no sense").All())
			})
		})
	}
}

func strikeAtRandom(w *world, random *rand.Rand, nodes []*node) {
	i := random.IntN(len(nodes))
	n, other := nodes[i], nodes[random.IntN(len(nodes))]
	switch random.IntN(9) {
	case 0:
		w.isolate(n, nodes...)
	case 1:
		w.Net.CutOneWay(n.Host, other.Host)
	case 2:
		n.Freeze()
	case 3:
		nodes[i] = n.restart()
	case 4:
		powerCut(n)
		nodes[i] = w.start(n.Spec)
	case 5:
		n.thaw()
		require.NoError(w.t, n.Close())
		nodes[i] = w.start(n.Spec)
	case 6:
		w.Net.Heal()
	default:
		for _, n := range nodes {
			n.thaw()
		}
	}
}
