package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A plan is what a seed decides before its history begins.
type plan struct {
	story          story
	size           int
	expect         int
	founders       int // founders is how many nodes have an Expect. They are the first ones.
	algorithm      wire.Algorithm
	lease          time.Duration
	latency        time.Duration // latency is the longest one-way delay on a healthy network.
	disks          int           // disks gives a DataDir to one node in this many. Zero gives none.
	drift          bool          // drift makes clocks run at the limits of what is assumed.
	joinsOne       bool          // joinsOne says that Join names only one node, and gossip finds the others.
	numGuests      int           // numGuests is the number of guests.
	silentWhenDown bool          // silentWhenDown says that the address of a node that is down neither accepts nor refuses.
	noDatagrams    bool          // noDatagrams says that a firewall drops all of UDP.
	balancer       balancer      // balancer stands between the guests and the members.
	rostered       bool          // rostered says that a platform lists the nodes, and those without an Expect ask it.
	allowGuests    bool          // allowGuests says that the members allow guests.
	keepsDisks     bool          // keepsDisks says that no DataDir is ever wiped.
	evenSplit      bool          // evenSplit says that only half of the nodes ever forget, so Join keeps them from founding a rival.

	cache           int    // cache is how many idle names an algorithm remembers.
	fenceRange      uint64 // fenceRange is small, so that ranges run out.
	textbook        int    // textbook turns off the shortcuts on one node in this many. Zero does so on none.
	window, backlog int    // window and backlog are small, so that links fill up. Zero means the real sizes.
	encode          bool   // encode passes messages and saved states through the codec.

	mix      []job         // mix has the kinds of call that the programs make.
	names    int           // names is how many lock names they use.
	longest  time.Duration // longest is the longest time for which they hold a lock.
	cancels  int           // cancels gives a deadline to one wait in this many. Zero gives it to none.
	nesting  bool          // nesting lets holders take further locks.
	anyOrder bool          // anyOrder lets them do so in any order, which can deadlock.
}

// sizes favours small clusters, because they are cheap and every node's vote matters in them. Zero stands for 6 to 9.
var sizes = []int{1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5, 0}

func newPlan(r *rand.Rand) plan { return planFrom(stories, r) }

func planFrom(stories []story, r *rand.Rand) plan {
	p := plan{
		story:          stories[r.IntN(len(stories))],
		size:           pick(r, sizes...),
		algorithm:      pick(r, wire.RicartAgrawala, wire.TokenRing),
		lease:          pick(r, 2*time.Second, 2*time.Second, 2*time.Second, wire.MinLease, 500*time.Millisecond, 10*time.Second),
		disks:          pick(r, 0, 0, 1, 2),
		drift:          r.IntN(2) == 0,
		joinsOne:       r.IntN(3) == 0,
		silentWhenDown: r.IntN(3) == 0,
		noDatagrams:    r.IntN(4) == 0,
		numGuests:      pick(r, 0, 0, 0, 1, 2),
		cache:          pick(r, 1, 2, 100),
		textbook:       pick(r, 0, 0, 0, 0, 1, 2),
		window:         pick(r, 0, 0, 0, 8),
		encode:         r.IntN(32) == 0,
		mix:            []job{plainLock},
		names:          1 + r.IntN(len(lockNames)),
		cancels:        pick(r, 0, 2, 6),
		nesting:        r.IntN(3) == 0,
	}
	p.anyOrder = p.nesting && r.IntN(2) == 0
	p.longest = pick[time.Duration](r, 1, 4, 10) * p.lease
	if !p.anyOrder && r.IntN(2) == 0 { // Not every cycle through a reader can be seen.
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
	p.size = max(p.size, p.story.minNodes)
	p.latency = min(p.lease, 2*time.Second) / pick[time.Duration](r, 10_000, 1000, 100)
	p.expect, p.founders = p.size, p.size
	switch r.IntN(6) {
	case 0: // This is the set-up that is advised for large clusters.
		p.expect, p.founders = min(p.size, 3), min(p.size, 3)
	case 1:
		p.expect = 1 + r.IntN(p.size)
		p.founders = pick(r, p.expect, p.expect, p.size)
	}
	if p.story.adjust != nil {
		p.story.adjust(&p, r)
	}
	p.allowGuests = p.numGuests > 0
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("%s: %d nodes, expect %d of the first %d, algorithm %d, lease %v, latency %v, disks 1 in %d, drift %v",
		p.story.name, p.size, p.expect, p.founders, p.algorithm, p.lease, p.latency, p.disks, p.drift)
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
