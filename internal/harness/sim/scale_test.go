package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var large = flag.Bool("large", false, "let the tests of scale go up to 64 nodes")

// A cost is what a grant takes, on average.
type cost struct {
	messages float64
	time     time.Duration
}

// TestCosts counts messages and round trips, and prints the table of docs/performance.md.
func TestCosts(t *testing.T) {
	sizes := []int{3, 9}
	if *large {
		sizes = []int{3, 9, 32, 64}
	}
	t.Log("| algorithm | nodes | round trip | new name | taking turns | all contend | idle, per node |")
	for algorithm, name := range []string{"Ricart-Agrawala", "token ring"} {
		for _, size := range sizes {
			for _, trip := range []time.Duration{time.Millisecond, 50 * time.Millisecond} {
				w := faultlessWorld(wire.Algorithm(algorithm), size, trip)
				before := w.net.controls
				w.run(w.lease)
				idle := float64(w.net.controls-before) / float64(size) / w.lease.Seconds()
				contended := w.allAtOnce()                  // First, because it also opens the connections.
				w.run(w.lease + 2*time.Duration(size)*trip) // Its last laps and returns are no cost of a new name.
				cold := w.oneByOne(func(i int) string { return fmt.Sprint("new/", i) })
				turns := w.oneByOne(func(int) string { return "shared" })
				t.Logf("| %s | %d | %v | %v | %v | %v | %.0f/s |", name, size, trip, cold, turns, contended, idle)

				everyone := float64(2 * (size - 1))
				if wire.Algorithm(algorithm) == wire.RicartAgrawala {
					// A request, a reply and a return for each of a quorum. Over slow links it goes on to ask the
					// rest, and withdraws that.
					witnesses, rest := size/2, 0
					if trip > algo.Short.Period() {
						rest = size - 1 - witnesses
					}
					assert.GreaterOrEqual(t, cold.messages, float64((size-1)/2*2))
					assert.LessOrEqual(t, cold.messages, float64(3*witnesses+4*rest))
					assert.LessOrEqual(t, contended.messages, everyone*1.05) // Each node's last turn ends in returns.
				} else {
					assert.LessOrEqual(t, cold.messages, 3.0) // The third takes the token home again.
					assert.LessOrEqual(t, turns.messages, 4.0)
					assert.LessOrEqual(t, contended.messages, 2.3)
				}
			}
		}
	}
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f, %.1f ms", c.messages, float64(c.time)/float64(time.Millisecond))
}

func faultlessWorld(algorithm wire.Algorithm, size int, roundTrip time.Duration) *world {
	p := plan{size: size, expect: size, founders: size, algorithm: algorithm, lease: 2 * time.Second, latency: roundTrip * 2 / 3}
	w := newWorld(p, rand.New(rand.NewPCG(1, 0)), Options{})
	w.idle = true
	w.settle(5 * time.Second)
	w.run(w.lease)
	return w
}

func (w *world) sent() (count uint64) {
	for _, n := range w.nodes {
		count += n.proc.locks.Meter().Sent
	}
	return count
}

// oneByOne has random nodes lock, never two at once, and returns the messages and the wait per grant.
func (w *world) oneByOne(name func(int) string) cost {
	const grants = 100
	before := w.sent()
	var waited time.Duration
	for i := range grants {
		c := w.anyNode().proc.begin(locks.Spec{Name: name(i)}, 0)
		w.finish(w.living())
		waited += c.granted - c.began
	}
	return cost{float64(w.sent()-before) / grants, waited / grants}
}

// allAtOnce has every node lock one name again and again, and returns the messages and the time per
// hand-off. Each holds until the others' requests have arrived.
func (w *world) allAtOnce() cost {
	const rounds = 20 // Enough to spread the messages that start and stop a token.
	before, start := w.sent(), w.now
	var end time.Duration
	for _, n := range w.nodes {
		var again func(left int)
		again = func(left int) {
			n.proc.begin(locks.Spec{Name: "busy"}, w.latency).then = func() {
				if end = w.now; left > 1 {
					again(left - 1)
				}
			}
		}
		again(rounds)
	}
	w.finish(w.living())
	grants := rounds * w.size
	return cost{float64(w.sent()-before) / float64(grants), (end-start)/time.Duration(grants) - w.latency}
}

func TestAFullRosterIsReplaced(t *testing.T) {
	p := plan{size: 9, rostered: true, joinsOne: true, lease: 2 * time.Second, latency: time.Millisecond}
	if *large {
		p.size = 64
	}
	w := newWorld(p, rand.New(rand.NewPCG(1, 0)), Options{})
	w.idle = true
	w.settle(w.reformingTime())
	w.destroyMost()
	began, reads := w.now, w.platform.reads
	w.settle(w.reformingTime())
	took := w.now - began
	t.Logf("%d nodes grant again after %v and %d reads", p.size, took, w.platform.reads-reads)
	assert.LessOrEqual(t, w.platform.reads-reads, 2*p.size+int(2*took.Seconds()))
}
