package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/tokenring"
)

var bystanderStory = story{name: "bystanders", minNodes: 3, script: runBystanders, adjust: func(p *plan, _ *rand.Rand) {
	p.algorithm, p.textbook, p.cache, p.window, p.numGuests = wire.RicartAgrawala, 0, 100, 0, 0 // No member is asked about every name (W5).
}}

var ringBystanderStory = story{name: "bystanders on the ring", minNodes: 3, script: runBystanders, adjust: func(p *plan, r *rand.Rand) {
	bystanderStory.adjust(p, r)
	p.algorithm = wire.TokenRing
}}

// runBystanders silences one node, the victim, while the others make calls of every kind until it has been dropped.
// Each call has its own name. That name is either new or one that the victim has used.
func runBystanders(w *world) {
	const names = 24
	w.idle = true
	w.form()
	victim, used := w.anyVictim(), map[string]*call{}
	for i := 0; i < names; i += 2 {
		victim.proc.later(w.upTo(3*time.Second), func() {
			name := fmt.Sprint("name/", i)
			used[name] = victim.proc.begin(locks.Spec{Name: name, Shared: w.oneIn(2)}, 0)
		})
	}
	w.run(3 * time.Second)
	var tokensMade time.Duration // Until this time, a home forwards requests around the ring (T5).
	if w.oneIn(3) {
		w.readmit(victim)
		clear(used)
		tokensMade = w.now + 2*w.latency
	}

	faultAt := w.now
	pick(w.rand, crash, isolate, func(w *world, n *node) { n.proc.pause(3 * w.lease) })(w, victim)
	others := w.living().Without(victim.id)
	var calls []*call
	for i := range names {
		p := w.nodes[(victim.id+1+w.rand.IntN(w.size-1))%w.size].proc
		p.later(w.upTo(w.lease+w.lease/4), func() { calls = append(calls, p.begin(w.anySpec(fmt.Sprint("name/", i)), 0)) })
	}
	w.run(w.lease + w.lease/4)
	w.finish(others)

	checkBystanders(calls, func(c *call) bool {
		// A name is given back by the second sweep after its use, and the return may wait for the short timer.
		memory := (2*algo.Sweep.Period()+algo.Short.Period())*101/100 + w.latency
		if w.algorithm == wire.TokenRing && (c.Limit > 0 || c.began < tokensMade || slices.ContainsFunc(c.names(), victim.isHomeOf)) {
			return true // A semaphore has several homes.
		}
		theirs := used[c.names()[0]]
		if theirs == nil || c.Limit > 0 {
			return false
		}
		conflicts := !c.Shared || !theirs.Shared || w.algorithm == wire.TokenRing
		recent := theirs.granted == 0 || theirs.granted > faultAt-memory
		return conflicts && recent
	})
	w.heal()
	w.mustHeal()
}

// isHomeOf reports whether the node is the home of a name. It asks a new ring of all nodes, in which each token is at
// its home.
func (n *node) isHomeOf(name string) bool {
	cfg := algo.Config{Self: n.id, Fresh: algo.Everyone(n.w.size), Clock: new(lamport.Clock), Out: new(algo.Effects)}
	for _, member := range n.w.nodes[:n.w.size] {
		cfg.Members = append(cfg.Members, member.name)
	}
	return tokenring.New(cfg).Parties(name).Basis == algo.Custody
}

// readmit restarts a node once it has been dropped. It returns as soon as a member has a view that includes the node,
// so the node may not have sent anything in that view yet.
func (w *world) readmit(n *node) {
	others := w.living().Without(n.id)
	crash(w, n)
	if !w.runUntil(2*w.lease, func() bool { return w.settledAs(others) }) {
		w.fail("progress", "%s was not dropped\n%s", n.name, w.statusReport())
	}
	n.start()
	for end := w.now + 10*w.lease; w.settledAs(others); w.run(w.latency / 4) {
		if w.now > end {
			w.fail("self-healing", "%s was not admitted\n%s", n.name, w.statusReport())
		}
	}
	w.Marks.Hit("sim: a member is struck as it is admitted")
}

func (w *world) anySpec(name string) locks.Spec {
	return pick(w.rand, locks.Spec{Name: name}, locks.Spec{Name: name, Shared: true}, locks.Spec{Name: name, Try: true},
		locks.Spec{Name: name, Try: true, Window: w.latency}, locks.Spec{Name: name, Limit: 2}, locks.Spec{Names: []string{name, name + "/2"}})
}

// checkBystanders checks that a call waits for a silent member only if that member is involved in the call's name. Any
// other call may be delayed once, after which its node must ask other members (W6).
func checkBystanders(calls []*call, mayWait func(*call) bool) {
	for _, c := range calls {
		w := c.p.w
		trips := 16 * w.latency // Enough to dial, to change the view, and to take two names.
		switch waited := c.granted - c.began; {
		case c.granted == 0:
			w.fail("progress", "%s was not granted %v, which nobody else wanted", c.p.name, c)
		case waited <= trips:
		case mayWait(c):
			w.Marks.Hit("sim: a call waits for a silent member that had just used its name")
		case waited > trips+2*algo.Short.Period()*101/100:
			w.fail("bystanders", "%s waited %v for %v, in which the silent member had no part", c.p.name, waited, c)
		default:
			w.Marks.Hit("sim: a bystander asks a silent member first")
			for _, earlier := range calls {
				wasDelayed := earlier.granted-earlier.began > trips && !mayWait(earlier)
				if earlier.p == c.p && earlier.granted < c.began && wasDelayed {
					w.fail("bystanders", "%s was held up on %v, and then again on %v", c.p.name, earlier, c)
				}
			}
		}
	}
}
