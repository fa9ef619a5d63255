package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A plan is what a seed decides before its history begins.
type plan struct {
	story      story
	size       int
	expect     int
	founders   int // The first so many nodes have an Expect; the others only ever join.
	algorithm  wire.Algorithm
	lease      time.Duration
	latency    time.Duration // The longest one-way delay on a healthy network.
	disks      int           // One node in so many has a DataDir; zero for none.
	drift      bool          // Clocks run at the limits of what is assumed.
	oneSeed    bool          // Join names one node, and gossip finds the others.
	numGuests  int           // How many guests there are.
	dark       bool          // The address of a node that is down is silent, and refuses no connection.
	balancer   balancer      // What stands between the guests and the members.
	rostered   bool          // A platform lists the nodes, and those without an Expect ask it.
	hosting    bool          // The members allow guests.
	keepsDisks bool          // No DataDir is ever wiped.
	evenSplit  bool          // Only half of the nodes ever forget, so Join keeps them from founding a rival however many seeds there are.

	cache           int    // Idle names that an algorithm remembers.
	fenceRange      uint64 // Small, so that ranges run out.
	textbook        int    // One node in so many runs without shortcuts; zero for none.
	window, backlog int    // Small, so that links fill up; zero for the real sizes.
	encode          bool   // Messages and saved states pass through the codec.

	mix      []job         // What the programs ask for,
	names    int           // among how many names.
	longest  time.Duration // Of a hold.
	cancels  int           // One wait in so many has a deadline; zero for none.
	nesting  bool          // Holders take further locks,
	reckless bool          // in any order.
}

// sizes favours small clusters: they are cheap, and there every node's vote matters.
var sizes = []int{1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5, 0}

func newPlan(r *rand.Rand) plan { return planFrom(stories, r) }

func planFrom(stories []story, r *rand.Rand) plan {
	p := plan{
		story:     stories[r.IntN(len(stories))],
		size:      pick(r, sizes...),
		algorithm: pick(r, wire.RicartAgrawala, wire.TokenRing),
		lease:     pick(r, 2*time.Second, 2*time.Second, 2*time.Second, wire.MinLease, 500*time.Millisecond, 10*time.Second),
		disks:     pick(r, 0, 0, 1, 2),
		drift:     r.IntN(2) == 0,
		oneSeed:   r.IntN(3) == 0,
		dark:      r.IntN(3) == 0,
		numGuests: pick(r, 0, 0, 0, 1, 2),
		cache:     pick(r, 1, 2, 100),
		textbook:  pick(r, 0, 0, 0, 0, 1, 2),
		window:    pick(r, 0, 0, 0, 8),
		encode:    r.IntN(32) == 0,
		mix:       []job{plainLock},
		names:     1 + r.IntN(len(lockNames)),
		cancels:   pick(r, 0, 2, 6),
		nesting:   r.IntN(3) == 0,
	}
	p.reckless = p.nesting && r.IntN(2) == 0
	p.longest = pick[time.Duration](r, 1, 4, 10) * p.lease
	if !p.reckless && r.IntN(2) == 0 { // Not every cycle through a reader can be seen.
		p.mix = append(p.mix, readLock)
	}
	for _, j := range jobs {
		if r.IntN(2) == 0 {
			p.mix = append(p.mix, j)
		}
	}
	if p.size == 0 {
		p.size = 6 + r.IntN(4)
	}
	p.size = max(p.size, p.story.fewest)
	p.latency = min(p.lease, 2*time.Second) / pick[time.Duration](r, 10_000, 1000, 100)
	p.expect, p.founders = p.size, p.size
	switch r.IntN(6) {
	case 0: // The recipe for large clusters.
		p.expect, p.founders = min(p.size, 3), min(p.size, 3)
	case 1:
		p.expect = 1 + r.IntN(p.size)
		p.founders = pick(r, p.expect, p.expect, p.size)
	}
	if p.story.adjust != nil {
		p.story.adjust(&p, r)
	}
	p.hosting = p.numGuests > 0
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("%s: %d nodes, expect %d of the first %d, algorithm %d, lease %v, latency %v, disks 1 in %d, drift %v",
		p.story.name, p.size, p.expect, p.founders, p.algorithm, p.lease, p.latency, p.disks, p.drift)
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
